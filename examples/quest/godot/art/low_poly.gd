class_name LowPoly
extends RefCounted
## Builds one flat-shaded mesh out of convex solids, with the paint in its vertices.

const SHADER: Shader = preload("res://art/shaders/painted.gdshader")
const LANDMARK_SHADER: Shader = preload("res://art/shaders/landmark.gdshader")

## Where the next solids go.
var frame: Transform3D = Transform3D.IDENTITY

var _surface: SurfaceTool = SurfaceTool.new()
var _random: RandomNumberGenerator = RandomNumberGenerator.new()


func _init(variant: int = 0) -> void:
	_random.seed = variant
	_surface.begin(Mesh.PRIMITIVE_TRIANGLES)


static func paint() -> ShaderMaterial:
	var material: ShaderMaterial = ShaderMaterial.new()
	material.shader = SHADER
	return material


static func landmark_paint() -> ShaderMaterial:
	var material: ShaderMaterial = ShaderMaterial.new()
	material.shader = LANDMARK_SHADER
	material.set_shader_parameter("haze", Palette.HAZE)
	return material


static func glowing(color: Color) -> Color:
	return Color(color, 0.15)


## Moves and turns the frame. The angles are in degrees.
func place(origin: Vector3 = Vector3.ZERO, angles: Vector3 = Vector3.ZERO) -> LowPoly:
	frame = Transform3D(Basis.from_euler(angles * PI / 180.0), origin)
	return self


## A box whose top is `taper` times as wide and deep as its base.
func box(middle: Vector3, size: Vector3, color: Color, taper: Vector2 = Vector2.ONE) -> void:
	var base: PackedVector3Array = []
	var top: PackedVector3Array = []
	for corner: Vector2 in [Vector2(-1, -1), Vector2(1, -1), Vector2(1, 1), Vector2(-1, 1)]:
		base.append(middle + Vector3(corner.x, -1, corner.y) * size / 2)
		top.append(middle + Vector3(corner.x * taper.x, 1, corner.y * taper.y) * size / 2)
	skin([base, top], middle, color)


## An upright cylinder or cone. `radii` are those of its base and its top.
func cone(foot: Vector3, radii: Vector2, height: float, color: Color, sides: int = 8) -> void:
	var top: Vector3 = foot + Vector3.UP * height
	skin([_ring(foot, radii.x, sides), _ring(top, radii.y, sides)], (foot + top) / 2, color)


## An ellipsoid, whose vertices stray by up to `roughness` of its radius.
func ball(middle: Vector3, radii: Vector3, color: Color, roughness: float = 0.0) -> void:
	var rings: Array[PackedVector3Array] = []
	for level: int in 6:
		var angle: float = PI * (0.06 + 0.88 * level / 5.0)
		var ring: PackedVector3Array = _ring(Vector3.DOWN * cos(angle), sin(angle), 8)
		for index: int in ring.size():
			ring[index] = middle + ring[index] * radii * (1 + between(-roughness, roughness))
		rings.append(ring)
	skin(rings, middle, color)


## A convex solid through some rings, each with as many corners as the others.
func skin(rings: Array[PackedVector3Array], inside: Vector3, color: Color) -> void:
	var sides: int = rings[0].size()
	for level: int in rings.size() - 1:
		var low: PackedVector3Array = rings[level]
		var high: PackedVector3Array = rings[level + 1]
		for side: int in sides:
			var next: int = (side + 1) % sides
			var shade: Color = color.darkened(between(0, 0.06))
			triangle(low[side], low[next], high[next], inside, shade)
			triangle(low[side], high[next], high[side], inside, shade)
	for cap: PackedVector3Array in [rings[0], rings[-1]]:
		for side: int in range(1, sides - 1):
			triangle(cap[0], cap[side], cap[side + 1], inside, color)


## A cone between any two points. `radii` are those at `from` and at `to`.
func rod(from: Vector3, to: Vector3, radii: Vector2, color: Color, sides: int = 6) -> void:
	var outer: Transform3D = frame
	frame *= Transform3D(Basis(Quaternion(Vector3.UP, (to - from).normalized())), from)
	cone(Vector3.ZERO, radii, from.distance_to(to), color, sides)
	frame = outer


## A triangle that is seen from both sides.
func sheet(a: Vector3, b: Vector3, c: Vector3, color: Color) -> void:
	var normal: Vector3 = (b - a).cross(c - a)
	triangle(a, b, c, a + normal, color)
	triangle(a, b, c, a - normal, color)


## A triangle that faces away from `behind`.
func triangle(a: Vector3, b: Vector3, c: Vector3, behind: Vector3, color: Color) -> void:
	var normal: Vector3 = (c - a).cross(b - a).normalized()
	var is_outward: bool = normal.dot(a - behind) >= 0
	_surface.set_color(color)
	_surface.set_normal(frame.basis * (normal if is_outward else -normal))
	for corner: Vector3 in [a, b, c] if is_outward else [a, c, b]:
		_surface.add_vertex(frame * corner)


func between(low: float, high: float) -> float:
	return _random.randf_range(low, high)


func mesh(material: Material = paint()) -> ArrayMesh:
	_surface.set_material(material)
	return _surface.commit()


## Adds the mesh to a node, at a position about which it turns.
func attach(parent: Node3D, pivot: Vector3, material: Material) -> MeshInstance3D:
	var node: MeshInstance3D = MeshInstance3D.new()
	node.mesh = mesh(material)
	node.position = pivot
	parent.add_child(node)
	return node


func _ring(middle: Vector3, radius: float, sides: int) -> PackedVector3Array:
	var ring: PackedVector3Array = []
	for side: int in sides:
		ring.append(middle + Vector3.RIGHT.rotated(Vector3.UP, TAU * (side + 0.5) / sides) * radius)
	return ring
