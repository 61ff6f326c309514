class_name Minimap
extends Control
## Who is near, where the borders are, and the way to town. North is up.

const RADIUS: float = 62
const PIXELS_A_METRE: float = 1.3
const COLORS: Dictionary[Quest.Kind, Color] = {
	Quest.Kind.HERO: Color("a8d8ff"),
	Quest.Kind.MONSTER: Color("ff6048"),
	Quest.Kind.CHEST: Style.GOLD,
}

var _client: QuestClient
var _crowd: Crowd
var _town: Zoneweave.Rect
var _town_icon: Texture2D = Style.icon("market")


func _init(client: QuestClient, crowd: Crowd) -> void:
	_client = client
	_crowd = crowd
	custom_minimum_size = Vector2.ONE * RADIUS * 2
	mouse_filter = MOUSE_FILTER_IGNORE
	client.world_changed.connect(func() -> void: _town = client.lookup_town())


func _process(_delta: float) -> void:
	queue_redraw()


func _draw() -> void:
	var me: Figure = _crowd.me()
	if not me or not _client.world():
		return
	draw_set_transform(size / 2)
	draw_circle(Vector2.ZERO, RADIUS, Color("26382b", 0.92))
	_draw_borders(me.position)
	if _town:
		var town: Vector2 = _on_map(ZoneweaveSpace.to_3d((_town.min + _town.max) / 2))
		var corner: Vector2 = town.limit_length(RADIUS - 12) - Vector2(9, 9)
		draw_texture_rect(_town_icon, Rect2(corner, Vector2(18, 18)), false)
	for figure: Figure in _crowd.figures.values():
		var at: Vector2 = _on_map(figure.position)
		if figure != me and figure.look.health > 0 and at.length() < RADIUS - 4:
			draw_circle(at, 2.5, COLORS[figure.look.kind], true, -1, true)
	draw_circle(Vector2.ZERO, RADIUS, Style.EDGE, false, 3, true)
	_draw_caption()
	draw_set_transform(size / 2, -me.rotation.y)
	draw_colored_polygon(
		[Vector2(0, -7), Vector2(5, 5), Vector2(0, 2), Vector2(-5, 5)], Color.WHITE
	)


func _draw_borders(here: Vector3) -> void:
	var crossing: Vector2 = _on_map(here.snappedf(_client.world().zone_size_mm / 1000.0))
	for across: Vector2 in [Vector2.RIGHT, Vector2.DOWN]:
		var middle: Vector2 = crossing * across
		if middle.length() < RADIUS:
			var half: Vector2 = (
				across.orthogonal() * sqrt(RADIUS * RADIUS - middle.length_squared())
			)
			draw_dashed_line(middle - half, middle + half, Color("8ce0ff", 0.7), 1, 4)


func _draw_caption() -> void:
	var stats: Zoneweave.Stats = _client.stats()
	var caption: String = "%d ms" % roundi(stats.round_trip_us / 1000.0)
	if stats.zone != null and _town:
		# A zone's id has its column in the low 12 bits, and its row above them.
		caption = "Zone %d,%d · %s" % [stats.zone & 0xfff, stats.zone >> 12, caption]
	var plate: Rect2 = Rect2(-RADIUS, RADIUS - 8, RADIUS * 2, 22)
	draw_style_box(get_theme_stylebox("normal", "LineEdit"), plate)
	var at: Vector2 = plate.position + Vector2(0, 16)
	var font: Font = get_theme_default_font()
	draw_string(font, at, caption, HORIZONTAL_ALIGNMENT_CENTER, plate.size.x, 12, Style.TEXT)


func _on_map(spot: Vector3) -> Vector2:
	var offset: Vector3 = spot - _crowd.me().position
	return Vector2(offset.x, offset.z) * PIXELS_A_METRE
