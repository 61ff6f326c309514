class_name Landscape
extends Node3D
## The ground, and the chunks of scenery around the camera. It builds a few chunks a frame.

const CHUNK_M: float = 32
const REACH_CHUNKS: int = 3
const CHUNKS_A_FRAME: int = 4
## Where the shaders are told that the town is, on a map that has none.
const NO_TOWN: Vector3 = Vector3(-9000, 0, -9000)

var _chunks: Dictionary[Vector2i, Node3D] = {}
var _meadow: Meadow = Meadow.new(CHUNK_M)
var _props: Props = Props.new()
var _ground: MeshInstance3D = MeshInstance3D.new()
var _lake: LakeScenery = LakeScenery.new()
var _town: Vector3
var _obstacles_in: Callable


func _ready() -> void:
	var material: ShaderMaterial = ShaderMaterial.new()
	material.shader = preload("res://art/shaders/ground.gdshader")
	var plane: PlaneMesh = PlaneMesh.new()
	plane.size = Vector2.ONE * 320
	plane.subdivide_width = 15
	plane.subdivide_depth = 15
	plane.material = material
	_ground.mesh = plane
	_ground.cast_shadow = GeometryInstance3D.SHADOW_CASTING_SETTING_OFF
	add_child(_ground)
	add_child(_lake)


## Shows the map that a client has loaded.
func show_map(client: QuestClient) -> void:
	var world: Zoneweave.World = client.world()
	var town: Zoneweave.Rect = client.lookup_town()
	var low: Vector3 = ZoneweaveSpace.to_3d(world.bounds.min)
	var high: Vector3 = ZoneweaveSpace.to_3d(world.bounds.max)
	var middle: Vector3 = NO_TOWN
	if town:
		middle = ZoneweaveSpace.to_3d(town.min).lerp(ZoneweaveSpace.to_3d(town.max), 0.5)
	RenderingServer.global_shader_parameter_set("bounds", Vector4(low.x, high.z, high.x, low.z))
	RenderingServer.global_shader_parameter_set("zone_size", world.zone_size_mm / 1000.0)
	show_scenery(middle, client.lookup_obstacles, client.lookup_lake())


## `obstacles_in` takes a Zoneweave.Rect, and gives its obstacles, or null while it has no map.
func show_scenery(town: Vector3, obstacles_in: Callable, lake: Quest.Lake = null) -> void:
	_lake.show_lake(lake)
	_town = town
	_obstacles_in = obstacles_in
	RenderingServer.global_shader_parameter_set("town", Vector2(town.x, town.z))
	for chunk: Node3D in _chunks.values():
		chunk.queue_free()
	_chunks.clear()


func _process(_delta: float) -> void:
	var eye: Vector3 = get_viewport().get_camera_3d().global_position
	var here: Vector2i = Vector2i((Vector2(eye.x, eye.z) / CHUNK_M).floor())
	_ground.position = Vector3(here.x, 0, here.y) * CHUNK_M
	for cell: Vector2i in _chunks.keys():
		if maxi(absi(cell.x - here.x), absi(cell.y - here.y)) > REACH_CHUNKS + 1:
			_chunks[cell].queue_free()
			_chunks.erase(cell)
	var budget: int = CHUNKS_A_FRAME
	for reach: int in REACH_CHUNKS + 1:
		for x: int in range(-reach, reach + 1):
			for z: int in range(-reach, reach + 1):
				if budget > 0 and here + Vector2i(x, z) not in _chunks:
					budget -= 1
					_build(here + Vector2i(x, z))


func _build(cell: Vector2i) -> void:
	var corner: Vector3 = Vector3(cell.x, 0, cell.y) * CHUNK_M
	var south_west: Vector3i = ZoneweaveSpace.from_3d(corner + Vector3.BACK * CHUNK_M)
	var north_east: Vector3i = ZoneweaveSpace.from_3d(corner + Vector3.RIGHT * CHUNK_M)
	var obstacles: Variant = _obstacles_in.call(Zoneweave.Rect.new(south_west, north_east))
	if obstacles == null:
		return
	var chunk: Node3D = Node3D.new()
	_meadow.plant(chunk, corner)
	for obstacle: Quest.Obstacle in obstacles:
		chunk.add_child(_props.make(obstacle, _town))
	add_child(chunk)
	_chunks[cell] = chunk
