class_name Picker
extends ItemList
## A list from which the player picks values. A row stays picked for as long as it has the same key.

var _keys: Array[String] = []
var _values: Array = []


func _init(parent: Node, least_size: Vector2, mode: SelectMode = SELECT_SINGLE) -> void:
	custom_minimum_size = least_size
	select_mode = mode
	focus_mode = FOCUS_NONE
	fixed_icon_size = Vector2i(24, 24)
	size_flags_vertical = SIZE_EXPAND_FILL
	parent.add_child(self)


## `describe` takes a value, and gives its key, its text and the name of its icon.
func show_values(values: Array, describe: Callable) -> void:
	var rows: Array = values.map(describe)
	var keys: Array[String] = []
	for row: Array in rows:
		keys.append(str(row[0]))
	if keys != _keys:
		var picked_keys: Array[String] = []
		for index: int in get_selected_items():
			picked_keys.append(_keys[index])
		deselect_all()
		item_count = keys.size()
		for index: int in keys.size():
			if keys[index] in picked_keys:
				picked_keys.erase(keys[index])
				select(index, false)
	_keys = keys
	_values = values
	for index: int in rows.size():
		set_item_text(index, rows[index][1])
		set_item_icon(index, Style.icon(rows[index][2]))


func show_items(items: Array[Quest.Item]) -> void:
	show_values(
		items,
		func(item: Quest.Item) -> Array: return [Words.item(item), Words.item(item), item.name]
	)


## The first value that is picked, or null.
func picked() -> Variant:
	return _values[get_selected_items()[0]] if is_anything_selected() else null


func picked_items() -> Array[Quest.Item]:
	var items: Array[Quest.Item] = []
	for index: int in get_selected_items():
		items.append(_values[index])
	return items
