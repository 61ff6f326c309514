class_name ChestModel
extends Model
## A chest. Its attack is to open its lid.

var _lid: Node3D
var _open_seconds: float = 0


func _init() -> void:
	height = 1.25
	var base: LowPoly = LowPoly.new()
	base.box(Vector3(0, 0.27, 0), Vector3(1.1, 0.54, 0.7), Palette.WOOD)
	base.box(Vector3(0, 0.54, 0), Vector3(0.95, 0.02, 0.55), LowPoly.glowing(Palette.FLAME))
	base.box(Vector3(0, 0.44, -0.36), Vector3(0.16, 0.2, 0.06), Palette.GOLD)
	base.box(Vector3(0, 0.04, 0), Vector3(1.16, 0.08, 0.76), Palette.TIMBER)
	var lid: LowPoly = LowPoly.new()
	lid.box(Vector3(0, 0.14, -0.35), Vector3(1.12, 0.28, 0.72), Palette.WOOD, Vector2(1, 0.55))
	for x: float in [-0.4, 0.4]:
		base.box(Vector3(x, 0.27, 0), Vector3(0.12, 0.54, 0.74), Palette.GOLD)
		lid.box(Vector3(x, 0.15, -0.35), Vector3(0.12, 0.31, 0.77), Palette.GOLD, Vector2(1, 0.55))
	base.attach(self, Vector3.ZERO, paint)
	_lid = lid.attach(self, Vector3(0, 0.55, 0.35), paint)


## A chest is seen only from near, so it grows into view.
func _ready() -> void:
	create_tween().tween_property(self, "scale", Vector3.ONE, 0.3).from(Vector3.ONE * 0.05)


func _pose(delta: float) -> void:
	_open_seconds = 1.0 if is_attacking() else _open_seconds - delta
	_lid.rotation.x = move_toward(_lid.rotation.x, 1.2 if _open_seconds > 0 else 0.0, delta * 5)
