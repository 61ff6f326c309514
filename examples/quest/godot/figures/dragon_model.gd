class_name DragonModel
extends Model
## A dragon, which beats its wings while it moves, folds them at rest, and breathes fire.

const SCALES: Color = Color("b8322c")
const DARK_SCALES: Color = Color("6e1f2a")
const BELLY: Color = Color("f0c070")
const MEMBRANE: Color = Color("e8703a")
const HORN: Color = Color("f2e6c8")
const TAIL_JOINTS: int = 5

var _body: Node3D
var _neck: Node3D
var _head: Node3D
var _jaw: Node3D
var _tail: Array[Node3D] = []
var _legs: Array[Node3D] = []
## The left one and then the right one, as are the hands.
var _arms: Array[Node3D] = []
var _hands: Array[Node3D] = []
var _breath: CPUParticles3D = Effects.breath(Vector3(0, -0.15, -1.2))
## From 0 at rest to 1 in flight.
var _flight: float = 0


func _init() -> void:
	height = 4.6
	paint = LowPoly.landmark_paint()
	var body: LowPoly = LowPoly.new()
	body.ball(Vector3(0, 0, -0.4), Vector3(1, 1, 1.4), SCALES, 0.05)
	body.ball(Vector3(0, -0.05, 0.9), Vector3(0.8, 0.8, 1.3), SCALES, 0.05)
	body.ball(Vector3(0, -0.35, -0.1), Vector3(0.75, 0.75, 1.7), BELLY)
	for index: int in 5:
		_spike(body, Vector3(0, 0.9 - index * 0.08, index * 0.6 - 0.8), 0.7)
	_body = body.attach(self, Vector3.ZERO, paint)
	_build_neck()
	_build_tail()
	for side: float in [-1, 1]:
		_build_wing(side)
		_build_leg(Vector3(side * 0.75, -0.3, -0.8))
		_build_leg(Vector3(side * 0.7, -0.3, 1.2))


func attack() -> void:
	super()
	_breath.restart()


func _pose(delta: float) -> void:
	_flight = move_toward(_flight, 1.0 if velocity.length() > 0.3 else 0.0, delta * 2)
	var beat: float = sin(_seconds * 4.5)
	var lunge: float = sin(_attack * PI)
	var fallen: float = move_toward(_body.rotation.z, 1.3 if is_dead else 0.0, delta * 3)
	var life: float = 1 - fallen / 1.3
	# It stands back from its position, so that it is the head that is within reach of its prey.
	_body.position = Vector3(0, 1 + life * 0.7 - beat * 0.25 * _flight, 1.2 - lunge * 0.5)
	_body.rotation = Vector3(velocity.y * 0.05, 0, fallen)
	_neck.rotation.x = -0.55 * _flight - lunge * 0.4 + sin(_seconds * 1.3) * 0.05 * life
	_head.rotation.x = 0.5 * _flight - 0.25
	_jaw.rotation.x = -0.1 - lunge * 0.6
	for index: int in 2:
		var side: float = index * 2 - 1
		var lift: float = lerpf(0.95 * life + lunge * -0.3, 0.15 + beat * 0.6, _flight)
		var droop: float = lerpf(-1.9 * life + lunge, sin(_seconds * 4.5 - 1.1) * 0.5, _flight)
		_arms[index].rotation = Vector3(0, -side * 0.35 * (1 - _flight), side * lift)
		_hands[index].rotation.z = side * droop
	for leg: Node3D in _legs:
		leg.rotation.x = -1.1 * _flight
	for index: int in TAIL_JOINTS:
		var sway: float = sin(_seconds * 2 - index * 0.9) * 0.16 * life
		_tail[index].rotation = Vector3(0.07 * (1 - _flight), sway, 0)


func _spike(model: LowPoly, foot: Vector3, size: float) -> void:
	model.rod(foot, foot + Vector3(0, 1, 0.5) * size, Vector2(size * 0.35, 0.01), DARK_SCALES, 4)


func _build_neck() -> void:
	var neck: LowPoly = LowPoly.new()
	var bend: Vector3 = Vector3(0, 0.7, -0.9)
	var top: Vector3 = Vector3(0, 1.7, -1.3)
	neck.rod(Vector3.ZERO, bend, Vector2(0.7, 0.48), SCALES)
	neck.ball(bend, Vector3.ONE * 0.5, SCALES)
	neck.rod(bend, top, Vector2(0.48, 0.36), SCALES)
	neck.rod(
		bend + Vector3(0, -0.3, -0.1), top + Vector3(0, -0.2, -0.15), Vector2(0.36, 0.24), BELLY
	)
	_spike(neck, bend + Vector3(0, 0.2, 0.35), 0.5)
	_spike(neck, top + Vector3(0, -0.3, 0.4), 0.4)
	_neck = neck.attach(_body, Vector3(0, 0.2, -1.2), paint)
	var head: LowPoly = LowPoly.new()
	head.ball(Vector3(0, 0.05, -0.2), Vector3(0.52, 0.44, 0.62), SCALES)
	for side: float in [-1, 1]:
		var mirror: Vector3 = Vector3(side, 1, 1)
		var eye: Color = LowPoly.glowing(Color("ffe04a"))
		head.box(Vector3(0.37, 0.2, -0.5) * mirror, Vector3(0.14, 0.11, 0.22), eye)
		head.rod(
			Vector3(0.26, 0.3, 0) * mirror,
			Vector3(0.55, 0.95, 0.9) * mirror,
			Vector2(0.16, 0.01),
			HORN,
			5
		)
		head.rod(
			Vector3(0.4, 0, 0) * mirror,
			Vector3(0.85, 0.1, 0.6) * mirror,
			Vector2(0.14, 0.01),
			DARK_SCALES,
			4
		)
		for z: float in [-1.25, -0.95]:
			head.cone(Vector3(side * 0.17, -0.36, z), Vector2(0.005, 0.06), 0.22, HORN, 4)
	head.cone(Vector3(0, 0.1, -1.2), Vector2(0.1, 0.01), 0.3, HORN, 4)
	head.place(Vector3(0, 0, -0.95), Vector3(-90, 0, 0))
	head.box(Vector3.ZERO, Vector3(0.66, 0.9, 0.44), SCALES, Vector2(0.65, 0.6))
	_head = head.attach(_neck, top, paint)
	_head.add_child(_breath)
	var jaw: LowPoly = LowPoly.new()
	jaw.box(Vector3(0, 0, -0.5), Vector3(0.34, 0.14, 1), BELLY, Vector2(1.25, 1))
	_jaw = jaw.attach(_head, Vector3(0, -0.26, -0.3), paint)


func _build_tail() -> void:
	for index: int in TAIL_JOINTS:
		var radii: Vector2 = Vector2(0.58, 0.48) - Vector2.ONE * index * 0.1
		var joint: LowPoly = LowPoly.new(index)
		joint.rod(Vector3.FORWARD * 0.15, Vector3.BACK, radii, SCALES)
		_spike(joint, Vector3(0, radii.y * 0.8, 0.4), 0.5 - index * 0.06)
		if index == TAIL_JOINTS - 1:
			joint.sheet(Vector3(-0.55, 0, 0.8), Vector3(0.55, 0, 0.8), Vector3(0, 0, 2), MEMBRANE)
		var pivot: Vector3 = Vector3.BACK * (1.0 if index else 1.8)
		_tail.append(joint.attach(_tail[-1] if index else _body, pivot, paint))


func _build_wing(side: float) -> void:
	var wrist: Vector3 = Vector3(side * 2.5, 0, -0.7)
	var trail: Vector3 = Vector3(0, 0, 2.9)
	var arm: LowPoly = LowPoly.new()
	arm.rod(Vector3.ZERO, wrist, Vector2(0.26, 0.15), SCALES)
	arm.rod(wrist, wrist + Vector3(0, 0.1, -0.6), Vector2(0.13, 0.01), HORN, 4)
	arm.sheet(Vector3.ZERO, wrist, Vector3(side * 1.2, 0, 1.6), MEMBRANE.darkened(0.1))
	arm.sheet(Vector3.ZERO, Vector3(0, 0, 1.9), Vector3(side * 1.2, 0, 1.6), MEMBRANE.darkened(0.2))
	arm.sheet(wrist, wrist + trail, Vector3(side * 1.2, 0, 1.6), MEMBRANE)
	_arms.append(arm.attach(_body, Vector3(side * 0.6, 0.6, -0.7), paint))
	var hand: LowPoly = LowPoly.new()
	var tips: Array[Vector3] = [
		Vector3(side * 3.9, 0, 0.4), Vector3(side * 3.1, 0, 2), Vector3(side * 1.7, 0, 2.9), trail
	]
	for index: int in tips.size():
		hand.rod(
			Vector3.ZERO, tips[index], Vector2(0.12, 0.03), DARK_SCALES if index else SCALES, 4
		)
		if index:
			var scallop: Vector3 = (tips[index] + tips[index - 1]) * 0.4
			hand.sheet(Vector3.ZERO, tips[index - 1], scallop, MEMBRANE)
			hand.sheet(Vector3.ZERO, tips[index], scallop, MEMBRANE.darkened(0.1))
	_hands.append(hand.attach(_arms[-1], wrist, paint))


func _build_leg(hip: Vector3) -> void:
	var leg: LowPoly = LowPoly.new()
	var knee: Vector3 = Vector3(0, -0.7, 0.25)
	var foot: Vector3 = Vector3(0, -1.3, 0)
	leg.ball(Vector3(0, -0.2, 0.1), Vector3(0.34, 0.62, 0.5), SCALES)
	leg.rod(knee, foot, Vector2(0.24, 0.17), DARK_SCALES)
	leg.box(foot + Vector3(0, 0, -0.12), Vector3(0.46, 0.2, 0.55), DARK_SCALES)
	for x: float in [-0.16, 0, 0.16]:
		leg.rod(
			foot + Vector3(x, 0, -0.35),
			foot + Vector3(x, -0.1, -0.65),
			Vector2(0.07, 0.01),
			HORN,
			4
		)
	_legs.append(leg.attach(_body, hip, paint))
