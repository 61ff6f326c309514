class_name Fixtures
## What stands in the town square.

const WATER: Color = Color("4aa6c9", 0.7)


static func fountain() -> Mesh:
	var model: LowPoly = LowPoly.new()
	var stone: Color = Palette.STONE.lightened(0.15)
	for side: int in 8:
		model.place(Vector3.ZERO, Vector3(0, side * 45, 0))
		model.box(Vector3(0, 0.28, 1.72), Vector3(1.55, 0.56, 0.3), Palette.STONE)
		model.box(Vector3(0, 0.6 + side * 0.001, 1.72), Vector3(1.6, 0.12, 0.42), stone)
	model.place()
	model.cone(Vector3.ZERO, Vector2(1.8, 1.8), 0.45, WATER)
	model.cone(Vector3.ZERO, Vector2(0.5, 0.22), 1.4, stone)
	model.cone(Vector3(0, 1.3, 0), Vector2(0.25, 0.95), 0.35, stone)
	model.cone(Vector3(0, 1.6, 0), Vector2(0.82, 0.82), 0.06, WATER)
	model.cone(Vector3(0, 1.6, 0), Vector2(0.2, 0.1), 0.7, stone)
	model.ball(Vector3(0, 2.4, 0), Vector3.ONE * 0.2, Palette.GOLD)
	return model.mesh()


static func stall(variant: int) -> Mesh:
	var model: LowPoly = LowPoly.new(variant)
	model.box(Vector3(0, 0.42, 0.35), Vector3(2.2, 0.84, 1), Palette.WOOD)
	model.box(Vector3(0, 0.88, 0.35), Vector3(2.4, 0.08, 1.2), Palette.TIMBER)
	barrel(model, Vector3(0.4, 0, -0.8))
	for x: float in [-1.1, 1.1]:
		for z: float in [-0.85, 0.85]:
			model.cone(Vector3(x, 0, z), Vector2(0.06, 0.06), 2.45 - z * 0.28, Palette.TIMBER, 4)
	var wares: Array[Color] = [Color("d8402f"), Color("f0a030"), Color("9ac440")]
	for index: int in 12:
		var spot: Vector3 = Vector3(index * 0.16 - 0.9, 1.03, 0.35 + (index % 2) * 0.28)
		model.ball(spot, Vector3.ONE * 0.14, wares[index >> 2])
	model.place(Vector3(0, 2.48, 0), Vector3(16, 0, 0))
	for stripe: int in 7:
		var cloth: Color = Palette.PETALS[0] if stripe % 2 else Palette.CLOTHS[variant % 3]
		model.box(Vector3(stripe * 0.38 - 1.14, 0, 0), Vector3(0.38, 0.05, 2.3), cloth)
		model.box(Vector3(stripe * 0.38 - 1.14, -0.13, 1.14), Vector3(0.38, 0.26, 0.04), cloth)
	return model.mesh()


static func lamp() -> Mesh:
	var model: LowPoly = LowPoly.new()
	model.cone(Vector3.ZERO, Vector2(0.22, 0.12), 0.45, Palette.STONE, 6)
	model.cone(Vector3.ZERO, Vector2(0.07, 0.05), 3, Palette.IRON, 6)
	lantern(model, Vector3(0, 3, 0))
	model.box(Vector3(0.35, 2.8, 0), Vector3(0.8, 0.05, 0.05), Palette.IRON)
	model.box(Vector3(0.42, 2.3, 0), Vector3(0.52, 0.95, 0.03), Palette.CLOTHS[0])
	model.place(Vector3(0.42, 2.35, 0), Vector3(0, 0, 45))
	model.box(Vector3.ZERO, Vector3(0.2, 0.2, 0.05), Palette.GOLD)
	return model.mesh()


static func lantern(model: LowPoly, foot: Vector3) -> void:
	model.cone(foot, Vector2(0.14, 0.24), 0.42, LowPoly.glowing(Palette.FLAME), 4)
	model.cone(foot + Vector3.UP * 0.42, Vector2(0.34, 0.01), 0.26, Palette.IRON, 4)


static func barrel(model: LowPoly, foot: Vector3) -> void:
	model.cone(foot, Vector2(0.33, 0.41), 0.45, Palette.WOOD)
	model.cone(foot + Vector3.UP * 0.45, Vector2(0.41, 0.33), 0.45, Palette.WOOD)
	for y: float in [0.18, 0.66]:
		model.cone(foot + Vector3.UP * y, Vector2(0.39, 0.39), 0.06, Palette.IRON)
