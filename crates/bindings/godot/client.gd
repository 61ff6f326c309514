# gdlint: disable=max-public-methods
class_name ZoneweaveClient
extends Node
## One player's connection to a world: the part that is the same in every game.
##
## Use the node that is generated for your game, which adds all that has the game's types. It polls
## on each frame before other nodes, even while the game is paused. Freeing it logs out.

## The entities have moved to where they are drawn on this frame. The frame's other signals follow.
signal polled
## The map has been loaded or replaced, so [method world] and the lookups have new answers.
signal world_changed
## The session is over, and no reconnect will be tried.
signal disconnected(why: Zoneweave.Disconnect)
## A call failed. If nothing is connected to this, the message goes to Godot's log.
signal errored(message: String)

## The state of the connection.
enum Phase { CONNECTING, PLAYING, RECONNECTING, DISCONNECTED }
## Which certificates to accept: those from a public authority, those that [member certificate_file]
## has or issued, or any at a loopback address.
enum Certificates { PUBLIC_ROOTS, FILE, INSECURE_DEV }

const _EARLY_PRIORITY: int = -100

## Each is [code]host:port[/code]. They are tried in turn, from a random one.
@export var gateways: PackedStringArray = []
## Which certificates to accept.
@export var trust: Certificates = Certificates.PUBLIC_ROOTS
## The certificates to trust, in PEM form.
@export_file("*.pem") var certificate_file: String = ""
## The name that certificates must have, if it is not the gateway's host.
@export var server_name: String = ""
## Where the game's [code]load[/code] finds its content.
@export_dir var content_dir: String = ""
## Settings for the game's [code]load[/code].
@export var settings: Dictionary[String, String] = {}
## The place in the world that is at Godot's origin. Floats lose millimetres from about 8 km away.
@export var origin_mm: Vector3i = Vector3i.ZERO

## Why the last call that failed did so.
var last_error: String = ""

var _native: ZoneweaveNative = ZoneweaveNative.new()
var _commands: Dictionary[int, ZoneweaveRequest] = {}
var _queries: Dictionary[int, ZoneweaveRequest] = {}
var _publics: Dictionary[Vector4i, ZoneweaveCached] = {}
var _private: ZoneweaveCached = ZoneweaveCached.new()
var _predicted: ZoneweaveCached = ZoneweaveCached.new()
var _world: ZoneweaveCached = ZoneweaveCached.new()
var _world_revision: int = 0
# Whether the events are those left from an earlier session, whose request ids are used again.
var _is_emitting_past: bool = false


# A script that extends this one can replace `_process`, but not `_notification`.
func _notification(what: int) -> void:
	if what == NOTIFICATION_ENTER_TREE:
		set_process_internal(true)
		if process_priority == 0:
			process_priority = _EARLY_PRIORITY
		if process_mode == PROCESS_MODE_INHERIT:
			process_mode = PROCESS_MODE_ALWAYS
	elif what == NOTIFICATION_INTERNAL_PROCESS:
		_poll()
	elif what == NOTIFICATION_PREDELETE:
		_abandon_requests()


## Starts to connect, with a login token from your backend. Returns false if it cannot even start.
## Nothing is sent or received while the node is outside the tree.
func connect_to_world(token: String) -> bool:
	var options: Zoneweave.Options = _options(token)
	if options == null or not _is_open():
		return false
	if not _send(_native.connect_with, ZoneweaveCodec.write_options, options):
		return false
	_publics.clear()
	_private = ZoneweaveCached.new()
	_predicted = ZoneweaveCached.new()
	_world = ZoneweaveCached.new()
	_world_revision = 0
	_is_emitting_past = true
	_abandon_requests()
	_emit_events()
	_is_emitting_past = false
	return true


## Replaces the login token with a newer one for the same player.
func set_token(token: String) -> bool:
	return _send(_native.set_token, ZoneweaveCodec.write_string, token)


## Logs out.
func leave() -> void:
	if phase() != Phase.DISCONNECTED:
		_checked(_native.leave())


## The state of the connection. It is [constant DISCONNECTED] before the first one too.
func phase() -> Phase:
	return _native.phase() as Phase


## The place in the login queue, from 1, or 0 if the player is not in it.
func queue_place() -> int:
	return _native.queue_place()


## Whether the player's own entity is there.
func has_me() -> bool:
	return _native.has_me()


## The id of the player's own entity, if [method has_me].
func my_id() -> Vector4i:
	return _native.my_id()


## Every other entity in view.
func others() -> Array[Vector4i]:
	return _native.others()


## Whether an entity is the player's own, or one of the [method others].
func is_in_view(id: Vector4i) -> bool:
	return _native.revision(id) != 0


## A number that changes when an entity's public state does. It is 0 if the entity is not in view.
func revision_of(id: Vector4i) -> int:
	return _native.revision(id)


## Where to draw an entity that is in view, as the game counts it.
func position_mm_of(id: Vector4i) -> Vector3i:
	return _native.position(id)


## Where to draw an entity that is in view, in metres from [member origin_mm].
func position_of(id: Vector4i) -> Vector3:
	return ZoneweaveSpace.to_3d(_native.position(id) - origin_mm)


## Where to draw an entity that is in view, in pixels from [member origin_mm].
func position_2d_of(id: Vector4i, pixels_per_metre: float) -> Vector2:
	return ZoneweaveSpace.to_2d(_native.position(id) - origin_mm, pixels_per_metre)


## An entity's velocity, in metres a second.
func velocity_of(id: Vector4i) -> Vector3:
	var shape: Zoneweave.World = world()
	if shape == null:
		return Vector3.ZERO
	return ZoneweaveSpace.to_3d(_native.velocity(id)) * shape.tick_rate_hz


## Whether an entity rides a carrier.
func is_riding(id: Vector4i) -> bool:
	return _native.carrier(id) != Vector4i.ZERO


## What an entity rides, if it [method is_riding].
func carrier_of(id: Vector4i) -> Vector4i:
	return _native.carrier(id)


## A rider's position in its carrier's frame, as the game counts it.
func local_position_mm_of(id: Vector4i) -> Vector3i:
	return _native.local_position(id)


## A carrier's heading as it is to be drawn: an [code]Angle[/code], for [method ZoneweaveSpace.yaw].
func yaw_of(id: Vector4i) -> int:
	return _native.yaw(id)


## As the generated [code]public_of[/code], for code that serves any game.
func any_public_of(id: Vector4i) -> Variant:
	var revision: int = _native.revision(id)
	if revision == 0:
		return null
	var cached: ZoneweaveCached = _publics.get(id)
	if cached == null:
		cached = ZoneweaveCached.new()
		_publics[id] = cached
	if cached.is_behind(revision):
		cached.value = _decode(_native.public_state(id), _read_public)
	return cached.value


## The shape of the world or the instance, or null until the map is loaded.
func world() -> Zoneweave.World:
	if _world.is_behind(_native.world_revision()):
		_world.value = _decode(_native.world(), ZoneweaveCodec.read_world)
	return _world.value


## What the client has measured, or null before it connects.
func stats() -> Zoneweave.Stats:
	return _decode(_native.stats(), ZoneweaveCodec.read_stats)


## Asks to follow a named entity. [code]subscribed[/code] or [code]unsubscribed[/code] answers.
func subscribe(entity_name: Zoneweave.Name) -> bool:
	return _send(_native.subscribe, ZoneweaveCodec.write_name, entity_name)


## Ends a subscription, if there is one.
func unsubscribe(entity_name: Zoneweave.Name) -> bool:
	return _send(_native.unsubscribe, ZoneweaveCodec.write_name, entity_name)


## For tests: makes the link worse, as in [code]"rtt=150ms,loss=5%"[/code].
func impair(impairment: String) -> bool:
	return _send(_native.impair, ZoneweaveCodec.write_string, impairment)


## For tests: drops every packet for a time.
func cut(millis: int) -> bool:
	return _is_open() and _checked(_native.cut(millis))


## Sets [member last_error] and emits [signal errored]. Returns false, for the caller to return.
func report(message: String) -> bool:
	last_error = message
	if errored.has_connections():
		errored.emit(message)
	else:
		push_error("Zoneweave: " + message)
	return false


# The generated node replaces these three.
func _stamp() -> int:
	return 0


func _read_public(_reader: ZoneweaveReader) -> Variant:
	return null


func _emit_event(_reader: ZoneweaveReader) -> void:
	pass


func _is_open() -> bool:
	if _stamp() == 0:
		return report("use the node that `bindings` generates for your game, not ZoneweaveClient")
	return _checked(_native.open(_stamp()))


func _options(token: String) -> Zoneweave.Options:
	var options: Zoneweave.Options = Zoneweave.Options.new()
	options.gateways.assign(gateways)
	options.token = token
	options.settings = settings
	if not server_name.is_empty():
		options.server_name = server_name
	var error: String = ""
	if content_dir.begins_with("res://"):
		error = ZoneweaveContent.read(content_dir, options.content_files)
	elif not content_dir.is_empty():
		options.content_dir = ProjectSettings.globalize_path(content_dir)
	if trust == Certificates.INSECURE_DEV:
		options.trust = Zoneweave.TrustInsecureDev.new()
	elif trust == Certificates.FILE and FileAccess.file_exists(certificate_file):
		options.trust = Zoneweave.TrustPem.new(FileAccess.get_file_as_string(certificate_file))
	elif trust == Certificates.FILE:
		error = 'there is no certificate_file "%s"' % certificate_file
	return options if error.is_empty() or report(error) else null


func _poll() -> void:
	if not _native.is_started():
		return
	if not _native.poll(Time.get_ticks_usec()):
		var message: String = _native.take_error()
		report(message)
		polled.emit()
		_end(Zoneweave.Disconnect.new("panic", message))
		return
	for id: Vector4i in _native.gone():
		_publics.erase(id)
	if _world_revision != _native.world_revision():
		_world_revision = _native.world_revision()
		if _world_revision != 0:
			world_changed.emit()
	polled.emit()
	_emit_events()


func _emit_events() -> void:
	var event: Variant = _native.next_event()
	while event != null:
		_decode(event, _emit_event)
		event = _native.next_event()


func _end(why: Zoneweave.Disconnect) -> void:
	if not _is_emitting_past:
		_abandon_requests()
		disconnected.emit(why)


# Reports the error of the last call to the library, if it had one.
func _checked(is_done: bool) -> bool:
	var message: String = _native.take_error()
	return is_done if message.is_empty() else report(message)


# Reads what a call to the library gave, which is null if there is no such thing or it failed.
func _decode(flat: Variant, read: Callable) -> Variant:
	if not _checked(flat != null):
		return null
	var bytes: PackedByteArray = flat
	return read.call(ZoneweaveReader.new(bytes))


# Gives a value's flat form, or null if the value is bad.
func _encode(write: Callable, value: Variant) -> Variant:
	var writer: ZoneweaveWriter = ZoneweaveWriter.new()
	write.call(writer, value)
	return writer.data_array if writer.error.is_empty() or report(writer.error) else null


func _send(send: Callable, write: Callable, value: Variant) -> bool:
	var flat: Variant = _encode(write, value)
	return flat != null and _is_open() and _checked(send.call(flat) == true)


func _private_state(read: Callable) -> Variant:
	if _private.is_behind(_native.private_revision()):
		_private.value = _decode(_native.private_state(), read)
	return _private.value


func _predicted_state(read: Callable) -> Variant:
	if _predicted.is_behind(_native.predicted_revision()):
		_predicted.value = _decode(_native.predicted_state(), read)
	return _predicted.value


func _named(entity_name: Zoneweave.Name) -> Variant:
	var flat: Variant = _encode(ZoneweaveCodec.write_name, entity_name)
	if flat == null:
		return null
	var bytes: PackedByteArray = flat
	return _decode(_native.named(bytes), _read_public)


func _lookup(index: int, write: Callable, argument: Variant, read: Callable) -> Variant:
	var flat: Variant = _encode(write, argument)
	if flat == null:
		return null
	var bytes: PackedByteArray = flat
	return _decode(_native.lookup(index, bytes), read)


func _command(write: Callable, value: Variant) -> ZoneweaveRequest:
	var flat: Variant = _encode(write, value)
	if flat == null:
		return _start(_commands, null)
	var bytes: PackedByteArray = flat
	return _start(_commands, _native.command(bytes))


func _query(entity_name: Zoneweave.Name, write: Callable, value: Variant) -> ZoneweaveRequest:
	var flat_name: Variant = _encode(ZoneweaveCodec.write_name, entity_name)
	var flat: Variant = _encode(write, value)
	if flat_name == null or flat == null:
		return _start(_queries, null)
	var name_bytes: PackedByteArray = flat_name
	var bytes: PackedByteArray = flat
	return _start(_queries, _native.query(name_bytes, bytes))


# `id` is null if the request was not sent.
func _start(requests: Dictionary[int, ZoneweaveRequest], id: Variant) -> ZoneweaveRequest:
	var request: ZoneweaveRequest = ZoneweaveRequest.new()
	if _checked(id != null):
		requests[id] = request
	else:
		request.error = "not_sent"
	return request


# Emits a reply's or a failure's signal, and then resumes the code that awaits it.
func _settle(
	requests: Dictionary[int, ZoneweaveRequest],
	source: Signal,
	id: int,
	value: Variant,
	error: String
) -> void:
	var request: ZoneweaveRequest = null if _is_emitting_past else requests.get(id)
	if request != null:
		requests.erase(id)
	source.emit(id, value)
	if request != null:
		request.reply = value if error.is_empty() else null
		request.error = error
		request.settled.emit()


func _abandon_requests() -> void:
	# Both are emptied first, as code that awaits one of them may make new requests.
	var waiting: Array = _commands.values() + _queries.values()
	_commands.clear()
	_queries.clear()
	for request: ZoneweaveRequest in waiting:
		request.error = "disconnected"
		request.settled.emit()


class ZoneweaveRequest:
	signal settled

	var reply: Variant
	var error: String = ""


class ZoneweaveCached:
	var value: Variant

	var _revision: int = 0

	## Whether [member value] is to be read again, which the caller then does.
	func is_behind(revision: int) -> bool:
		var has_changed: bool = revision != _revision
		_revision = revision
		return has_changed
