class_name WolfModel
extends Model
## A wolf, which trots, lunges, and lies on its side when it is dead.

const FUR: Color = Color("6c7182")
const DARK_FUR: Color = Color("454859")
const PALE_FUR: Color = Color("d8d4cf")

var _body: Node3D
var _head: Node3D
var _jaw: Node3D
var _tail: Node3D
var _legs: Array[Node3D] = []


func _init() -> void:
	height = 1.9
	var body: LowPoly = LowPoly.new()
	body.ball(Vector3(0, 0, 0.25), Vector3(0.3, 0.3, 0.62), FUR)
	body.ball(Vector3(0, 0.08, -0.35), Vector3(0.42, 0.46, 0.48), DARK_FUR, 0.12)
	body.ball(Vector3(0, -0.1, -0.55), Vector3(0.28, 0.33, 0.28), PALE_FUR, 0.1)
	for tuft: int in 4:
		body.place(Vector3(0, 0.42 - tuft * 0.07, tuft * 0.2 - 0.4), Vector3(50, 0, 0))
		body.cone(Vector3.ZERO, Vector2(0.14, 0.01), 0.32, DARK_FUR, 4)
	_body = body.attach(self, Vector3.ZERO, paint)
	_build_head()
	var tail: LowPoly = LowPoly.new().place(Vector3.ZERO, Vector3(70, 0, 0))
	tail.cone(Vector3.ZERO, Vector2(0.06, 0.16), 0.45, DARK_FUR, 5)
	tail.cone(Vector3(0, 0.45, 0), Vector2(0.16, 0.01), 0.35, PALE_FUR, 5)
	_tail = tail.attach(_body, Vector3(0, 0.1, 0.78), paint)
	for hip: Vector2 in [Vector2(-1, -0.4), Vector2(1, -0.4), Vector2(1, 0.6), Vector2(-1, 0.6)]:
		var leg: LowPoly = LowPoly.new()
		leg.box(Vector3(0, -0.3, 0), Vector3(0.11, 0.7, 0.12), FUR, Vector2(1.7, 2.6))
		leg.box(Vector3(0, -0.67, -0.04), Vector3(0.16, 0.11, 0.24), PALE_FUR)
		_legs.append(leg.attach(_body, Vector3(hip.x * 0.21, -0.12, hip.y), paint))


func _pose(delta: float) -> void:
	var lunge: float = sin(_attack * PI)
	var step: float = sin(_stride * 1.3) * _pace
	for index: int in _legs.size():
		_legs[index].rotation.x = step * (0.8 if index % 2 else -0.8) + lunge * 0.5
	_body.rotation.z = move_toward(_body.rotation.z, PI / 2 if is_dead else 0.0, delta * 6)
	_body.rotation.x = lunge * 0.3
	var standing: float = 0.85 + absf(step) * 0.06 + lunge * 0.2
	_body.position = Vector3(0, lerpf(standing, 0.32, _body.rotation.z / (PI / 2)), -lunge * 0.5)
	if not is_dead:
		_head.rotation.y = sin(_seconds * 0.9) * 0.3 * (1 - _pace)
		_tail.rotation.y = sin(_seconds * 5) * 0.3
	_jaw.rotation.x = -0.15 - lunge * 0.6


func _build_head() -> void:
	var head: LowPoly = LowPoly.new()
	head.ball(Vector3(0, 0, -0.12), Vector3(0.29, 0.25, 0.29), FUR)
	head.box(Vector3(0, 0.02, -0.68), Vector3(0.1, 0.08, 0.07), Color("1e1c26"))
	for side: float in [-1, 1]:
		var eye: Vector3 = Vector3(side * 0.15, 0.08, -0.32)
		head.box(eye, Vector3(0.09, 0.05, 0.07), LowPoly.glowing(Color("ffb02e")))
		head.cone(Vector3(side * 0.16, 0.15, -0.03), Vector2(0.13, 0.01), 0.32, DARK_FUR, 4)
		head.cone(Vector3(side * 0.06, -0.17, -0.6), Vector2(0.002, 0.03), 0.1, Color.WHITE, 4)
	head.place(Vector3(0, -0.02, -0.48), Vector3(-90, 0, 0))
	head.box(Vector3.ZERO, Vector3(0.26, 0.4, 0.18), FUR.lightened(0.2), Vector2(0.6, 0.65))
	_head = head.attach(_body, Vector3(0, 0.27, -0.75), paint)
	var jaw: LowPoly = LowPoly.new()
	jaw.box(Vector3(0, 0, -0.19), Vector3(0.15, 0.06, 0.38), PALE_FUR)
	_jaw = jaw.attach(_head, Vector3(0, -0.14, -0.24), paint)
