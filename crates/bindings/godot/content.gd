class_name ZoneweaveContent
extends RefCounted
## Reads a game's content with Godot's own file access, as the library cannot see into a pack.


## Adds every file under [param root] to [param files], by its path from there, but for Godot's own
## notes on files. Returns what went wrong, or an empty text.
static func read(
	root: String, files: Dictionary[String, PackedByteArray], within: String = ""
) -> String:
	var directory: DirAccess = DirAccess.open(root.path_join(within))
	if directory == null:
		return "cannot open the directory %s" % root.path_join(within)
	for file: String in directory.get_files():
		if file.get_extension() in ["import", "uid"]:
			continue
		var path: String = within.path_join(file)
		files[path] = FileAccess.get_file_as_bytes(root.path_join(path))
		if FileAccess.get_open_error() != OK:
			return "cannot read %s" % root.path_join(path)
	for child: String in directory.get_directories():
		var error: String = read(root, files, within.path_join(child))
		if not error.is_empty():
			return error
	return ""
