class_name Model
extends Node3D
## The body of an entity, which faces -Z. It knows nothing of the network.

## Of the name plate.
var height: float = 1
## In metres a second.
var velocity: Vector3
var is_dead: bool = false
## Of a gate. A ferry is open while it is moored.
var is_open: bool = false
var opacity: float = 1
var paint: ShaderMaterial = LowPoly.paint()

## Goes round once in two steps.
var _stride: float = 0
## From 0 at rest to 1 at a run.
var _pace: float = 0
## Falls from 1 to 0 during an attack.
var _attack: float = 0
var _flash: float = 0
var _seconds: float = randf() * 10


func attack() -> void:
	if _attack < 0.3:
		_attack = 1


func flinch() -> void:
	_flash = 1


func is_attacking() -> bool:
	return _attack > 0


func _process(delta: float) -> void:
	var speed: float = Vector2(velocity.x, velocity.z).length()
	_seconds += delta
	_stride += minf(speed, 7) * delta * 2.4
	_pace = move_toward(_pace, minf(speed / 4, 1), delta * 8)
	_attack = move_toward(_attack, 0, delta / 0.4)
	_flash = move_toward(_flash, 0, delta / 0.18)
	paint.set_shader_parameter("flash", _flash * 0.7)
	paint.set_shader_parameter("opacity", opacity)
	_pose(delta)


## Each model moves its own limbs.
func _pose(_delta: float) -> void:
	pass
