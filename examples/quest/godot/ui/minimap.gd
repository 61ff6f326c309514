class_name Minimap
extends Control
## Who is near, where the borders are, and the way to town and to the dragon. North is up.

const RADIUS: float = 62
const PIXELS_A_METRE: float = 1.3
const LAND: Color = Color("26382b")
const WATER: Color = Color("24506e")
const COLORS: Dictionary[Quest.Kind, Color] = {
	Quest.Kind.HERO: Color("a8d8ff"),
	Quest.Kind.MONSTER: Color("ff6048"),
	Quest.Kind.CHEST: Style.GOLD,
	Quest.Kind.GATE: Palette.STEEL,
	Quest.Kind.FERRY: Palette.PLASTER,
}

var _client: QuestClient
var _crowd: Crowd
var _town: Zoneweave.Rect
var _lake: Quest.Lake
var _town_icon: Texture2D = Style.icon("market")
var _dragon_icon: Texture2D = Style.icon("dragon")


func _init(client: QuestClient, crowd: Crowd) -> void:
	_client = client
	_crowd = crowd
	custom_minimum_size = Vector2.ONE * RADIUS * 2
	mouse_filter = MOUSE_FILTER_IGNORE
	client.world_changed.connect(_look_up_map)


func _process(_delta: float) -> void:
	queue_redraw()


func _draw() -> void:
	var me: Figure = _crowd.me()
	if not me or not _client.world():
		return
	draw_set_transform(size / 2)
	draw_circle(Vector2.ZERO, RADIUS, Color(LAND, 0.92))
	if _lake:
		_draw_disc(_lake.water, WATER)
		_draw_disc(_lake.island, LAND)
	_draw_borders(me.position)
	if _town:
		_draw_landmark(_town_icon, ZoneweaveSpace.to_3d((_town.min + _town.max) / 2))
	for figure: Figure in _crowd.figures.values():
		var at: Vector2 = _on_map(figure.position)
		if figure == me or figure.look.health == 0:
			continue
		if figure.look.kind == Quest.Kind.DRAGON:
			_draw_landmark(_dragon_icon, figure.position)
		elif at.length() < RADIUS - 4:
			draw_circle(at, 2.5, COLORS[figure.look.kind], true, -1, true)
	draw_circle(Vector2.ZERO, RADIUS, Style.EDGE, false, 3, true)
	_draw_caption()
	draw_set_transform(size / 2, -me.rotation.y)
	draw_colored_polygon(
		[Vector2(0, -7), Vector2(5, 5), Vector2(0, 2), Vector2(-5, 5)], Color.WHITE
	)


func _look_up_map() -> void:
	_town = _client.lookup_town()
	_lake = _client.lookup_lake()


## One that is off the map is shown at its rim.
func _draw_landmark(icon: Texture2D, spot: Vector3) -> void:
	var corner: Vector2 = _on_map(spot).limit_length(RADIUS - 12) - Vector2(9, 9)
	draw_texture_rect(icon, Rect2(corner, Vector2(18, 18)), false)


func _draw_disc(disc: Quest.Disc, color: Color) -> void:
	var middle: Vector2 = _on_map(ZoneweaveSpace.to_3d(disc.middle))
	var outline: PackedVector2Array = _circle(middle, disc.radius_mm / 1000.0 * PIXELS_A_METRE)
	for part: PackedVector2Array in Geometry2D.intersect_polygons(
		outline, _circle(Vector2.ZERO, RADIUS)
	):
		# A sliver at the rim has no triangles, and drawing it is an error.
		if not Geometry2D.triangulate_polygon(part).is_empty():
			draw_colored_polygon(part, color)


func _circle(middle: Vector2, radius: float) -> PackedVector2Array:
	var corners: PackedVector2Array = []
	for corner: int in 40:
		corners.append(middle + Vector2.from_angle(corner * TAU / 40) * radius)
	return corners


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
