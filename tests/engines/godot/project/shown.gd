extends Node3D
## What the spawner makes for an entity.

var state: Probe.Public
var updates: int = 0


func _entity_updated(_id: Vector4i, public: Probe.Public) -> void:
	state = public
	updates += 1
