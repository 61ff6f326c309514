class_name Controls
extends Node
## Turns the keys into the hero's input. It sees only the presses that no text field has taken.

## On the screen, with y downwards.
const DIRECTIONS: Dictionary[Key, Vector2] = {
	KEY_W: Vector2.UP,
	KEY_A: Vector2.LEFT,
	KEY_S: Vector2.DOWN,
	KEY_D: Vector2.RIGHT,
	KEY_UP: Vector2.UP,
	KEY_LEFT: Vector2.LEFT,
	KEY_DOWN: Vector2.DOWN,
	KEY_RIGHT: Vector2.RIGHT,
}

var _client: QuestClient
var _camera: FollowCamera
var _held: Dictionary[Key, bool] = {}


func _init(client: QuestClient, camera: FollowCamera) -> void:
	_client = client
	_camera = camera


func _process(_delta: float) -> void:
	if not _client.has_me():
		return
	var way: Vector2 = Vector2.ZERO
	for key: Key in _held:
		way += DIRECTIONS.get(key, Vector2.ZERO)
	# The rules know eight directions, so this is the nearest to what the camera makes of the keys.
	if way != Vector2.ZERO:
		way = Vector2.from_angle(snappedf(way.angle() - _camera.yaw, PI / 4)).round()
	_client.set_input(Quest.Keys.new(int(way.x), -int(way.y), KEY_SPACE in _held, KEY_F in _held))


func strike() -> void:
	_client.press(Quest.Keys.new(0, 0, false, true))


func _input(event: InputEvent) -> void:
	if event is InputEventKey and event.is_released():
		_held.erase((event as InputEventKey).physical_keycode)


func _unhandled_input(event: InputEvent) -> void:
	if not event.is_pressed() or event.is_echo() or not _client.has_me():
		return
	if event is InputEventKey:
		var key: Key = (event as InputEventKey).physical_keycode
		_held[key] = true
		# A tap may be over before the next tick.
		if key in [KEY_SPACE, KEY_F]:
			_client.press(Quest.Keys.new(0, 0, key == KEY_SPACE, key == KEY_F))
	elif event is InputEventMouseButton:
		get_viewport().gui_release_focus()
		if (event as InputEventMouseButton).button_index == MOUSE_BUTTON_LEFT:
			strike()


func _notification(what: int) -> void:
	if what == NOTIFICATION_APPLICATION_FOCUS_OUT:
		_held.clear()
