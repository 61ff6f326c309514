class_name Buildings
## The town's houses. Each has its door towards +Z, and fills the circle that the rules make solid.

const ROOFS: Array[Color] = [Color("b5523a"), Color("4a6b8f"), Color("c07a3a"), Color("8c4040")]


static func cottage(variant: int) -> Mesh:
	var model: LowPoly = LowPoly.new(variant)
	var height: float = 3.0 + (variant % 2) * 1.3
	model.box(Vector3(0, 0.35, 0), Vector3(4.8, 0.7, 4.8), Palette.STONE)
	model.box(Vector3(0, height / 2, 0), Vector3(4.6, height, 4.6), Palette.PLASTER)
	for side: int in 4:
		_wall(model.place(Vector3.ZERO, Vector3(0, side * 90, 0)), height, side == 0)
	_roof(model, height, ROOFS[variant % ROOFS.size()])
	model.place()
	model.box(Vector3(1.3, height + 1.9, -1), Vector3(0.7, 2.2, 0.7), Palette.STONE)
	model.box(Vector3(1.3, height + 3, -1), Vector3(0.9, 0.2, 0.9), Palette.STONE.darkened(0.25))
	for z: float in [-0.5, 0.4]:
		Fixtures.barrel(model, Vector3(2.8, 0, z))
	for spot: Vector3 in [Vector3(-2.7, 0.4, 0.6), Vector3(-2.7, 0.3, -0.5), Vector3(0, 0.4, -2.7)]:
		model.ball(spot, Vector3.ONE * 0.65, Palette.LEAF, 0.15)
	return model.mesh()


static func windmill() -> Mesh:
	var model: LowPoly = LowPoly.new()
	model.cone(Vector3.ZERO, Vector2(2.9, 2.6), 1.8, Palette.STONE)
	model.cone(Vector3(0, 1.8, 0), Vector2(2.5, 1.7), 6, Palette.PLASTER)
	model.cone(Vector3(0, 4.4, 0), Vector2(2.25, 2.2), 0.25, Palette.TIMBER)
	model.cone(Vector3(0, 7.7, 0), Vector2(2.3, 0.01), 2.6, ROOFS[0])
	model.box(Vector3(0, 1, 2.5), Vector3(1.1, 2, 0.4), Palette.TIMBER)
	model.box(Vector3(0, 3.4, 2.1), Vector3(0.5, 0.7, 0.2), LowPoly.glowing(Palette.FLAME))
	model.box(Vector3(0, 7.3, 2), Vector3(0.4, 0.4, 1.6), Palette.TIMBER)
	return model.mesh()


static func sails() -> Mesh:
	var model: LowPoly = LowPoly.new()
	for arm: int in 4:
		model.place(Vector3.ZERO, Vector3(0, 0, arm * 90 + 30))
		model.box(Vector3(0, 2.3, 0), Vector3(0.16, 4.6, 0.16), Palette.TIMBER)
		model.box(Vector3(0.6, 2.8, 0), Vector3(1.1, 3.4, 0.04), Color("f7eedb"))
		for rung: int in 5:
			model.box(Vector3(0.6, 1.1 + rung * 0.85, 0), Vector3(1.2, 0.07, 0.1), Palette.WOOD)
	return model.mesh()


static func _wall(model: LowPoly, height: float, has_door: bool) -> void:
	model.box(Vector3(2.25, height / 2, 2.25), Vector3(0.26, height, 0.26), Palette.TIMBER)
	for y: float in [0.75, 2.65, height]:
		model.box(Vector3(0, y, 2.3), Vector3(4.6, 0.18, 0.12), Palette.TIMBER)
	for x: float in [-1.4, 1.4]:
		_window(model, Vector3(x, 1.75, 2.3))
		if height > 4:
			_window(model, Vector3(x * 0.7, 3.55, 2.3))
	if has_door:
		model.box(Vector3(0, 1.15, 2.35), Vector3(1.3, 2.3, 0.16), Palette.TIMBER)
		model.box(Vector3(0, 1.1, 2.4), Vector3(1, 2.05, 0.16), Palette.WOOD)
		model.ball(Vector3(0.32, 1.1, 2.5), Vector3.ONE * 0.06, Palette.GOLD)
		model.box(Vector3(0, 0.08, 2.75), Vector3(1.6, 0.16, 0.8), Palette.STONE)
	else:
		model.box(Vector3(0, height / 2, 2.3), Vector3(0.18, height, 0.1), Palette.TIMBER)


static func _window(model: LowPoly, middle: Vector3) -> void:
	model.box(middle, Vector3(0.8, 0.9, 0.1), Palette.TIMBER)
	model.box(middle, Vector3(0.62, 0.72, 0.13), LowPoly.glowing(Color("e8a94e")))
	model.box(middle, Vector3(0.06, 0.8, 0.16), Palette.TIMBER)
	model.box(middle, Vector3(0.7, 0.06, 0.16), Palette.TIMBER)
	model.box(middle + Vector3(0, -0.55, 0.12), Vector3(0.9, 0.18, 0.26), Palette.WOOD)
	for index: int in 3:
		var spot: Vector3 = middle + Vector3(index * 0.28 - 0.28, -0.43, 0.17)
		model.box(
			spot, Vector3(0.22, 0.13, 0.18), Palette.PETALS[2] if index != 1 else Palette.LEAF
		)


static func _roof(model: LowPoly, height: float, color: Color) -> void:
	model.place(Vector3(0, height, 0))
	model.box(Vector3(0, 1.1, 0), Vector3(4.6, 2.2, 4.6), Palette.PLASTER, Vector2(0.01, 1))
	model.box(Vector3(0, 1, 0), Vector3(0.18, 2, 4.7), Palette.TIMBER)
	model.box(Vector3(0, 1, 0), Vector3(2.4, 0.16, 4.7), Palette.TIMBER)
	model.box(Vector3(0, 2.42, 0), Vector3(0.3, 0.24, 5.7), Palette.TIMBER)
	for side: int in 2:
		for row: int in 6:
			var run: float = 0.25 + row * 0.48
			var origin: Vector3 = Vector3(run * (1 - side * 2), height + 2.4 - run * 0.96, 0)
			model.place(origin, Vector3(0, side * 180, -37))
			for tile: int in 6:
				var shade: Color = color.darkened(model.between(0, 0.16))
				model.box(Vector3(0, 0, tile * 0.9 - 2.25), Vector3(0.78, 0.12, 0.9), shade)
