class_name ZoneweaveSpace
extends RefCounted
## Converts between the game's units and Godot's.
##
## The game has millimetres, with x east, y north and z up. In 3D, Godot has metres, with +X east,
## +Y up and -Z north. In 2D it has pixels, with +X east and -Y north.

const _MM_PER_METRE: float = 1000.0
const _TURN: int = 65536


## A position or an offset of the game, in 3D.
static func to_3d(mm: Vector3i) -> Vector3:
	return Vector3(mm.x / _MM_PER_METRE, mm.z / _MM_PER_METRE, -mm.y / _MM_PER_METRE)


## A position or an offset in 3D, as the game has it.
static func from_3d(metres: Vector3) -> Vector3i:
	return Vector3i(_mm(metres.x), _mm(-metres.z), _mm(metres.y))


## A position or an offset of the game, seen from above.
static func to_2d(mm: Vector3i, pixels_per_metre: float) -> Vector2:
	return Vector2(mm.x, -mm.y) * (pixels_per_metre / _MM_PER_METRE)


## A position or an offset in 2D, as the game has it, at a height of 0.
static func from_2d(pixels: Vector2, pixels_per_metre: float) -> Vector3i:
	return Vector3i(_mm(pixels.x / pixels_per_metre), _mm(-pixels.y / pixels_per_metre), 0)


## The game's [code]Angle[/code] for a direction in 3D.
static func angle_of_3d(direction: Vector3) -> int:
	return angle_of_2d(Vector2(direction.x, direction.z))


## The game's [code]Angle[/code] for a direction in 2D.
static func angle_of_2d(direction: Vector2) -> int:
	return posmod(roundi(-direction.angle() / TAU * _TURN), _TURN)


## The unit vector of an [code]Angle[/code], in 3D.
static func direction_3d(angle: int) -> Vector3:
	var flat: Vector2 = direction_2d(angle)
	return Vector3(flat.x, 0.0, flat.y)


## The unit vector of an [code]Angle[/code], in 2D.
static func direction_2d(angle: int) -> Vector2:
	return Vector2.from_angle(-angle * TAU / _TURN)


## The [code]rotation.y[/code] at which a node's -Z points along an [code]Angle[/code].
static func yaw(angle: int) -> float:
	return angle * TAU / _TURN - PI / 2.0


static func _mm(metres: float) -> int:
	return roundi(metres * _MM_PER_METRE)
