extends Node3D
## Logs in to the world that `dev` runs, and plays.

const CAMERA_OFFSET: Vector3 = Vector3(0, 14, 11)

var _client: {{Type}}Client = {{Type}}Client.new()

@onready var _spawner: ZoneweaveSpawner = $Spawner
@onready var _rocks: Node3D = $Rocks
@onready var _camera: Camera3D = $Camera
@onready var _status: Label = $Status


func _ready() -> void:
	add_child(_client)
	_spawner.client = _client
	_client.world_changed.connect(_place_rocks)
	_client.errored.connect(_on_errored)
	_client.disconnected.connect(_on_disconnected)
	var arguments: PackedStringArray = OS.get_cmdline_user_args()
	var url: String = "http://127.0.0.1:8080" if arguments.is_empty() else arguments[0]
	var player: int = 1 if arguments.size() < 2 else arguments[1].to_int()
	ZoneweaveDev.log_in(_client, player, "Player %d" % player, "", url)


func _process(_delta: float) -> void:
	if _client.phase() != ZoneweaveClient.Phase.PLAYING or not _client.has_me():
		return
	var east: int = _held(KEY_RIGHT, KEY_D) - _held(KEY_LEFT, KEY_A)
	var north: int = _held(KEY_UP, KEY_W) - _held(KEY_DOWN, KEY_S)
	_client.set_input({{Type}}.Keys.new(east, north))
	_camera.position = _client.position_of(_client.my_id()) + CAMERA_OFFSET
	_status.text = "Coins: %d" % _client.private_state().coins


func _unhandled_input(event: InputEvent) -> void:
	if event.is_action_pressed(&"ui_accept"):
		var outcome: {{Type}}.Outcome = await _client.command({{Type}}.Command.DIG)
		if outcome.ok:
			print("Found %d coins" % outcome.reply.coins)


func _held(key: Key, other: Key) -> int:
	return int(Input.is_physical_key_pressed(key) or Input.is_physical_key_pressed(other))


func _place_rocks() -> void:
	for old: Node in _rocks.get_children():
		old.queue_free()
	for rock: {{Type}}.Rock in _client.lookup_rocks():
		var sphere: CSGSphere3D = CSGSphere3D.new()
		sphere.radius = rock.radius_mm / 1000.0
		sphere.position = ZoneweaveSpace.to_3d(rock.at)
		_rocks.add_child(sphere)


func _on_errored(message: String) -> void:
	push_error(message)
	_status.text = message


func _on_disconnected(why: Zoneweave.Disconnect) -> void:
	_status.text = why.message
