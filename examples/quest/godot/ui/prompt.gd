class_name Prompt
extends PanelContainer
## Puts offers and invitations to the player, one at a time.
##
## A new one never replaces the one shown, so nobody can change a deal under the player's pointer.

const MOST_WAITING: int = 8
const PATIENCE_S: float = 20
## Accept is off for this long, so that a double click cannot agree to the next one unread.
const READING_S: float = 0.7
## What the player has declined is not asked again for this long.
const QUIET_S: float = 120

var _session: Session
var _questions: Array[String] = []
var _orders: Array[Quest.Order] = []
var _declined: Dictionary[String, bool] = {}
var _shown_s: float = 0
var _text: Label
var _accept: Button


func _init(session: Session) -> void:
	_session = session
	var column: VBoxContainer = Widgets.column(self)
	_text = Widgets.paragraph(column, "", Style.TEXT)
	_text.horizontal_alignment = HORIZONTAL_ALIGNMENT_CENTER
	var row: HBoxContainer = Widgets.row(column)
	row.alignment = BoxContainer.ALIGNMENT_CENTER
	_accept = Widgets.button(row, "Accept", _answer.bind(true))
	Widgets.button(row, "Decline", _answer.bind(false))
	session.client.event_emitted.connect(_hear)
	_show_first()


func _process(delta: float) -> void:
	if visible:
		_shown_s += delta
		_accept.disabled = _shown_s < READING_S
		if _shown_s > PATIENCE_S:
			_show_next()


func _hear(_entity: Vector4i, _tick: int, event: Quest.Event) -> void:
	if event is Quest.EventOffered:
		var deal: Quest.Deal = (event as Quest.EventOffered).value
		var seller: Quest.Look = _session.client.public_of(ZoneweaveId.of_player(deal.seller))
		var who: String = Words.hero(seller.name) if seller else "Someone"
		var parts: Array[String] = [who, Words.items(deal.goods), Words.items(deal.price)]
		_add("%s offers a trade.\nYou get: %s\nYou give: %s" % parts, Quest.OrderAccept.new(deal))
	elif event is Quest.EventInvited:
		var invited: Quest.EventInvited = event
		var what: String = (
			"the guild " + invited.title if invited.group.kind == "guild" else "a party"
		)
		var question: String = "%s invites you to %s." % [Words.hero(invited.by), what]
		_add(question, Quest.OrderJoin.new(invited.group))


func _add(question: String, order: Quest.Order) -> void:
	var is_new: bool = question not in _questions and question not in _declined
	if is_new and _questions.size() < MOST_WAITING:
		_questions.append(question)
		_orders.append(order)
		if not visible:
			_show_first()


func _answer(is_accepted: bool) -> void:
	if is_accepted:
		_session.order(_orders[0])
	else:
		_declined[_questions[0]] = true
		create_tween().tween_callback(_forget.bind(_questions[0])).set_delay(QUIET_S)
	_show_next()


func _show_next() -> void:
	_orders.pop_front()
	_questions.pop_front()
	_show_first()


func _forget(question: String) -> void:
	_declined.erase(question)


func _show_first() -> void:
	visible = not _questions.is_empty()
	_text.text = _questions[0] if visible else ""
	_shown_s = 0
	_accept.disabled = true
