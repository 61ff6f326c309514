class_name LakeScenery
extends Node3D
## The lake, its piers and its crag. It is in no chunk, as the crag is seen from far away.

const CELL_M: float = 0.8
const NO_DISC: Vector3 = Vector3(0, 0, -100)


## `lake` is null on a map that has none.
func show_lake(lake: Quest.Lake) -> void:
	for part: Node in get_children():
		part.queue_free()
	RenderingServer.global_shader_parameter_set(
		"lake", _for_shaders(lake.water) if lake else NO_DISC
	)
	RenderingServer.global_shader_parameter_set(
		"island", _for_shaders(lake.island) if lake else NO_DISC
	)
	if not lake:
		return
	var middle: Vector3 = ZoneweaveSpace.to_3d(lake.water.middle)
	var radius: float = lake.water.radius_mm / 1000.0
	var side: float = radius * 2 + 6
	var basin: ShaderMaterial = _add_plane(middle, side, ceili(side / CELL_M))
	basin.shader = preload("res://art/shaders/ground.gdshader")
	basin.set_shader_parameter("is_basin", true)
	var water: ShaderMaterial = _add_plane(middle + Vector3.UP * Lakeside.WATERLINE, side, 8)
	water.shader = preload("res://art/shaders/water.gdshader")
	_add(Lakeside.shore(radius), middle)
	_add(Lakeside.island(lake.island.radius_mm / 1000.0), ZoneweaveSpace.to_3d(lake.island.middle))
	_add(Lakeside.crag(), ZoneweaveSpace.to_3d(lake.crag.middle))
	for pier: Zoneweave.Rect in lake.piers:
		var size: Vector3 = ZoneweaveSpace.to_3d(pier.max - pier.min).abs()
		var node: Node3D = _add(
			Lakeside.pier(size), ZoneweaveSpace.to_3d((pier.min + pier.max) / 2)
		)
		node.rotation.y = 0.0 if pier == lake.piers[0] else PI


func _for_shaders(disc: Quest.Disc) -> Vector3:
	var middle: Vector3 = ZoneweaveSpace.to_3d(disc.middle)
	return Vector3(middle.x, middle.z, disc.radius_mm / 1000.0)


## Gives the plane's material, which has no shader yet.
func _add_plane(middle: Vector3, side: float, cuts: int) -> ShaderMaterial:
	var plane: PlaneMesh = PlaneMesh.new()
	plane.size = Vector2.ONE * side
	plane.subdivide_width = cuts
	plane.subdivide_depth = cuts
	plane.material = ShaderMaterial.new()
	_add(plane, middle).cast_shadow = GeometryInstance3D.SHADOW_CASTING_SETTING_OFF
	return plane.material


func _add(mesh: Mesh, at: Vector3) -> MeshInstance3D:
	var node: MeshInstance3D = MeshInstance3D.new()
	node.mesh = mesh
	node.position = at
	add_child(node)
	return node
