class_name Lakeside
## What stands in and around the lake. All but the crag and the piers is where no hero can walk.

## The ground, the piers and the ferry's deck are all at 0.
const WATERLINE: float = -0.55
const REED: Color = Color("6f9a45")
const BASALT: Color = Color("6b6670")


## Its length is along Z, and its end over the water is at +Z.
static func pier(walk: Vector3) -> Mesh:
	var model: LowPoly = LowPoly.new()
	var half: Vector3 = Vector3(walk.x / 2 + 0.4, 0, walk.z / 2)
	var planks: int = roundi(walk.z / 0.42)
	for plank: int in planks:
		var middle: Vector3 = Vector3(model.between(-0.05, 0.05), -0.02, -half.z)
		middle.z += (plank + 0.5) * walk.z / planks
		var wood: Color = Palette.WOOD.lightened(model.between(0.02, 0.2))
		model.box(middle, Vector3(half.x * 2, 0.12, 0.38), wood)
	for side: float in [-half.x, half.x]:
		model.box(Vector3(side * 0.85, -0.18, 0), Vector3(0.2, 0.2, walk.z - 0.3), Palette.TIMBER)
		for post: int in ceili((walk.z - 1) / 2):
			var foot: Vector3 = Vector3(side, -2, half.z - 1 - post * 2)
			model.cone(foot, Vector2(0.17, 0.14), 2.7, Palette.TIMBER, 6)
			model.cone(foot + Vector3.UP * 2.4, Vector2(0.18, 0.18), 0.12, Palette.PLASTER, 6)
	var lamp: Vector3 = Vector3(-half.x, 0.6, half.z - 1)
	model.cone(lamp, Vector2(0.06, 0.05), 1.7, Palette.IRON, 6)
	Fixtures.lantern(model, lamp + Vector3.UP * 1.7)
	return model.mesh()


## The dragon's perch is 8 m up.
static func crag() -> Mesh:
	var model: LowPoly = LowPoly.new(3)
	model.cone(Vector3.ZERO, Vector2(2.3, 1.7), 8, BASALT, 7)
	model.ball(Vector3(0, 7.3, 0), Vector3(2.5, 0.75, 2.5), BASALT.lightened(0.1), 0.08)
	for column: int in 11:
		var around: Vector3 = Vector3.RIGHT.rotated(Vector3.UP, column * TAU / 11)
		var height: float = model.between(1.2, 6.4)
		var foot: Vector3 = around * lerpf(2.2, 1.5, height / 6.4)
		model.cone(foot, Vector2(0.85, 0.7), height, BASALT.darkened(model.between(-0.2, 0.2)), 5)
		if column % 2:
			model.cone(foot + Vector3.UP * height, Vector2(0.72, 0.4), 0.16, Palette.LEAF, 5)
	return model.mesh(LowPoly.landmark_paint())


## Rocks in the shallows, with a gap to the north for the pier.
static func island(radius: float) -> Mesh:
	var model: LowPoly = LowPoly.new(5)
	for index: int in 22:
		var angle: float = lerpf(0.6, TAU - 0.6, index / 21.0) + model.between(-0.1, 0.1)
		var size: float = model.between(0.5, 1.0) * (1.2 - cos(angle) * 0.7)
		var spot: Vector3 = Vector3.FORWARD.rotated(Vector3.UP, angle) * (radius + 0.5 + size)
		var stone: Color = BASALT.lightened(model.between(0, 0.25))
		model.ball(spot, Vector3(1, model.between(0.7, 1.9), 1) * size, stone, 0.2)
	return model.mesh()


## Reeds, stones and water lilies, with the same gap.
static func shore(radius: float) -> Mesh:
	var model: LowPoly = LowPoly.new(7)
	for index: int in 70:
		var angle: float = lerpf(0.16, TAU - 0.16, index / 69.0) + model.between(-0.03, 0.03)
		var way: Vector3 = Vector3.FORWARD.rotated(Vector3.UP, angle)
		model.place(way * (radius - model.between(1.8, 3)) + Vector3.UP * WATERLINE)
		if index % 4 == 3:
			model.ball(Vector3.ZERO, Vector3.ONE * model.between(0.4, 0.9), Palette.STONE, 0.2)
		else:
			_reeds(model)
		if index % 3 == 0:
			_lilies(model.place(way * (radius - model.between(5, 7)) + Vector3.UP * WATERLINE))
	return model.mesh()


static func _reeds(model: LowPoly) -> void:
	for reed: int in 9:
		var foot: Vector3 = Vector3(model.between(-0.6, 0.6), 0, model.between(-0.6, 0.6))
		var tip: Vector3 = foot * 1.4 + Vector3.UP * model.between(0.9, 1.7)
		model.rod(foot, tip, Vector2(0.05, 0.012), REED.darkened(model.between(0, 0.25)), 3)
		if reed % 3 == 0:
			model.rod(tip.lerp(foot, 0.2), tip, Vector2(0.055, 0.05), Palette.TIMBER, 4)


static func _lilies(model: LowPoly) -> void:
	for pad: int in 4:
		var spot: Vector3 = Vector3(model.between(-1.2, 1.2), pad * 0.004, model.between(-1.2, 1.2))
		model.cone(spot, Vector2.ONE * model.between(0.25, 0.45), 0.03, Palette.LEAF, 7)
		if pad == 0:
			model.cone(spot, Vector2(0.04, 0.17), 0.18, Palette.PETALS[2], 5)
