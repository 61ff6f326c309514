class_name Props
extends RefCounted
## Makes the node that shows an obstacle. Each mesh is built once.

const VARIANTS: int = 4

var _meshes: Dictionary[Vector2i, Mesh] = {}


## Buildings face `town`. The rest are turned and sized by their position, so every client agrees.
func make(obstacle: Quest.Obstacle, town: Vector3) -> Node3D:
	var chance: int = hash(obstacle.pos)
	var key: Vector2i = Vector2i(obstacle.form, chance % VARIANTS)
	if key not in _meshes:
		_meshes[key] = _build(obstacle.form, key.y)
	var node: MeshInstance3D = MeshInstance3D.new()
	node.mesh = _meshes[key]
	node.position = ZoneweaveSpace.to_3d(obstacle.pos)
	node.rotation.y = atan2(town.x - node.position.x, town.z - node.position.z)
	match obstacle.form:
		Quest.Form.OAK, Quest.Form.PINE:
			node.rotation.y = chance % 360
			node.scale *= 0.9 + (chance % 41) / 100.0
		Quest.Form.ROCK:
			node.rotation.y = chance % 360
			node.scale *= obstacle.radius_mm / 1000.0
		Quest.Form.COTTAGE:
			node.add_child(Effects.smoke(Vector3(1.3, node.mesh.get_aabb().end.y, -1)))
		Quest.Form.FOUNTAIN:
			node.add_child(Effects.spray())
		Quest.Form.WINDMILL:
			node.add_child(_turning_sails())
	return node


func _build(form: Quest.Form, variant: int) -> Mesh:
	var builders: Dictionary[Quest.Form, Callable] = {
		Quest.Form.OAK: Nature.oak.bind(variant),
		Quest.Form.PINE: Nature.pine.bind(variant),
		Quest.Form.ROCK: Nature.rock.bind(variant),
		Quest.Form.COTTAGE: Buildings.cottage.bind(variant),
		Quest.Form.WINDMILL: Buildings.windmill,
		Quest.Form.FOUNTAIN: Fixtures.fountain,
		Quest.Form.STALL: Fixtures.stall.bind(variant),
		Quest.Form.LAMP: Fixtures.lamp,
	}
	return builders[form].call()


func _turning_sails() -> Node3D:
	var sails: MeshInstance3D = MeshInstance3D.new()
	sails.mesh = Buildings.sails()
	sails.position = Vector3(0, 7.3, 2.75)
	sails.create_tween().set_loops().tween_property(sails, "rotation:z", -TAU, 14).from(0.0)
	return sails
