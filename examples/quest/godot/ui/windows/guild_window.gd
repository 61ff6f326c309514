class_name GuildWindow
extends GameWindow
## Founds a guild, or shows the hero's: its members, its bank and its chat.

var _founding: VBoxContainer
var _new_title: LineEdit
var _hall: VBoxContainer
var _roster: RosterPane
var _bank: BankPane
var _lines: ChatLog
var _line: LineEdit


func _init(session: Session) -> void:
	super(session, "Guild", "guild")
	_founding = Widgets.column(_body)
	Widgets.paragraph(_founding, "You are in no guild. Found one, or ask an officer to invite you.")
	var row: HBoxContainer = Widgets.row(_founding)
	_new_title = Widgets.field(row, "The guild's title", 24)
	_new_title.text_submitted.connect(_found.unbind(1))
	Widgets.button(row, "Found", _found)

	_hall = Widgets.column(_body)
	row = Widgets.row(_hall)
	row.add_theme_constant_override("separation", 14)
	_roster = RosterPane.new(session, Quest.Group.GUILD)
	row.add_child(_roster)
	_bank = BankPane.new(session)
	row.add_child(_bank)
	_lines = ChatLog.new(_hall, Vector2(0, 72))
	_lines.add_theme_stylebox_override("normal", Style.box(Style.INK, Color(Style.EDGE, 0.4), 5))
	_line = Widgets.field(_hall, "Say to the guild", 200)
	_line.text_submitted.connect(_say)
	session.client.published.connect(_hear)


func _refresh() -> void:
	var guild: Quest.Look = _session.look_of(Quest.Group.GUILD)
	_founding.visible = guild == null
	_hall.visible = guild != null
	_title.text = guild.name if guild else "Guild"
	if guild:
		_roster.refresh()
		_bank.show_bank((guild.details as Quest.DetailsGuild).bank)


func _found() -> void:
	_new_title.release_focus()
	if await _session.order(Quest.OrderFoundGuild.new(_new_title.text)):
		_new_title.clear()


func _say(text: String) -> void:
	_line.clear()
	if not text.strip_edges().is_empty():
		_session.say_to(Quest.Group.GUILD, text)


func _hear(group: Zoneweave.Name, event: Quest.Event) -> void:
	if group.kind == "guild" and event is Quest.EventSaid:
		_lines.add_said("Guild", event as Quest.EventSaid)
