class_name Meadow
extends RefCounted
## The grass and flowers of a chunk. All chunks share them, and the shader makes each look its own.

const TUFTS: int = 2400
const FLOWERS_OF_EACH_COLOR: int = 36

var _plants: Array[MultiMesh] = []
var _material: ShaderMaterial = ShaderMaterial.new()


func _init(side: float) -> void:
	_material.shader = preload("res://art/shaders/grass.gdshader")
	_scatter(Nature.tuft(), TUFTS, side)
	for petals: Color in Palette.PETALS:
		_scatter(Nature.flowers(petals), FLOWERS_OF_EACH_COLOR, side)


func plant(parent: Node3D, corner: Vector3) -> void:
	for plants: MultiMesh in _plants:
		var node: MultiMeshInstance3D = MultiMeshInstance3D.new()
		node.multimesh = plants
		node.material_override = _material
		node.cast_shadow = GeometryInstance3D.SHADOW_CASTING_SETTING_OFF
		node.visibility_range_end = 60
		node.position = corner
		parent.add_child(node)


func _scatter(mesh: Mesh, count: int, side: float) -> void:
	var plants: MultiMesh = MultiMesh.new()
	plants.transform_format = MultiMesh.TRANSFORM_3D
	plants.use_colors = true
	plants.mesh = mesh
	plants.instance_count = count
	for index: int in count:
		var spot: Vector3 = Vector3(randf(), 0, randf()) * side
		plants.set_instance_transform(index, Transform3D(Basis(Vector3.UP, randf() * TAU), spot))
		plants.set_instance_color(index, Color.WHITE)
	_plants.append(plants)
