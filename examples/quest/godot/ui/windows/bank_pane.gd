class_name BankPane
extends VBoxContainer
## The guild's bank beside the hero's bag. Any member deposits, and an officer withdraws.

var _session: Session
var _balance: Label
var _stored: Picker
var _carried: Picker
var _coins: SpinBox
var _withdraw: Button


func _init(session: Session) -> void:
	_session = session
	var lists: HBoxContainer = Widgets.row(self)
	lists.size_flags_vertical = SIZE_EXPAND_FILL
	var column: VBoxContainer = Widgets.column(lists)
	_balance = Widgets.label(column, "", Style.GOLD)
	_stored = Picker.new(column, Vector2(140, 120), ItemList.SELECT_TOGGLE)
	column = Widgets.column(lists)
	Widgets.label(column, "Your bag", Style.FAINT)
	_carried = Picker.new(column, Vector2(140, 120), ItemList.SELECT_TOGGLE)
	var row: HBoxContainer = Widgets.row(self)
	_coins = Widgets.coins(row, 0)
	Widgets.button(row, "Deposit", _move.bind(_carried, Quest.OrderDeposit.new))
	_withdraw = Widgets.button(row, "Withdraw", _move.bind(_stored, Quest.OrderWithdraw.new))


func show_bank(bank: Quest.Goods) -> void:
	_balance.text = "Bank: " + Words.coins(bank.coins)
	_stored.show_items(bank.items)
	_carried.show_items(_session.bag.items)
	_withdraw.disabled = not _session.has_rank(Quest.Group.GUILD, Quest.Rank.OFFICER)


func _move(from: Picker, make_order: Callable) -> void:
	var goods: Quest.Goods = Quest.Goods.new(int(_coins.value), from.picked_items())
	if goods.coins == 0 and goods.items.is_empty():
		_session.refused.emit("Pick items, or enter some coins.")
		return
	_coins.get_line_edit().release_focus()
	_coins.value = 0
	from.deselect_all()
	_session.order(make_order.call(goods))
