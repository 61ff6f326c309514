class_name GateModel
extends Model
## Two towers that stand in the water, and two doors that swing out over the pier.
## It fades while it is between the camera and the hero.

const DOOR: Vector3 = Vector3(1.65, 3.1, 0.16)
const TOWER_X: float = 2.75

var _doors: Array[Node3D] = []


func _init() -> void:
	height = 2.9
	var house: LowPoly = LowPoly.new()
	for side: float in [-1, 1]:
		_build_tower(house, side)
		_build_door(side)
	house.place().box(Vector3(0, 3.85, 0), Vector3(4.2, 1.1, 1), Palette.STONE)
	house.box(Vector3(0, 3.25, 0), Vector3(3.8, 0.25, 1.1), Palette.TIMBER)
	for x: float in [-1.2, 0, 1.2]:
		house.box(Vector3(x, 4.6, 0), Vector3(0.7, 0.45, 1), Palette.STONE.lightened(0.1))
	house.place(Vector3(0, 3.9, 0), Vector3(0, 0, 45))
	house.box(Vector3.ZERO, Vector3(0.56, 0.56, 1.08), Palette.GOLD)
	house.box(Vector3.ZERO, Vector3(0.38, 0.38, 1.14), Palette.CLOTHS[0])
	house.attach(self, Vector3.ZERO, paint)


func _pose(delta: float) -> void:
	var angle: float = move_toward(_doors[0].rotation.y, 1.5 if is_open else 0.0, delta * 5)
	_doors[0].rotation.y = angle
	_doors[1].rotation.y = -angle
	opacity = move_toward(opacity, 0.2 if _hides_hero() else 1.0, delta * 4)


func _hides_hero() -> bool:
	var camera: FollowCamera = get_viewport().get_camera_3d()
	var bulk: AABB = AABB(Vector3(-4.2, -1, -0.4), Vector3(8.4, 8, 0.8))
	var chest: Vector3 = to_local(camera.target + Vector3.UP)
	return bulk.intersects_segment(to_local(camera.global_position), chest) != null


func _build_tower(house: LowPoly, side: float) -> void:
	house.place(Vector3(side * TOWER_X, 0, 0))
	house.cone(Vector3.DOWN * 2, Vector2(1.5, 1.2), 2.4, Palette.STONE.darkened(0.2))
	for course: int in 6:
		var stone: Color = Palette.STONE.lightened(house.between(-0.05, 0.14))
		house.cone(Vector3.UP * (0.4 + course * 0.68), Vector2(1.14, 1.1), 0.68, stone)
	house.cone(Vector3.UP * 4.3, Vector2(1.1, 1.4), 0.35, Palette.TIMBER)
	house.cone(Vector3.UP * 4.65, Vector2(1.35, 1.35), 0.9, Palette.PLASTER)
	house.cone(Vector3.UP * 5.5, Vector2(1.75, 0.01), 2.1, Buildings.ROOFS[1])
	house.ball(Vector3.UP * 7.6, Vector3.ONE * 0.14, Palette.GOLD)
	house.box(Vector3(0, 5.05, 0), Vector3(0.36, 0.45, 2.54), LowPoly.glowing(Color("e8a94e")))
	house.box(Vector3(0, 3, 0), Vector3(0.7, 1.9, 2.16), Palette.CLOTHS[0])
	house.box(Vector3(0, 2.1, 0), Vector3(0.72, 0.14, 2.18), Palette.GOLD)


func _build_door(side: float) -> void:
	var door: LowPoly = LowPoly.new(int(side))
	for plank: int in 5:
		var middle: Vector3 = Vector3(-side * (plank + 0.5) * DOOR.x / 5, DOOR.y / 2, 0)
		var wood: Color = Palette.WOOD.darkened(door.between(0, 0.2))
		door.box(middle, Vector3(DOOR.x / 5 - 0.02, DOOR.y, DOOR.z), wood)
	for y: float in [0.55, 2.55]:
		door.box(Vector3(-side * DOOR.x / 2, y, 0), Vector3(DOOR.x, 0.18, 0.22), Palette.IRON)
	door.ball(Vector3(-side * (DOOR.x - 0.25), 1.4, 0), Vector3(0.11, 0.11, 0.17), Palette.GOLD)
	_doors.append(door.attach(self, Vector3(side * DOOR.x, 0.06, 0), paint))
