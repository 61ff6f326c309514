class_name MarketWindow
extends GameWindow
## The auction house: the oldest lots of each market, bids, and sales.

const AUCTION_S: int = 600

var _lots: Picker
var _bid: SpinBox
var _carried: Picker
var _least_bid: SpinBox
var _buyout: SpinBox
var _is_searching: bool = false


func _init(session: Session) -> void:
	super(session, "Market", "market")
	var halves: HBoxContainer = Widgets.row(_body)
	halves.add_theme_constant_override("separation", 14)
	var column: VBoxContainer = Widgets.column(halves)
	Widgets.label(column, "For sale", Style.FAINT)
	_lots = Picker.new(column, Vector2(320, 220))
	_lots.item_selected.connect(func(_index: int) -> void: _bid.value = _price(_lots.picked()))
	var row: HBoxContainer = Widgets.row(column)
	_bid = Widgets.coins(row, 1)
	Widgets.button(row, "Bid", _place_bid)
	Widgets.button(row, "Refresh", _search)

	column = Widgets.column(halves)
	Widgets.label(column, "Your bag", Style.FAINT)
	_carried = Picker.new(column, Vector2(200, 100))
	_least_bid = _term(column, "Least bid", 5)
	_buyout = _term(column, "Buy at once", 20)
	Widgets.button(column, "Sell for 10 minutes", _sell)
	visibility_changed.connect(_search)


func _refresh() -> void:
	_carried.show_items(_session.bag.items)


func _term(column: VBoxContainer, title: String, coins: int) -> SpinBox:
	var row: HBoxContainer = Widgets.row(column)
	Widgets.label(row, title).size_flags_horizontal = SIZE_EXPAND_FILL
	return Widgets.coins(row, coins)


func _search() -> void:
	var markets: Variant = _session.client.lookup_markets() if visible else null
	if _is_searching or markets == null:
		return
	_is_searching = true
	var lots: Array[Quest.Lot] = []
	for market: Zoneweave.Name in markets:
		var search: Quest.Order = Quest.OrderSearch.new(Quest.Search.new())
		var outcome: Quest.Outcome = await _session.client.query(market, search)
		# A market in which nothing was ever sold does not exist, and that query fails.
		if outcome.reply is Quest.ResultAnswerRefusalOk:
			var answer: Quest.AnswerLots = (outcome.reply as Quest.ResultAnswerRefusalOk).value
			lots.append_array(answer.value)
	_lots.show_values(lots, _describe)
	_is_searching = false


func _describe(lot: Quest.Lot) -> Array:
	var text: String = "%s  ·  %s" % [Words.item(lot.item), Words.coins(_price(lot))]
	if lot.terms.buyout != null:
		text += ", or %d at once" % lot.terms.buyout
	return [[lot.id.market, lot.id.number], text, lot.item.name]


func _price(lot: Quest.Lot) -> int:
	return lot.best.coins + 1 if lot.best else lot.terms.least_bid


func _place_bid() -> void:
	var lot: Quest.Lot = _lots.picked()
	if not lot:
		_session.refused.emit("Pick a lot first.")
		return
	await _session.order(Quest.OrderBid.new(lot.id, int(_bid.value)))
	_search()


func _sell() -> void:
	if not _carried.picked():
		_session.refused.emit("Pick an item first.")
		return
	var terms: Quest.Terms = Quest.Terms.new(int(_least_bid.value), int(_buyout.value), AUCTION_S)
	await _session.order(Quest.OrderSell.new(_carried.picked(), terms))
	_search()
