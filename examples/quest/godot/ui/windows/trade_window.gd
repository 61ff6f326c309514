class_name TradeWindow
extends GameWindow
## Offers a swap to a hero nearby, who answers it in their Prompt.

const REACH_M: float = 10

var _crowd: Crowd
var _partners: Picker
var _goods: Picker
var _price: Picker


func _init(session: Session, crowd: Crowd) -> void:
	super(session, "Trade", "trade")
	_crowd = crowd
	var row: HBoxContainer = Widgets.row(_body)
	_partners = _list(row, "With", ItemList.SELECT_SINGLE)
	_goods = _list(row, "You give", ItemList.SELECT_TOGGLE)
	_price = _list(row, "You ask for", ItemList.SELECT_TOGGLE)
	# Another's bag is private, so the player chooses from all that the world holds.
	var wares: Array[Quest.Item] = [
		Quest.Item.new("sword"),
		Quest.Item.new("bread"),
		Quest.Item.new("fang", ["venom"]),
		Quest.Item.new("ring", ["frost", "luck"]),
		Quest.Item.new("crown"),
	]
	_price.show_items(wares)
	Widgets.button(_body, "Offer", _offer)
	var timer: Timer = Timer.new()
	timer.autostart = true
	timer.timeout.connect(_refresh_if_open)
	add_child(timer)


func _refresh() -> void:
	_goods.show_items(_session.bag.items)
	var near: Array[int] = []
	if _crowd.me():
		for hero: Figure in _crowd.around(_crowd.me(), Quest.Kind.HERO, REACH_M):
			near.append(ZoneweaveId.player_of(hero.id))
	near.sort()
	_partners.show_values(near, _describe)


func _describe(player: int) -> Array:
	return [player, Words.hero(_crowd.figures[ZoneweaveId.of_player(player)].look.name), "party"]


func _list(row: HBoxContainer, title: String, mode: ItemList.SelectMode) -> Picker:
	var column: VBoxContainer = Widgets.column(row)
	Widgets.label(column, title, Style.FAINT)
	return Picker.new(column, Vector2(190, 170), mode)


func _offer() -> void:
	if _partners.picked() == null:
		_session.refused.emit("Pick a hero who is near you.")
		return
	var deal: Quest.Deal = Quest.Deal.new(
		_session.player(), _partners.picked(), _goods.picked_items(), _price.picked_items()
	)
	if await _session.order(Quest.OrderOffer.new(deal)):
		_session.noted.emit(
			"You offer %s for %s." % [Words.items(deal.goods), Words.items(deal.price)]
		)
		_goods.deselect_all()
		_price.deselect_all()
