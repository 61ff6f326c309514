class_name HeroCard
extends PanelContainer
## The hero's name, health and purse, and the health of their party at any distance.

var _session: Session
var _name: Label
var _health: ProgressBar
var _coins: Label
var _kills: Label
var _party: VBoxContainer
var _party_bars: Dictionary[int, ProgressBar] = {}
var _party_health: Dictionary[int, int] = {}


func _init(session: Session) -> void:
	_session = session
	var column: VBoxContainer = Widgets.column(self)
	var row: HBoxContainer = Widgets.row(column)
	_name = Widgets.heading(row)
	Widgets.picture(row, "coin", 18)
	_coins = Widgets.label(row)
	Widgets.picture(row, "fang", 18).tooltip_text = "Monsters slain"
	_kills = Widgets.label(row)
	_health = Widgets.health_bar(column, Vector2(220, 14))
	_party = Widgets.column(column)
	session.changed.connect(_refresh)
	session.client.published.connect(_hear)


func _process(delta: float) -> void:
	if _session.client.has_me():
		var look: Quest.Look = _session.client.public_of(_session.client.my_id())
		_name.text = Words.hero(look.name)
		_health.value = move_toward(_health.value, look.health, maxf(delta * 150, 1))


func _refresh() -> void:
	_coins.text = str(_session.bag.coins)
	_kills.text = str(_session.bag.kills)
	for row: Node in _party.get_children():
		row.free()
	_party_bars.clear()
	var members: Dictionary[int, Quest.Member] = _session.members_of(Quest.Group.PARTY)
	for player: int in members:
		if player != _session.player():
			var row: HBoxContainer = Widgets.row(_party)
			var label: Label = Widgets.label(row, Words.hero(members[player].name))
			label.size_flags_horizontal = SIZE_EXPAND_FILL
			_party_bars[player] = Widgets.health_bar(row, Vector2(120, 9))
			_party_bars[player].size_flags_vertical = SIZE_SHRINK_CENTER
			_party_bars[player].value = _party_health.get(player, 0)
	_party.visible = not _party_bars.is_empty()


func _hear(_party_name: Zoneweave.Name, event: Quest.Event) -> void:
	var report: Quest.EventHealth = event as Quest.EventHealth
	if report and report.member in _party_bars:
		_party_health[report.member] = report.health
		_party_bars[report.member].value = report.health
