class_name ActionBar
extends PanelContainer
## A button and a key for each action.

var _row: HBoxContainer = Widgets.row(self)
var _actions: Dictionary[Key, Callable] = {}


func _init() -> void:
	theme_type_variation = "Glass"


## With `is_held`, the key is only shown here, and Controls reads it.
func add(title: String, icon: String, key: Key, action: Callable, is_held: bool = false) -> void:
	var button: Button = Widgets.button(_row, title, action)
	button.icon = Style.icon(icon)
	button.icon_alignment = HORIZONTAL_ALIGNMENT_CENTER
	button.vertical_icon_alignment = VERTICAL_ALIGNMENT_TOP
	button.custom_minimum_size.x = 54
	button.add_theme_constant_override("icon_max_width", 32)
	button.add_theme_font_size_override("font_size", 11)
	var hint: Label = Widgets.label(button, OS.get_keycode_string(key), Style.GOLD)
	hint.add_theme_font_size_override("font_size", 11)
	hint.position = Vector2(4, 1)
	if not is_held:
		_actions[key] = action


func _unhandled_key_input(event: InputEvent) -> void:
	var key: Key = (event as InputEventKey).physical_keycode
	if event.is_pressed() and not event.is_echo() and key in _actions:
		_actions[key].call()
