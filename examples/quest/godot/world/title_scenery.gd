class_name TitleScenery
## What is behind the login form, before there is a map to show.

const TOWN: Vector3 = Vector3(500, 0, -500)


static func obstacles_in(area: Zoneweave.Rect) -> Array[Quest.Obstacle]:
	var all: Array[Quest.Obstacle] = [
		_at(Quest.Form.COTTAGE, Vector2(-12, 12)),
		_at(Quest.Form.COTTAGE, Vector2(17, 9)),
		_at(Quest.Form.WINDMILL, Vector2(13, 20)),
		_at(Quest.Form.FOUNTAIN, Vector2(-7, 2)),
		_at(Quest.Form.STALL, Vector2(7.5, 3)),
		_at(Quest.Form.LAMP, Vector2(-7, 9)),
	]
	for index: int in 120:
		var spot: Vector2 = Vector2.from_angle(index * 2.4) * (26 + index * 0.35)
		if absf(spot.x) > 4:
			all.append(_at(Quest.Form.PINE if index % 3 == 0 else Quest.Form.OAK, spot))
	var rect: Rect2i = Rect2i(area.min.x, area.min.y, 0, 0).expand(Vector2i(area.max.x, area.max.y))
	return all.filter(
		func(it: Quest.Obstacle) -> bool: return rect.has_point(Vector2i(it.pos.x, it.pos.y))
	)


static func _at(form: Quest.Form, east_north: Vector2) -> Quest.Obstacle:
	var spot: Vector3 = TOWN + Vector3(east_north.x, 0, -east_north.y)
	return Quest.Obstacle.new(form, ZoneweaveSpace.from_3d(spot), 0)
