extends SubViewport
## A whole client on a screen of its own, worked by keys and clicks as a player would.

const PATIENCE_MS: int = 30_000

var main: Main = preload("res://main.tscn").instantiate()


func _init() -> void:
	size = Vector2i(1280, 720)
	own_world_3d = true
	gui_embed_subwindows = true
	add_child(main)


func _ready() -> void:
	notify_mouse_entered()


## Ends the test, and never returns, if the condition does not come to hold.
func until(what: String, holds: Callable) -> void:
	var deadline_ms: int = Time.get_ticks_msec() + PATIENCE_MS
	while not holds.call():
		if Time.get_ticks_msec() > deadline_ms:
			printerr("%s waited in vain for: %s. The screen shows:\n%s" % [name, what, screen()])
			get_tree().quit(1)
		await get_tree().process_frame


func sees(text: String) -> void:
	await until(text, func() -> bool: return text in screen())


## All the text that is visible.
func screen() -> String:
	var lines: Array[String] = []
	for label: Label in _visible("Label"):
		lines.append(label.text)
	for chat: RichTextLabel in _visible("RichTextLabel"):
		lines.append(chat.get_parsed_text())
	for list: ItemList in _visible("ItemList"):
		for index: int in list.item_count:
			lines.append(list.get_item_text(index))
	return "\n".join(lines)


func hold(key: Key, is_down: bool, letter: int = 0) -> void:
	var event: InputEventKey = InputEventKey.new()
	event.keycode = key
	event.physical_keycode = key
	event.unicode = letter
	event.pressed = is_down
	push_input(event)


func tap(key: Key, letter: int = 0) -> void:
	hold(key, true, letter)
	hold(key, false, letter)


## Types into whichever field has the focus, and presses Enter.
func type(text: String) -> void:
	for index: int in text.length():
		tap(text.to_upper().unicode_at(index) as Key, text.unicode_at(index))
	tap(KEY_ENTER)


func fill(hint: String, text: String) -> void:
	var field: LineEdit = await _find(
		"LineEdit", hint, func(it: LineEdit) -> bool: return it.placeholder_text == hint
	)
	_click_at(field.get_global_rect().get_center())
	field.select_all()
	type(text)


func click(text: String) -> void:
	var button: Button = await _find(
		"Button", text, func(it: Button) -> bool: return it.text == text and not it.disabled
	)
	_click_at(button.get_global_rect().get_center())


## Clicks a row of the open window's list with that number, from 0.
func pick(number: int, text: String) -> void:
	await until(text, func() -> bool: return _row(number, text) >= 0)
	await _settle()
	var list: ItemList = _visible("ItemList")[number]
	_click_at(list.global_position + list.get_item_rect(_row(number, text)).get_center())


## Runs to a spot that is given in metres east and north of the town's middle.
func walk_to(east: float, north: float) -> void:
	var town: Zoneweave.Rect = main.play.client.lookup_town()
	var goal: Vector3 = ZoneweaveSpace.to_3d((town.min + town.max) / 2) + Vector3(east, 0, -north)
	await until("a walk to %s" % goal, _steer.bind(goal))


## The figure of a kind that there is one of, or null if it is not in view.
func the(kind: Quest.Kind) -> Figure:
	return main.play.crowd.around(main.play.crowd.me(), kind, INF).pop_front()


func carries(item: String) -> bool:
	return item in main.play.session.bag.items.map(Words.item)


func _steer(goal: Vector3) -> bool:
	var way: Vector3 = goal - main.play.crowd.me().position
	hold(KEY_D, way.x > 0.7)
	hold(KEY_A, way.x < -0.7)
	hold(KEY_S, way.z > 0.7)
	hold(KEY_W, way.z < -0.7)
	return maxf(absf(way.x), absf(way.z)) <= 0.7


func _row(number: int, text: String) -> int:
	var lists: Array[Node] = _visible("ItemList")
	for index: int in lists[number].item_count if number < lists.size() else 0:
		if lists[number].get_item_text(index).begins_with(text):
			return index
	return -1


func _find(kind: String, what: String, fits: Callable) -> Control:
	await until(what, func() -> bool: return _visible(kind).any(fits))
	await _settle()
	return _visible(kind).filter(fits)[0]


## Containers lay out what has changed at the end of a frame.
func _settle() -> void:
	await get_tree().process_frame
	await get_tree().process_frame


func _visible(kind: String) -> Array[Node]:
	var all: Array[Node] = find_children("*", kind, true, false)
	return all.filter(func(it: Control) -> bool: return it.is_visible_in_tree())


func _click_at(at: Vector2) -> void:
	var motion: InputEventMouseMotion = InputEventMouseMotion.new()
	motion.position = at
	push_input(motion)
	for is_down: bool in [true, false]:
		var event: InputEventMouseButton = InputEventMouseButton.new()
		event.button_index = MOUSE_BUTTON_LEFT
		event.position = at
		event.pressed = is_down
		push_input(event)
