class_name FerryModel
extends Model
## A broad boat whose deck is at 0. It lowers its sail while it is moored.

## The starboard half of the deck's outline, from bow to stern. The gangway is the fifth edge.
const SIDE: Array[Vector2] = [
	Vector2(0.12, -5.6),
	Vector2(1.3, -4.4),
	Vector2(1.95, -3.1),
	Vector2(2.05, -2.2),
	Vector2(2.08, -1.3),
	Vector2(2.08, 1.3),
	Vector2(2.05, 2.2),
	Vector2(1.95, 3.1),
	Vector2(1.4, 4.3),
	Vector2(0.6, 4.9),
]
const GANGWAY: int = 4
const MAST: Vector3 = Vector3(0, 0, -3.5)
const YARD_HEIGHT: float = 6.2

var _sail: Node3D
var _pennant: Node3D
var _foam: CPUParticles3D = Effects.foam(Vector3(0, Lakeside.WATERLINE - 0.1, 3.8))


func _init() -> void:
	height = 3.2
	var boat: LowPoly = LowPoly.new()
	_build_hull(boat)
	_build_rails(boat)
	_build_rigging(boat)
	boat.attach(self, Vector3.ZERO, paint)
	_build_sail()
	var pennant: LowPoly = LowPoly.new()
	pennant.sheet(Vector3.ZERO, Vector3.DOWN * 0.45, Vector3(0, -0.2, -1.6), Palette.GOLD)
	_pennant = pennant.attach(self, MAST + Vector3.UP * 7.3, paint)
	add_child(_foam)


func _pose(delta: float) -> void:
	_sail.scale.y = move_toward(_sail.scale.y, 0.14 if is_open else 1.0, delta * 0.8)
	_sail.scale.z = _sail.scale.y * (0.6 + _pace * 0.5 + sin(_seconds * 2) * 0.06)
	_pennant.rotation.y = sin(_seconds * 4) * 0.3
	_foam.emitting = _pace > 0.3


func _outline(y: float, spread: float) -> PackedVector3Array:
	var ring: PackedVector3Array = []
	for index: int in SIDE.size() * 2:
		var is_port: bool = index >= SIDE.size()
		var corner: Vector2 = SIDE[-1 - index + SIDE.size() if is_port else index] * spread
		ring.append(Vector3(-corner.x if is_port else corner.x, y, corner.y))
	return ring


func _build_hull(boat: LowPoly) -> void:
	boat.skin([_outline(-1, 0.8), _outline(-0.3, 0.97)], Vector3.DOWN * 0.6, Palette.TIMBER)
	boat.skin([_outline(-0.3, 0.99), _outline(-0.1, 1.01)], Vector3.DOWN * 0.2, Palette.CLOTHS[1])
	boat.skin([_outline(-0.1, 1), _outline(-0.02, 1)], Vector3.DOWN * 0.06, Palette.WOOD)
	for plank: int in 9:
		var x: float = (plank - 4) * 0.43
		var wood: Color = Palette.WOOD.lightened(boat.between(0.12, 0.3))
		boat.box(Vector3(x, -0.01, 0), Vector3(0.4, 0.04, 9.2 - x * x * 0.95), wood)
	boat.rod(Vector3(0, -0.7, -5), Vector3(0, 1.1, -6), Vector2(0.24, 0.16), Palette.TIMBER)
	boat.rod(Vector3(0, 1, -6), Vector3(0, 1.9, -5.8), Vector2(0.16, 0.1), Palette.TIMBER)
	boat.ball(Vector3(0, 2, -5.85), Vector3.ONE * 0.22, Palette.GOLD)
	boat.box(Vector3(0, -0.1, 5.2), Vector3(0.12, 1.8, 0.8), Palette.TIMBER, Vector2(1, 0.3))
	boat.rod(Vector3(0, 0.75, 5.2), Vector3(0.2, 1, 3.7), Vector2(0.07, 0.05), Palette.WOOD)
	Fixtures.barrel(boat, Vector3(-0.9, 0, 3.8))
	boat.box(Vector3(0.8, 0.3, -3.85), Vector3.ONE * 0.6, Palette.WOOD)


func _build_rails(boat: LowPoly) -> void:
	var feet: PackedVector3Array = _outline(0, 0.98)
	for index: int in feet.size():
		var foot: Vector3 = feet[index]
		var next: Vector3 = feet[(index + 1) % feet.size()]
		boat.cone(foot, Vector2(0.09, 0.08), 0.85, Palette.TIMBER, 5)
		if index != GANGWAY:
			var up: Vector3 = Vector3.UP * 0.72
			boat.rod(foot + up, next + up, Vector2(0.07, 0.07), Palette.CLOTHS[0], 4)
			boat.rod(foot + up / 2, next + up / 2, Vector2(0.03, 0.03), Palette.PLASTER, 4)
	boat.cone(feet[SIDE.size() - 1], Vector2(0.07, 0.05), 1.8, Palette.IRON, 6)
	Fixtures.lantern(boat, feet[SIDE.size() - 1] + Vector3.UP * 1.8)


func _build_rigging(boat: LowPoly) -> void:
	var yard: Vector3 = MAST + Vector3(0, YARD_HEIGHT, -0.15)
	boat.cone(MAST, Vector2(0.17, 0.08), 7.4, Palette.TIMBER, 6)
	boat.rod(
		yard + Vector3.LEFT * 2.4, yard + Vector3.RIGHT * 2.4, Vector2(0.08, 0.08), Palette.TIMBER
	)
	for foot: Vector3 in [Vector3(-2, 0.7, -2.2), Vector3(2, 0.7, -2.2)]:
		boat.rod(foot, MAST + Vector3.UP * 6.8, Vector2(0.018, 0.018), Palette.PLASTER, 3)


func _build_sail() -> void:
	var sail: LowPoly = LowPoly.new()
	var at: Callable = func(stripe: int, row: int) -> Vector3:
		var belly: float = sin(row * PI / 5) * (1.1 - pow(stripe - 3.5, 2) * 0.04)
		return Vector3((stripe - 3.5) * (0.6 + row * 0.02), -row * 0.9, -belly)
	for stripe: int in 7:
		var cloth: Color = Palette.PETALS[0] if stripe % 2 else Palette.CLOTHS[0]
		for row: int in 4:
			var across: Array[Vector3] = [at.call(stripe + 1, row), at.call(stripe, row + 1)]
			sail.sheet(at.call(stripe, row), across[0], across[1], cloth)
			sail.sheet(at.call(stripe + 1, row + 1), across[0], across[1], cloth)
	_sail = sail.attach(self, MAST + Vector3(0, YARD_HEIGHT, -0.2), paint)
