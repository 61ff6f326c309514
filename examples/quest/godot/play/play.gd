class_name Play
extends Node3D
## One login, from connecting to disconnecting. All that belongs to a hero is freed with it.

var client: QuestClient = QuestClient.new()
var session: Session = Session.new(client)
var crowd: Crowd = Crowd.new(client)

var _camera: FollowCamera
var _hud: Hud
var _hero: String


func _init(camera: FollowCamera, theme: Theme) -> void:
	_camera = camera
	var controls: Controls = Controls.new(client, camera)
	_hud = Hud.new(session, crowd, controls)
	_hud.theme = theme
	_hud.hide()
	_hud.process_mode = PROCESS_MODE_DISABLED
	for part: Node in [client, session, crowd, controls, _hud]:
		add_child(part)
	client.joined.connect(_begin, CONNECT_ONE_SHOT)
	client.polled.connect(_follow_hero)
	client.errored.connect(session.refused.emit)


## `dev` logs in whoever asks, so the name stands in for an account.
func log_in(hero: String, url: String) -> bool:
	_hero = hero
	var player: int = hero.to_lower().sha256_text().left(12).hex_to_int()
	return await ZoneweaveDev.log_in(client, player, hero, "", url)


func _begin() -> void:
	_hud.show()
	_hud.process_mode = PROCESS_MODE_INHERIT
	session.noted.emit("WASD runs, Space jumps, right-drag turns the view.")
	if client.lookup_lake():
		session.noted.emit("The south road leads to the ferry, and to a dragon.")
	if not client.private_state().claims.name:
		session.order(Quest.OrderRename.new(_hero))


func _follow_hero() -> void:
	if client.has_me():
		_camera.target = client.position_of(client.my_id())
