class_name Main
extends Node3D
## Quest's client. It shows the login form until there is a hero to play, and again afterwards.

## Null at the login form.
var play: Play
var camera: FollowCamera = FollowCamera.new()

var _theme: Theme = Style.theme()
var _landscape: Landscape = Landscape.new()
var _form: LoginForm = LoginForm.new()


func _ready() -> void:
	var screen: Control = Control.new()
	screen.theme = _theme
	screen.mouse_filter = Control.MOUSE_FILTER_IGNORE
	screen.set_anchors_preset(Control.PRESET_FULL_RECT)
	for part: Node in [Daylight.new(), camera, _landscape, screen]:
		add_child(part)
	Widgets.pin(screen, _form, Vector2(0.5, 0.5), Vector2.ZERO)
	_form.submitted.connect(_log_in)
	_show_title()


func _log_in(hero: String, url: String) -> void:
	_form.show_progress("Connecting…")
	play = Play.new(camera, _theme)
	add_child(play)
	play.client.world_changed.connect(_landscape.show_map.bind(play.client))
	play.client.joined.connect(_form.hide)
	play.client.queued.connect(
		func(place: int) -> void: _form.show_progress("You are number %d in the queue." % place)
	)
	play.client.disconnected.connect(
		func(why: Zoneweave.Disconnect) -> void: _end("You were disconnected: %s." % why.message)
	)
	if not await play.log_in(hero, url):
		_end("Could not log in: %s" % play.client.last_error)


func _end(why: String) -> void:
	play.queue_free()
	play = null
	_form.show_failure(why)
	_show_title()


func _show_title() -> void:
	camera.target = TitleScenery.TOWN
	camera.yaw = 0
	_landscape.show_scenery(TitleScenery.TOWN, TitleScenery.obstacles_in)
