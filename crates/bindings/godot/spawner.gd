class_name ZoneweaveSpawner
extends Node
## Keeps a child for each entity in view, and moves it on every frame.
##
## A scene's root is a [Node3D] or a [Node2D], and only its position is set. If it has a method
## [code]_entity_updated(id, state)[/code], that is called with the entity's public state once the
## node is ready, and again whenever the state changes.

## A node has been added for an entity.
signal spawned(id: Vector4i, node: Node)
## An entity has gone out of view. Its node is freed at the end of the frame.
signal despawning(id: Vector4i, node: Node)

## Whose entities to show.
@export var client: ZoneweaveClient:
	set = _set_client
## The scene for each entity.
@export var scene: PackedScene
## The scene for the player's own entity, if it is not [member scene].
@export var own_scene: PackedScene
## The scale, for scenes whose root is a [Node2D].
@export var pixels_per_metre: float = 32.0

## If set, it replaces [member scene] and [member own_scene]. It is called with an entity's id and
## public state when the entity comes into view, and returns a [PackedScene], or null for no node.
var choose_scene: Callable

var _shown: Dictionary[Vector4i, ZoneweaveShown] = {}
var _frame: int = 0


## The node of an entity, or null if it has none.
func node_of(id: Vector4i) -> Node:
	var shown: ZoneweaveShown = _shown.get(id)
	return shown.node if shown != null and is_instance_valid(shown.node) else null


func _set_client(value: ZoneweaveClient) -> void:
	if is_instance_valid(client):
		client.polled.disconnect(_update)
		client.tree_exited.disconnect(_remove_all)
	client = value
	_remove_all()
	if client != null:
		client.polled.connect(_update)
		client.tree_exited.connect(_remove_all)


func _update() -> void:
	if not is_inside_tree():
		return
	var source: ZoneweaveClient = client
	var ids: Array[Vector4i] = source.others()
	if source.has_me():
		ids.push_front(source.my_id())
	_frame += 1
	for id: Vector4i in ids:
		# A handler of `spawned` may have changed the client.
		if client == source and source.is_in_view(id):
			_show(source, id)
	if _shown.size() > ids.size():
		_remove_unseen()


func _show(source: ZoneweaveClient, id: Vector4i) -> void:
	var shown: ZoneweaveShown = _shown.get(id)
	var is_new: bool = shown == null
	if is_new:
		shown = ZoneweaveShown.new()
		_shown[id] = shown
		shown.node = _instantiate(source, id)
	shown.frame = _frame
	if not is_instance_valid(shown.node):
		return
	var node: Node = shown.node
	if node is Node3D:
		(node as Node3D).position = source.position_of(id)
	elif node is Node2D:
		(node as Node2D).position = source.position_2d_of(id, pixels_per_metre)
	if is_new:
		add_child(node)
	var revision: int = source.revision_of(id)
	if revision != shown.revision:
		shown.revision = revision
		if revision != 0 and node.has_method(&"_entity_updated"):
			node.call(&"_entity_updated", id, source.any_public_of(id))
	if is_new:
		spawned.emit(id, node)


func _instantiate(source: ZoneweaveClient, id: Vector4i) -> Node:
	var chosen: PackedScene = scene
	if choose_scene.is_valid():
		chosen = choose_scene.call(id, source.any_public_of(id))
	elif own_scene != null and source.has_me() and id == source.my_id():
		chosen = own_scene
	return chosen.instantiate() if chosen != null else null


func _remove_all() -> void:
	_frame += 1
	_remove_unseen()


func _remove_unseen() -> void:
	for id: Vector4i in _shown.keys():
		if not _shown.has(id) or _shown[id].frame == _frame:
			continue
		var node: Node = node_of(id)
		_shown.erase(id)
		if node != null:
			despawning.emit(id, node)
			node.queue_free()


class ZoneweaveShown:
	var node: Node
	var revision: int = 0
	## The last frame on which the entity was in view.
	var frame: int = 0
