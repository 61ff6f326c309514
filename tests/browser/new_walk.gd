extends SceneTree
## Runs a new game's main scene, presses its keys, and prints where the player is.

var _client: ZoneweaveClient


func _initialize() -> void:
	var path: String = ProjectSettings.get_setting("application/run/main_scene")
	var main: Node = (load(path) as PackedScene).instantiate()
	root.add_child(main)
	await process_frame
	_client = main.find_children("*", "ZoneweaveClient", true, false)[0]
	await _client.joined
	_press(KEY_SPACE)
	_press(KEY_RIGHT)
	while true:
		await create_timer(0.25).timeout
		var purse: Object = _client.call(&"private_state")
		var east: float = _client.position_of(_client.my_id()).x + _client.origin_mm.x / 1000.0
		print("%d coins, at %d m east" % [purse.get(&"coins"), east])


func _press(key: Key) -> void:
	var event: InputEventKey = InputEventKey.new()
	event.keycode = key
	event.physical_keycode = key
	event.pressed = true
	Input.parse_input_event(event)
