class_name Widgets
## Each function makes a control and adds it to a parent.
##
## Only text fields take the focus, so that the keys go on moving the hero.


static func row(parent: Node) -> HBoxContainer:
	var made: HBoxContainer = HBoxContainer.new()
	parent.add_child(made)
	return made


static func column(parent: Node) -> VBoxContainer:
	var made: VBoxContainer = VBoxContainer.new()
	made.size_flags_horizontal = Control.SIZE_EXPAND_FILL
	parent.add_child(made)
	return made


static func label(parent: Node, text: String = "", color: Color = Style.TEXT) -> Label:
	var made: Label = Label.new()
	made.text = text
	made.add_theme_color_override("font_color", color)
	parent.add_child(made)
	return made


static func heading(parent: Node, text: String = "") -> Label:
	var made: Label = label(parent, text, Style.GOLD)
	made.theme_type_variation = "Heading"
	made.size_flags_horizontal = Control.SIZE_EXPAND_FILL
	return made


static func paragraph(parent: Node, text: String = "", color: Color = Style.FAINT) -> Label:
	var made: Label = label(parent, text, color)
	made.autowrap_mode = TextServer.AUTOWRAP_WORD_SMART
	made.custom_minimum_size.x = 280
	return made


static func button(parent: Node, text: String, pressed: Callable) -> Button:
	var made: Button = Button.new()
	made.text = text
	made.focus_mode = Control.FOCUS_NONE
	made.pressed.connect(pressed)
	parent.add_child(made)
	return made


static func field(parent: Node, hint: String, longest: int) -> LineEdit:
	var made: LineEdit = LineEdit.new()
	made.placeholder_text = hint
	made.max_length = longest
	made.size_flags_horizontal = Control.SIZE_EXPAND_FILL
	made.text_submitted.connect(made.release_focus.unbind(1))
	parent.add_child(made)
	return made


static func coins(parent: Node, value: int) -> SpinBox:
	picture(parent, "coin", 20)
	var made: SpinBox = SpinBox.new()
	made.max_value = 1_000_000
	made.value = value
	made.update_on_text_changed = true
	parent.add_child(made)
	return made


static func picture(parent: Node, icon: String, side: float) -> TextureRect:
	var made: TextureRect = TextureRect.new()
	made.texture = Style.icon(icon)
	made.expand_mode = TextureRect.EXPAND_IGNORE_SIZE
	made.stretch_mode = TextureRect.STRETCH_KEEP_ASPECT_CENTERED
	made.custom_minimum_size = Vector2.ONE * side
	parent.add_child(made)
	return made


static func health_bar(parent: Node, size: Vector2) -> ProgressBar:
	var made: ProgressBar = ProgressBar.new()
	made.show_percentage = false
	made.custom_minimum_size = size
	parent.add_child(made)
	return made


## Pins a control to a point of its parent, such as (1, 0) for the top right, and grows it inwards.
static func pin(parent: Control, control: Control, point: Vector2, offset: Vector2) -> void:
	var growth: Array[Control.GrowDirection] = [
		Control.GROW_DIRECTION_END, Control.GROW_DIRECTION_BOTH, Control.GROW_DIRECTION_BEGIN
	]
	control.grow_horizontal = growth[roundi(point.x * 2)]
	control.grow_vertical = growth[roundi(point.y * 2)]
	for side: Side in [SIDE_RIGHT, SIDE_BOTTOM, SIDE_LEFT, SIDE_TOP]:
		control.set_anchor_and_offset(side, point[side % 2], offset[side % 2])
	parent.add_child(control)
