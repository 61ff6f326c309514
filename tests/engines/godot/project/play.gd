extends SceneTree
## The script of tests/engines/README.md, with checks of the add-on's own parts between its steps.

const Sample := preload("res://sample.gd")
const Shown := preload("res://shown.gd")
const WAIT_MS: int = 30_000

var _a: ProbeClient
var _b: ProbeClient
var _in_3d: ZoneweaveSpawner
var _in_2d: ZoneweaveSpawner
var _news: Zoneweave.Name = Zoneweave.Name.new("board", "news")
var _errors: Array[String] = []
var _has_failed: bool = false


func _initialize() -> void:
	await process_frame
	for step: Callable in [
		_join, _talk, _move, _follow, _echo, _ride, _resume, _refuse, _log_in_again, _panic, _leave
	]:
		# A step that a script error has stopped gives null.
		_check(await step.call() == true, "%s ran to its end" % step.get_method())
		_check(_errors.is_empty(), "no errors, but %s" % [_errors])
		if _has_failed:
			break
	quit(1 if _has_failed else 0)


func _join() -> bool:
	_a = _client()
	_b = _client()
	_in_3d = _spawner(_a, Shown.new())
	_in_2d = _spawner(_b, Node2D.new())
	_check(_a.lookup_start() == null and _a.world() == null, "no map before the login")
	var joins: Array[Array] = [_record(_a.joined), _record(_b.joined)]
	var entered: Array[Array] = _record(_a.entity_entered)
	var maps: Array[Array] = _record(_a.world_changed)
	_a.connect_to_world(OS.get_environment("PROBE_TOKEN_A"))
	_b.connect_to_world(OS.get_environment("PROBE_TOKEN_B"))
	await _until(func() -> bool: return not joins.has([]) and _is_playing(_a) and _is_playing(_b))
	_say(["joined", _a.my_id(), _b.my_id()])
	await _until(func() -> bool: return entered.has([_b.my_id()]) and _a.others().has(_b.my_id()))
	_say(["sees", _a.others()[0], _a.public_of(_a.others()[0]).name])
	_check(ZoneweaveId.of_player((1 << 53) + 1) == _a.my_id(), "a player's id gives the entity's")
	_check(maps.size() == 1, "one world_changed")
	_say(["world", _a.world().seed, _a.world().zone_size_mm, _a.world().tick_rate_hz])
	var start: Vector3i = _a.lookup_start()
	_say(["lookup", _a.lookup_add(Probe.Sum.new(2147483647, 1)), start.x])
	_check(_a.position_of(_a.my_id()) == Vector3(253, 0, -128), "metres, with north at -Z")
	return true


func _talk() -> bool:
	var events: Array[Array] = _record(_b.event_emitted)
	var before: Probe.Public = _b.public_of(_a.my_id())
	_check(before == _b.public_of(_a.my_id()), "a state that has not changed is not read again")
	_say(["reply", _count(await _a.command(Probe.CommandSay.new("héllo")))])
	await _until(func() -> bool: return not events.is_empty())
	var said: Probe.EventSaid = events[0][2]
	_say(["event", events[0][0], said.text])
	await _until(func() -> bool: return _b.public_of(_a.my_id()).said == 1)
	await _until(func() -> bool: return _a.private_state().last_said != null)
	_say(["state", _b.public_of(_a.my_id()).said, _a.private_state().last_said])
	var own: Shown = _in_3d.node_of(_a.my_id())
	await _until(func() -> bool: return own.state.said == 1)
	_check(own.updates == 2, "a node is told of its first state, and of each change")
	return true


func _move() -> bool:
	_a.press(Probe.GameInput.new(0, 0, true))
	await _until(func() -> bool: return _a.predicted_state().jumps == 1)
	await create_timer(0.3).timeout
	_say(["pressed", _a.predicted_state().jumps])
	var handoffs: Array[Array] = _record(_a.handoff)
	var id: Vector4i = _a.my_id()
	_a.set_input(Probe.GameInput.new(1))
	await _until(func() -> bool: return handoffs.size() > 0 and _b.position_of(id).x > 259.0)
	_check(_a.velocity_of(id).is_equal_approx(Vector3(6, 0, 0)), "metres a second")
	var solid: Node3D = _in_3d.node_of(id)
	var flat: Node2D = _in_2d.node_of(id)
	_check(solid.position.x > 259.0 and solid.position.z == -128.0, "the 3D node has moved")
	_check(flat.position.x > 259.0 * 32 and roundi(flat.position.y) == -128 * 32, "the 2D one too")
	_a.set_input(Probe.GameInput.new())
	_say(["crossed", handoffs[0][0]])
	var north: int = ZoneweaveSpace.angle_of_3d(Vector3.FORWARD)
	_check(north == 16384 and is_zero_approx(ZoneweaveSpace.yaw(north)), "north is forward")
	_check(ZoneweaveSpace.direction_3d(north).is_equal_approx(Vector3.FORWARD), "and back")
	_check(ZoneweaveSpace.from_3d(Vector3(1, 2, 3)) == Vector3i(1000, -3000, 2000), "z is up")
	return true


func _follow() -> bool:
	await _a.command(Probe.CommandPost.new("news", "first"))
	var answer: Probe.Outcome = await _b.query(_news, Probe.CommandRead.new())
	var deadline_ms: int = Time.get_ticks_msec() + WAIT_MS
	while not answer.ok and Time.get_ticks_msec() < deadline_ms:
		answer = await _b.query(_news, Probe.CommandRead.new())
	_say(["answer", _count(answer)])
	answer = await _b.query(_news, Probe.CommandSay.new(""))
	_check(not answer.ok and answer.error == "refused", "a refused query says so")
	var subscribed: Array[Array] = _record(_b.subscribed)
	var published: Array[Array] = _record(_b.published)
	_b.subscribe(_news)
	await _until(func() -> bool: return not subscribed.is_empty())
	_say(["subscribed", _b.named(_news).name, _b.named(_news).said])
	await _a.command(Probe.CommandPost.new("news", "second"))
	await _until(func() -> bool: return not published.is_empty() and _b.named(_news).said == 2)
	var posted: Probe.EventPosted = published[0][1]
	_say(["published", posted.by, posted.text, _b.named(_news).said])
	return _b.unsubscribe(_news)


func _echo() -> bool:
	var outcome: Probe.Outcome = await _a.command(Probe.CommandEcho.new(Sample.shapes()))
	var echo: Probe.ReplyEcho = outcome.reply
	_say(["shapes", echo.is_sample, _a.lookup_is_sample(echo.shapes)])
	_check(ZoneweaveId.text(echo.shapes.entities[1]) == "0000000180000002fffffffffffffffd", "an id")
	_check(echo.shapes.by_id[-1] == "max", "a u64 is a key")
	_say(["awkward", _a.lookup_is_awkward(_a.lookup_awkward())])
	for maybe: Variant in [null, [null], [7]]:
		_check(_a.lookup_delete(maybe) == maybe, "the states of a nested Option differ")
	var odd: PackedByteArray = "06000000efbbbf410042".hex_decode()
	var text: String = ZoneweaveReader.new(odd).text()
	_check(text.to_utf8_buffer().hex_encode() == "efbbbf41efbfbd42", "no text is cut short")
	return true


func _ride() -> bool:
	var id: Vector4i = _a.my_id()
	await _a.command(Probe.CommandEmbark.new())
	await _until(func() -> bool: return _b.is_riding(id) and _a.is_riding(id))
	_check(_a.carrier_of(id) == _b.carrier_of(id), "both have the same carrier")
	var place: Vector3i = _b.local_position_mm_of(id)
	_say(["rides", place.x, place.y, place.z, _b.yaw_of(_b.carrier_of(id))])
	await _a.command(Probe.CommandDisembark.new())
	await _until(func() -> bool: return not _a.is_riding(id))
	await _until(func() -> bool: return _a.others().size() == 1 and _b.others().size() == 1)
	return true


func _resume() -> bool:
	var resumed: Array[Array] = _record(_a.resumed)
	var resynced: Array[Array] = _record(_a.resynced)
	var replies: Array[Array] = _record(_a.replied)
	_a.cut(1500)
	_a.command(Probe.CommandSay.new("again"))
	await _until(func() -> bool: return _a.phase() == ZoneweaveClient.Phase.RECONNECTING)
	await _until(func() -> bool: return resumed.size() + resynced.size() > 0 and replies.size() > 0)
	var count: Probe.ReplyCount = replies[0][1]
	_say(["resumed", count.value])
	return true


func _refuse() -> bool:
	_refused(_a.set_input(null), "expected Probe.GameInput")
	_refused(_a.set_input(Probe.GameInput.new(128)), "from -128 to 127")
	_refused(_a.lookup_delete(7) != null, "expected [value]")
	_refused(_a.lookup_delete(["7"]) != null, "expected an int")
	_refused(_a.cut(-1), "out of range")
	_refused(_a.connect_to_world("again"), "already connected")
	var outcome: Probe.Outcome = await _a.command(Probe.Command.new())
	_refused(outcome.error != "not_sent", "a variant of Probe.Command")
	var shapes: Probe.Shapes = Sample.shapes()
	shapes.grid.pop_back()
	_refused(_a.lookup_is_sample(shapes) != null, "3 items")
	shapes = Sample.shapes()
	shapes.letter = 0xD800
	_refused(_a.lookup_is_sample(shapes) != null, "cannot read")
	shapes = Sample.shapes()
	shapes.chain.next = shapes.chain
	_refused(_a.lookup_is_sample(shapes) != null, "contains itself")
	shapes.chain.next = null

	var stale: ProbeClient = _client(StaleClient.new())
	_refused(stale.connect_to_world("token"), "`bindings`")
	stale.content_dir = "res://none"
	_refused(stale.connect_to_world("token"), "cannot open the directory res://none")
	stale.content_dir = "res://addons"
	_check(stale._options("").content_files.has("zoneweave/id.gd"), "content is read by path")
	stale.trust = ZoneweaveClient.Certificates.FILE
	_refused(stale.connect_to_world("token"), "no certificate_file")
	stale.free()
	var invalid_utf8: PackedByteArray = "01000000ff".hex_decode()
	_check(not _a._native.set_token(invalid_utf8), "invalid UTF-8 is refused")
	_check(_a._native.take_error().contains("cannot read"), "with an error")
	await process_frame
	_check(_is_playing(_a), "A still plays")
	_say(["refused"])
	_say(["mismatches", _a.stats().hash_mismatches, _b.stats().hash_mismatches])
	return true


func _log_in_again() -> bool:
	var client: ProbeClient = _client()
	var url: String = OS.get_environment("PROBE_HTTP")
	_refused(await ZoneweaveDev.log_in(client, -2, "Cy", "", url + "/none"), "refused")
	await ZoneweaveDev.log_in(client, -2, 'C"y', "", url)
	await _until(func() -> bool: return _is_playing(client))
	_check(client.my_id() == ZoneweaveId.of_player(-2), "dev logs in a player over 2^63")
	_check(client.public_of(client.my_id()).name == 'C"y', "with their name")

	var errors: Array[String] = []
	var send: Callable = func() -> void:
		var outcome: Probe.Outcome = await client.command(Probe.CommandRead.new())
		errors.append(outcome.error)
	send.call()
	client.leave()
	await ZoneweaveDev.log_in(client, -3, "Di", "", url)
	_check(errors == ["disconnected"], "a command that the session outlives is told so")
	await _until(func() -> bool: return _is_playing(client))
	_check(client.public_of(client.my_id()).name == "Di", "a node connects again")

	var spawner: ZoneweaveSpawner = _spawner(client, Node3D.new())
	spawner.choose_scene = func(_id: Vector4i, state: Probe.Public) -> PackedScene:
		return spawner.scene if state.name == "Ada" else null
	await _until(func() -> bool: return spawner.node_of(_a.my_id()) != null)
	_check(spawner.get_child_count() == 1, "only the chosen entity has a node")
	send.call()
	var log_in: Callable = func() -> void:
		errors.append(str(await ZoneweaveDev.log_in(client, 5, "", "", url)))
	log_in.call()
	client.free()
	_check(errors.size() == 3 and errors.has("false"), "code that awaits a freed client goes on")
	_check(spawner.node_of(_a.my_id()) == null, "a freed client's nodes go")
	return true


func _panic() -> bool:
	var ends: Array[Array] = _record(_b.disconnected)
	var despawns: Array[Array] = _record(_in_2d.despawning)
	_refused(_b.lookup_boom() != null, "the probe went boom")
	await _until(func() -> bool: return not ends.is_empty())
	_refused(false, "the probe went boom")
	await process_frame
	await process_frame
	_check(despawns.size() >= 2 and _in_2d.get_child_count() == 0, "the spawner frees its nodes")
	_say(["panic", _count(await _a.command(Probe.CommandRead.new()))])
	_b.connect_to_world(OS.get_environment("PROBE_TOKEN_B"))
	await _until(func() -> bool: return _is_playing(_b))
	return true


func _leave() -> bool:
	_a.leave()
	var why: Zoneweave.Disconnect = await _a.disconnected
	_say(["left", why.reason])
	return true


func _client(client: ProbeClient = ProbeClient.new()) -> ProbeClient:
	client.gateways = [OS.get_environment("PROBE_GATEWAY")]
	client.trust = ZoneweaveClient.Certificates.INSECURE_DEV
	client.errored.connect(func(message: String) -> void: _errors.append(message))
	root.add_child(client)
	return client


func _spawner(client: ProbeClient, model: Node) -> ZoneweaveSpawner:
	var spawner: ZoneweaveSpawner = ZoneweaveSpawner.new()
	spawner.scene = PackedScene.new()
	spawner.scene.pack(model)
	model.free()
	spawner.client = client
	root.add_child(spawner)
	return spawner


## A list that gets the arguments of each emission of a signal.
func _record(source: Signal) -> Array[Array]:
	var emissions: Array[Array] = []
	source.connect(
		func(first: Variant = null, second: Variant = null, third: Variant = null) -> void:
			var given: Callable = func(argument: Variant) -> bool: return argument != null
			emissions.append([first, second, third].filter(given))
	)
	return emissions


func _until(condition: Callable) -> void:
	var deadline_ms: int = Time.get_ticks_msec() + WAIT_MS
	while not _has_failed and not condition.call():
		_check(Time.get_ticks_msec() < deadline_ms, "a wait to end, at %s" % [get_stack()])
		await process_frame


func _is_playing(client: ProbeClient) -> bool:
	return client.phase() == ZoneweaveClient.Phase.PLAYING and client.has_me()


func _count(outcome: Probe.Outcome) -> int:
	return (outcome.reply as Probe.ReplyCount).value


func _say(words: Array) -> void:
	var line: String = ">"
	for word: Variant in words:
		line += " " + (ZoneweaveId.text(word) if word is Vector4i else str(word))
	print(line)


func _refused(is_done: bool, text: String) -> void:
	var is_reported: bool = _errors.size() == 1 and _errors[0].contains(text)
	_check(not is_done and is_reported, 'an error with "%s", but %s' % [text, _errors])
	_errors.clear()


func _check(is_true: bool, what: String) -> void:
	if not is_true:
		printerr("expected: ", what)
		_has_failed = true


class StaleClient:
	extends ProbeClient

	func _stamp() -> int:
		return super() ^ 1
