class_name Style
## The theme of every control.

const TEXT: Color = Color("f3e9d6")
const FAINT: Color = Color("b3a795")
const GOLD: Color = Color("f0c86a")
const GOOD: Color = Color("7fd06e")
const BAD: Color = Color("ff8070")
const INK: Color = Color("17131c")
const PANEL: Color = Color("231e2b", 0.98)
const EDGE: Color = Color("94743f")


static func theme() -> Theme:
	var made: Theme = Theme.new()
	made.default_font_size = 14
	made.set_color("font_color", "Label", TEXT)
	made.set_color("default_color", "RichTextLabel", TEXT)
	var panel: StyleBoxFlat = box(PANEL, EDGE, 12)
	panel.set_border_width_all(2)
	panel.set_corner_radius_all(10)
	panel.shadow_size = 8
	panel.shadow_color = Color(0, 0, 0, 0.3)
	made.set_stylebox("panel", "PanelContainer", panel)
	made.set_stylebox("panel", "PopupMenu", box(PANEL, EDGE, 6))
	made.set_stylebox("panel", "TooltipPanel", box(INK, EDGE, 6))
	made.set_type_variation("Glass", "PanelContainer")
	made.set_stylebox("panel", "Glass", box(Color(INK, 0.72), Color(EDGE, 0.5), 8))
	for container: String in ["HBoxContainer", "VBoxContainer"]:
		made.set_constant("separation", container, 6)

	var serif: SystemFont = SystemFont.new()
	serif.font_names = ["Georgia", "DejaVu Serif", "serif"]
	serif.font_weight = 700
	made.set_type_variation("Heading", "Label")
	made.set_font("font", "Heading", serif)
	made.set_font_size("font_size", "Heading", 18)
	made.set_color("font_color", "Heading", GOLD)
	_style_buttons(made)
	_style_fields(made)
	return made


static func box(fill: Color, edge: Color, margin: float) -> StyleBoxFlat:
	var style: StyleBoxFlat = StyleBoxFlat.new()
	style.bg_color = fill
	style.border_color = edge
	style.set_border_width_all(1)
	style.set_corner_radius_all(5)
	style.set_content_margin_all(margin)
	return style


## The picture of an item or an action. An item that has none is shown as a bag.
static func icon(name: String) -> Texture2D:
	var path: String = "res://art/icons/%s.svg" % name
	var is_drawn: bool = name.is_valid_ascii_identifier() and ResourceLoader.exists(path)
	return load(path if is_drawn else "res://art/icons/bag.svg")


static func _style_buttons(made: Theme) -> void:
	var fills: Dictionary[String, Color] = {
		"normal": Color("4a3b38"),
		"hover": Color("68503f"),
		"pressed": Color("80602f"),
		"disabled": Color("2e2833"),
	}
	for state: String in fills:
		var style: StyleBoxFlat = box(
			fills[state], Color(EDGE, 0.3 if state == "disabled" else 1.0), 4
		)
		style.content_margin_left = 9
		style.content_margin_right = 9
		made.set_stylebox(state, "Button", style)
	made.set_color("font_color", "Button", TEXT)
	made.set_color("font_disabled_color", "Button", Color(FAINT, 0.55))


static func _style_fields(made: Theme) -> void:
	var well: StyleBoxFlat = box(Color(INK, 0.85), Color(EDGE, 0.4), 5)
	made.set_stylebox("normal", "LineEdit", well)
	made.set_stylebox("focus", "LineEdit", box(Color.TRANSPARENT, GOLD, 5))
	made.set_color("font_color", "LineEdit", TEXT)
	made.set_color("font_placeholder_color", "LineEdit", Color(FAINT, 0.8))
	made.set_stylebox("panel", "ItemList", well)
	for state: String in ["selected", "selected_focus", "hovered_selected"]:
		made.set_stylebox(state, "ItemList", box(Color(GOLD, 0.22), GOLD, 2))
	made.set_color("font_color", "ItemList", TEXT)
	made.set_color("guide_color", "ItemList", Color.TRANSPARENT)
	made.set_stylebox("background", "ProgressBar", box(INK, Color(EDGE, 0.6), 0))
	made.set_stylebox("fill", "ProgressBar", box(Color("57b04f"), Color("9be088"), 0))
