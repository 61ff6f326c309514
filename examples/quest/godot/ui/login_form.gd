class_name LoginForm
extends PanelContainer
## Asks for a hero's name, and for the address of the `dev` command.

signal submitted(hero: String, url: String)

var _hero: LineEdit
var _url: LineEdit
var _enter: Button
var _status: Label


func _init() -> void:
	var column: VBoxContainer = Widgets.column(self)
	column.add_theme_constant_override("separation", 10)
	Widgets.picture(column, "guild", 56)
	var title: Label = Widgets.heading(column, "Quest")
	title.add_theme_font_size_override("font_size", 52)
	title.horizontal_alignment = HORIZONTAL_ALIGNMENT_CENTER
	_hero = Widgets.field(column, "Your hero's name", 24)
	_hero.text_submitted.connect(_submit.unbind(1))
	_url = Widgets.field(column, "The server's address", 200)
	_url.text = "http://127.0.0.1:8080"
	_enter = Widgets.button(column, "Enter the world", _submit)
	_status = Widgets.paragraph(column, "A name brings back its hero.")
	_status.horizontal_alignment = HORIZONTAL_ALIGNMENT_CENTER


func _ready() -> void:
	_hero.grab_focus()


func show_progress(text: String) -> void:
	_enter.disabled = true
	_status.text = text
	_status.add_theme_color_override("font_color", Style.FAINT)


func show_failure(text: String) -> void:
	show()
	_enter.disabled = false
	_status.text = text
	_status.add_theme_color_override("font_color", Style.BAD)


func _submit() -> void:
	if _enter.disabled:
		return
	if _hero.text.strip_edges().is_empty():
		show_failure("Your hero needs a name.")
	else:
		submitted.emit(_hero.text.strip_edges(), _url.text.strip_edges())
