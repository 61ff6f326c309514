class_name Hud
extends Control
## Lays out all that is on the screen during play. One window is open at a time.

const MARGIN: float = 14
const TOAST_S: float = 3.5

var _session: Session
var _crowd: Crowd
var _windows: Array[GameWindow] = []
var _toast: PanelContainer = PanelContainer.new()
var _toast_text: Label = Widgets.label(_toast, "", Style.BAD)
var _toast_s: float = 0


func _init(session: Session, crowd: Crowd, controls: Controls) -> void:
	_session = session
	_crowd = crowd
	mouse_filter = MOUSE_FILTER_IGNORE
	set_anchors_preset(PRESET_FULL_RECT)
	add_child(Plates.new(session, crowd))
	Widgets.pin(self, HeroCard.new(session), Vector2(0, 0), Vector2(MARGIN, MARGIN))
	Widgets.pin(self, Minimap.new(session.client, crowd), Vector2(1, 0), Vector2(-MARGIN, MARGIN))
	Widgets.pin(self, ChatBox.new(session), Vector2(0, 1), Vector2(MARGIN, -MARGIN))
	var bar: ActionBar = ActionBar.new()
	Widgets.pin(self, bar, Vector2(1, 1), Vector2(-MARGIN, -MARGIN))
	bar.add("Strike", "sword", KEY_F, controls.strike, true)
	bar.add("Loot", "chest", KEY_E, _loot)
	bar.add("Gate", "gate", KEY_Q, _use_gate)
	bar.add("Haste", "haste", KEY_1, session.order.bind(Quest.OrderHasten.new()))
	bar.add("Sneak", "sneak", KEY_2, session.order.bind(Quest.OrderSneak.new()))
	bar.add("Bag", "bag", KEY_B, _opener(BagWindow.new(session)))
	bar.add("Trade", "trade", KEY_T, _opener(TradeWindow.new(session, crowd)))
	bar.add("Guild", "guild", KEY_G, _opener(GuildWindow.new(session)))
	bar.add("Party", "party", KEY_P, _opener(PartyWindow.new(session)))
	bar.add("Market", "market", KEY_M, _opener(MarketWindow.new(session)))
	Widgets.pin(self, Prompt.new(session), Vector2(0.5, 0), Vector2(0, 62))
	_toast.theme_type_variation = "Glass"
	Widgets.pin(self, _toast, Vector2(0.5, 0), Vector2(0, MARGIN))
	session.refused.connect(_show_toast)
	session.client.event_emitted.connect(_report)


func _process(delta: float) -> void:
	if _session.client.phase() == ZoneweaveClient.Phase.RECONNECTING:
		_show_toast("The connection is lost. Reconnecting…")
	_toast.visible = _toast_s > 0
	_toast_s -= delta


func _input(event: InputEvent) -> void:
	if not event.is_action_pressed("ui_cancel"):
		return
	if get_viewport().gui_get_focus_owner():
		get_viewport().gui_release_focus()
	else:
		_toggle(null)


func _opener(window: GameWindow) -> Callable:
	_windows.append(window)
	Widgets.pin(self, window, Vector2(1, 1), Vector2(-MARGIN, -104))
	return _toggle.bind(window)


func _toggle(chosen: GameWindow) -> void:
	for window: GameWindow in _windows:
		window.visible = window == chosen and not window.visible


func _show_toast(text: String) -> void:
	_toast_text.text = text
	_toast_s = TOAST_S


## The reply says only that the hero has knocked. An item follows it, if the chest has one.
func _loot() -> void:
	var carried: int = _session.bag.items.size()
	if not await _session.order(Quest.OrderLoot.new()) or not _crowd.me():
		return
	var chest: Figure = _crowd.nearest(_crowd.me(), Quest.Kind.CHEST)
	if chest:
		chest.attack(null)
	create_tween().tween_callback(_report_if_empty.bind(carried)).set_delay(1.5)


func _report_if_empty(carried: int) -> void:
	if _session.bag.items.size() == carried:
		_show_toast("The chest is empty.")


func _use_gate() -> void:
	var gate: Figure = _crowd.nearest(_crowd.me(), Quest.Kind.GATE) if _crowd.me() else null
	_session.order(Quest.OrderSetGate.new(not (gate and gate.model.is_open)))


func _report(entity: Vector4i, _tick: int, event: Quest.Event) -> void:
	if event is Quest.EventFelled and entity == _session.client.my_id():
		_session.noted.emit("You were felled, and wake in town.")
	elif event is Quest.EventReceived:
		_session.noted.emit(Words.CAUSES[(event as Quest.EventReceived).cause])
	elif event is Quest.EventNoSuchPlayer:
		_show_toast("There is no such hero.")
