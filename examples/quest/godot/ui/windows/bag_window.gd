class_name BagWindow
extends GameWindow
## What the hero carries.

var _items: Picker


func _init(session: Session) -> void:
	super(session, "Bag", "bag")
	_items = Picker.new(_body, Vector2(260, 220), ItemList.SELECT_TOGGLE)
	Widgets.button(_body, "Put in the chest", _stash)


func _refresh() -> void:
	_items.show_items(_session.bag.items)


func _stash() -> void:
	if not _items.is_anything_selected():
		_session.refused.emit("Pick an item first.")
	for item: Quest.Item in _items.picked_items():
		_session.order(Quest.OrderStash.new(item))
	_items.deselect_all()
