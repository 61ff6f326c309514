class_name GameWindow
extends PanelContainer
## A window with a title, which is refreshed as it opens and whenever the session changes.

var _session: Session
var _title: Label
var _body: VBoxContainer = Widgets.column(self)


func _init(session: Session, title: String, icon: String) -> void:
	_session = session
	var row: HBoxContainer = Widgets.row(_body)
	Widgets.picture(row, icon, 28)
	_title = Widgets.heading(row, title)
	Widgets.button(row, "×", hide)
	hide()
	session.changed.connect(_refresh_if_open)
	visibility_changed.connect(_refresh_if_open)


func _refresh() -> void:
	pass


func _refresh_if_open() -> void:
	if visible:
		_refresh()
