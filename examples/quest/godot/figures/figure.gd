class_name Figure
extends Node3D
## One entity in view. The spawner moves it, and gives it the entity's public state.

signal wounded(damage: int)

const TURN_RATE: float = 14

var id: Vector4i
var look: Quest.Look
var model: Model

var _heading: float = PI


## Turns towards another figure, and attacks.
func attack(other: Figure) -> void:
	if other:
		_face(other.position - position)
	model.attack()


func move(velocity: Vector3) -> void:
	model.velocity = velocity
	# A hero in the air may have been knocked back, and goes on facing the wolf.
	if velocity.length() > 0.5 and position.y < 0.05 and not model.is_attacking():
		_face(velocity)


func _process(delta: float) -> void:
	rotation.y = lerp_angle(rotation.y, _heading, minf(delta * TURN_RATE, 1))


func _entity_updated(entity: Vector4i, state: Quest.Look) -> void:
	var damage: int = look.health - state.health if look else 0
	id = entity
	look = state
	if not model:
		model = _new_model()
		add_child(model)
	model.is_dead = look.health == 0
	model.paint.set_shader_parameter("opacity", 0.4 if look.stealthy else 1.0)
	if damage > 0:
		model.flinch()
		Effects.sparks(self, Vector3.UP, Palette.FLAME, 16)
		wounded.emit(damage)


func _face(direction: Vector3) -> void:
	_heading = atan2(-direction.x, -direction.z)


func _new_model() -> Model:
	match look.kind:
		Quest.Kind.HERO:
			return HeroModel.new(ZoneweaveId.player_of(id))
		Quest.Kind.MONSTER:
			return WolfModel.new()
	return ChestModel.new()
