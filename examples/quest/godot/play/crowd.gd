class_name Crowd
extends Node3D
## The figures in view, and what they do to each other.

signal wounded(figure: Figure, damage: int)

## A little more than the reach of a sword, a bite or a hand in a chest.
const REACH_M: float = 4

var figures: Dictionary[Vector4i, Figure] = {}

var _client: QuestClient
var _struck: int = -1


func _init(client: QuestClient) -> void:
	_client = client
	var spawner: ZoneweaveSpawner = ZoneweaveSpawner.new()
	spawner.client = client
	spawner.scene = preload("res://figures/figure.tscn")
	spawner.spawned.connect(_add)
	spawner.despawning.connect(func(id: Vector4i, _node: Node) -> void: figures.erase(id))
	add_child(spawner)
	client.event_emitted.connect(_show_event)


func _process(_delta: float) -> void:
	for id: Vector4i in figures:
		var figure: Figure = figures[id]
		if figure.model is FerryModel:
			figure.steer(ZoneweaveSpace.yaw(_client.yaw_of(id)))
		figure.move(_client.velocity_of(id))
		figure.turn_with(figures.get(_client.carrier_of(id)))
	var stance: Quest.Stance = _client.predicted_state()
	if not me() or not stance:
		return
	# The swing is predicted, so it starts before the server has heard of it.
	if _struck >= 0 and stance.struck > _struck:
		me().attack(_foe_of(me()))
	_struck = stance.struck


## Null while the player is not in the world.
func me() -> Figure:
	return figures.get(_client.my_id()) if _client.has_me() else null


## The living figures of a kind around another, nearest first.
func around(middle: Figure, kind: Quest.Kind, reach: float) -> Array[Figure]:
	var away: Callable = func(it: Figure) -> float: return it.position.distance_to(middle.position)
	var found: Array[Figure] = []
	for it: Figure in figures.values():
		if it != middle and it.look.kind == kind and it.look.health > 0 and away.call(it) < reach:
			found.append(it)
	found.sort_custom(func(a: Figure, b: Figure) -> bool: return away.call(a) < away.call(b))
	return found


## Null if there is none within reach.
func nearest(middle: Figure, kind: Quest.Kind) -> Figure:
	return around(middle, kind, REACH_M).pop_front()


func _add(id: Vector4i, figure: Figure) -> void:
	figures[id] = figure
	figure.wounded.connect(_show_blow.bind(figure))


func _foe_of(figure: Figure) -> Figure:
	if figure.look.kind != Quest.Kind.HERO:
		return nearest(figure, Quest.Kind.HERO)
	var dragon: Figure = nearest(figure, Quest.Kind.DRAGON)
	return dragon if dragon else nearest(figure, Quest.Kind.MONSTER)


## Another's swing is not public, so the nearest foe is shown as having dealt the blow.
func _show_blow(damage: int, victim: Figure) -> void:
	var foe: Figure = _foe_of(victim)
	if foe and foe != me():
		foe.attack(victim)
	wounded.emit(victim, damage)


func _show_event(entity: Vector4i, _tick: int, event: Quest.Event) -> void:
	if entity in figures and event is Quest.EventArrived:
		Effects.sparks(figures[entity], Vector3.UP, Color("a8e6ff"), 30)
	elif entity in figures and event is Quest.EventFelled:
		Effects.sparks(figures[entity], Vector3.UP, Color.WHITE, 30)
