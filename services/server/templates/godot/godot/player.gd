extends Node3D
## One player. The spawner makes, moves and frees it.

@onready var _name: Label3D = $Name


func _entity_updated(_id: Vector4i, state: {{Type}}.Player) -> void:
	_name.text = state.name
