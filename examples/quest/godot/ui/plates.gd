class_name Plates
extends Control
## What floats over the figures: names, health, speech and damage.

const FURTHEST_M: float = 45
const SPEECH_S: float = 5
const DAMAGE_S: float = 0.9
const PLATE: Vector2 = Vector2(80, 26)
const BAR: Vector2 = Vector2(58, 6)

var _session: Session
var _crowd: Crowd
var _speech: Dictionary[Vector4i, Note] = {}
var _damage: Array[Note] = []
var _bubble: StyleBoxFlat = Style.box(Color("fff8e8", 0.95), Style.EDGE, 0)


class Note:
	var text: String
	var color: Color
	var at: Vector3
	var age_s: float = 0


func _init(session: Session, crowd: Crowd) -> void:
	_session = session
	_crowd = crowd
	mouse_filter = MOUSE_FILTER_IGNORE
	crowd.wounded.connect(_add_damage)
	session.client.event_emitted.connect(_add_speech)


func _process(delta: float) -> void:
	for note: Note in _damage + _speech.values():
		note.age_s += delta
	_damage = _damage.filter(func(note: Note) -> bool: return note.age_s < DAMAGE_S)
	for id: Vector4i in _speech.keys():
		if _speech[id].age_s > SPEECH_S:
			_speech.erase(id)
	queue_redraw()


func _draw() -> void:
	var camera: Camera3D = get_viewport().get_camera_3d()
	var guild: Dictionary[int, Quest.Member] = _session.members_of(Quest.Group.GUILD)
	var taken: Array[Rect2] = []
	for figure: Figure in _crowd.figures.values():
		var top: Vector3 = figure.position + Vector3.UP * figure.model.height
		var is_near: bool = top.distance_to(camera.position) < FURTHEST_M
		if is_near and camera.is_position_in_frustum(top) and figure.look.health > 0:
			_draw_plate(figure, _make_room(camera.unproject_position(top), taken), guild)
	for note: Note in _damage:
		var age: float = note.age_s / DAMAGE_S
		if not camera.is_position_behind(note.at):
			var at: Vector2 = camera.unproject_position(note.at) + Vector2(56, -age * 50)
			_draw_text(note.text, at, 26, Color(note.color, 1 - pow(age, 3)))


## Raises a plate above those that it would cover, but not without end in a crowd.
func _make_room(at: Vector2, taken: Array[Rect2]) -> Vector2:
	var plate: Rect2 = Rect2(at, PLATE)
	for attempt: int in 2:
		for other: Rect2 in taken:
			if plate.intersects(other):
				plate.position.y = other.position.y - PLATE.y - 1
				break
	taken.append(plate)
	return plate.position


func _draw_plate(figure: Figure, at: Vector2, guild: Dictionary[int, Quest.Member]) -> void:
	var look: Quest.Look = figure.look
	if look.kind in [Quest.Kind.CHEST, Quest.Kind.GATE, Quest.Kind.FERRY]:
		_draw_text(_sign_of(figure), at, 13, Style.GOLD)
		return
	var is_hero: bool = look.kind == Quest.Kind.HERO
	var bar: Rect2 = Rect2(at - BAR / 2, BAR)
	draw_rect(bar.grow(1.5), Color(Style.INK, 0.85))
	bar.size.x *= look.health / 100.0
	draw_rect(bar, Style.GOOD if is_hero else Color("e8503f"))
	var color: Color = Color.WHITE if is_hero else Color("ffb4a0")
	if is_hero and ZoneweaveId.player_of(figure.id) in guild:
		color = Color("b4f5a0")
	var title: String = Words.hero(look.name) if is_hero else look.name.capitalize()
	_draw_text(title, at + Vector2(0, -9), 14, color)
	if figure.id in _speech:
		_draw_speech(_speech[figure.id].text, at + Vector2(0, -34))


func _sign_of(thing: Figure) -> String:
	var is_at_hand: bool = _crowd.me() and _crowd.nearest(_crowd.me(), thing.look.kind) == thing
	if thing.look.kind == Quest.Kind.FERRY:
		return "All aboard!" if thing.model.is_open else ""
	if thing.look.kind == Quest.Kind.GATE and is_at_hand:
		return "Q: shut" if thing.model.is_open else "Q: open"
	return "E: loot" if is_at_hand else thing.look.name.capitalize()


func _draw_speech(text: String, foot: Vector2) -> void:
	var lines: TextParagraph = TextParagraph.new()
	lines.width = 220
	lines.break_flags |= TextServer.BREAK_ADAPTIVE
	lines.add_string(text, get_theme_default_font(), 13)
	var corner: Vector2 = foot - lines.get_size() * Vector2(0.5, 1) - Vector2(0, 4)
	draw_style_box(_bubble, Rect2(corner, lines.get_size()).grow_individual(8, 4, 8, 4))
	var tail: PackedVector2Array = [
		foot + Vector2(-6, -1), foot + Vector2(6, -1), foot + Vector2(0, 7)
	]
	draw_colored_polygon(tail, _bubble.bg_color)
	lines.draw(get_canvas_item(), corner, Style.INK)


func _draw_text(text: String, middle: Vector2, points: int, color: Color) -> void:
	var font: Font = get_theme_default_font()
	var left: HorizontalAlignment = HORIZONTAL_ALIGNMENT_LEFT
	var at: Vector2 = middle - Vector2(font.get_string_size(text, left, -1, points).x / 2, 0)
	draw_string_outline(font, at, text, left, -1, points, 5, Color(Style.INK, color.a * 0.9))
	draw_string(font, at, text, left, -1, points, color)


func _add_damage(figure: Figure, damage: int) -> void:
	var note: Note = Note.new()
	note.text = "-%d" % damage
	note.color = Color("ff5a48") if figure.look.kind == Quest.Kind.HERO else Color("ffe066")
	note.at = figure.position + Vector3.UP * figure.model.height
	_damage.append(note)


func _add_speech(entity: Vector4i, _tick: int, event: Quest.Event) -> void:
	var said: Quest.EventSaid = event as Quest.EventSaid
	if said and said.channel is Quest.ChannelNearby:
		_speech[entity] = Note.new()
		_speech[entity].text = said.text
