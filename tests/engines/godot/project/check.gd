extends SceneTree
## Compiles every script, with the project's warnings as errors.


func _initialize() -> void:
	var failures: int = 0
	for directory: String in ["res://", "res://addons/zoneweave"]:
		for file: String in DirAccess.get_files_at(directory):
			if file.ends_with(".gd"):
				var script: GDScript = load(directory.path_join(file))
				failures += 0 if script != null and script.can_instantiate() else 1
	quit(1 if failures > 0 else 0)
