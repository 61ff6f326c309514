class_name Figure
extends Node3D
## One entity in view. The spawner moves it, and gives it the entity's public state.

signal wounded(damage: int)

const TURN_RATE: float = 14
const DRAGONS_TURN_RATE: float = 4

var id: Vector4i
var look: Quest.Look
var model: Model

var _heading: float = PI
## The heading of the deck that it stands on, or NAN ashore.
var _deck_heading: float = NAN


## Turns towards another figure, and attacks.
func attack(other: Figure) -> void:
	if other:
		_face(other.position - position)
	model.attack()


func move(velocity: Vector3) -> void:
	model.velocity = velocity
	# A hero in the air may have been knocked back, and goes on facing the wolf.
	var is_thrown: bool = position.y >= 0.05 and model is not DragonModel
	if (
		Vector2(velocity.x, velocity.z).length() > 0.5
		and not is_thrown
		and not model.is_attacking()
	):
		_face(velocity)


## Turns at once, as a deck must if its riders are to keep their places.
func steer(heading: float) -> void:
	_heading = heading
	rotation.y = heading


## Turns as far as the deck under it has. `deck` is null ashore.
func turn_with(deck: Figure) -> void:
	if deck and not is_nan(_deck_heading):
		_heading += angle_difference(_deck_heading, deck.rotation.y)
	_deck_heading = deck.rotation.y if deck else NAN


func _process(delta: float) -> void:
	var rate: float = DRAGONS_TURN_RATE if model is DragonModel else TURN_RATE
	rotation.y = lerp_angle(rotation.y, _heading, minf(delta * rate, 1))


func _entity_updated(entity: Vector4i, state: Quest.Look) -> void:
	var damage: int = look.health - state.health if look else 0
	id = entity
	look = state
	if not model:
		model = _new_model()
		add_child(model)
		rotation.y = _heading
	model.is_dead = look.health == 0
	if look.details is Quest.DetailsGate:
		model.is_open = (look.details as Quest.DetailsGate).is_open
	elif look.details is Quest.DetailsFerry:
		model.is_open = (look.details as Quest.DetailsFerry).is_moored
	model.opacity = 0.4 if look.stealthy else 1.0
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
		Quest.Kind.DRAGON:
			return DragonModel.new()
		Quest.Kind.FERRY:
			return FerryModel.new()
		Quest.Kind.GATE:
			return GateModel.new()
	return ChestModel.new()
