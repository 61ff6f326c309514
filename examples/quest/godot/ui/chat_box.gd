class_name ChatBox
extends PanelContainer
## Every channel of chat, and the hero's news. Enter starts a line, and sends it.

var lines: ChatLog

var _session: Session
var _channel: OptionButton = OptionButton.new()
var _listener: LineEdit
var _line: LineEdit


func _init(session: Session) -> void:
	_session = session
	theme_type_variation = "Glass"
	var column: VBoxContainer = Widgets.column(self)
	lines = ChatLog.new(column, Vector2(340, 112))
	var row: HBoxContainer = Widgets.row(column)
	row.add_child(_channel)
	_channel.focus_mode = FOCUS_NONE
	for channel: String in ChatLog.COLORS:
		_channel.add_item(channel)
	_listener = Widgets.field(row, "To whom", 32)
	_listener.hide()
	_channel.item_selected.connect(
		func(_index: int) -> void: _listener.visible = _channel.text == "Whisper"
	)
	_line = Widgets.field(row, "Enter to chat", 200)
	_line.size_flags_stretch_ratio = 2
	_line.text_submitted.connect(_send)
	session.noted.connect(lines.add_line.bind(Style.GOLD))
	session.client.event_emitted.connect(_hear)
	session.client.published.connect(_hear_group)


func _unhandled_key_input(event: InputEvent) -> void:
	var is_enter: bool = (event as InputEventKey).keycode in [KEY_ENTER, KEY_KP_ENTER]
	if is_enter and event.is_pressed() and not event.is_echo():
		_line.grab_focus()
		accept_event()


func _send(text: String) -> void:
	_line.clear()
	if text.strip_edges().is_empty():
		return
	match _channel.text:
		"Nearby":
			_session.order(Quest.OrderChat.new(Quest.ChannelNearby.new(), text))
		"World":
			_session.order(Quest.OrderChat.new(Quest.ChannelWorld.new(), text))
		"Whisper":
			_whisper(_listener.text, text)
		var group:
			_session.say_to(Words.GROUPS.find_key(group), text)


func _whisper(hero: String, text: String) -> void:
	var player: Variant = await _session.find_player(hero)
	if player == null:
		return
	if await _session.order(Quest.OrderChat.new(Quest.ChannelWhisper.new(player), text)):
		lines.add_line("[To %s] %s" % [hero, text], ChatLog.COLORS["Whisper"])


func _hear(_entity: Vector4i, _tick: int, event: Quest.Event) -> void:
	var said: Quest.EventSaid = event as Quest.EventSaid
	if not said:
		return
	if said.channel is Quest.ChannelWhisper:
		lines.add_said("Whisper", said)
	else:
		lines.add_said("World" if said.channel is Quest.ChannelWorld else "Nearby", said)


func _hear_group(group: Zoneweave.Name, event: Quest.Event) -> void:
	if event is Quest.EventSaid:
		lines.add_said(group.kind.capitalize(), event as Quest.EventSaid)
