class_name Nature
## Trees, rocks, grass and flowers. Each variant of a model is always the same.

const CROWNS: Array[Color] = [Color("5c9a3e"), Color("7fa83c"), Color("4a8a45"), Color("dc9036")]


static func oak(variant: int) -> Mesh:
	var model: LowPoly = LowPoly.new(variant)
	var green: Color = CROWNS[variant % CROWNS.size()]
	model.cone(Vector3.ZERO, Vector2(0.55, 0.32), 0.5, Palette.TIMBER, 6)
	model.cone(Vector3(0, 0.5, 0), Vector2(0.32, 0.22), 2.8, Palette.TIMBER, 6)
	model.ball(Vector3(0, 4.7, 0), Vector3(1.8, 1.5, 1.8), green.lightened(0.08), 0.12)
	for bough: int in 4:
		model.place(
			Vector3(0, 1.9, 0), Vector3(model.between(32, 48), bough * 90 + variant * 25, 0)
		)
		model.cone(Vector3.ZERO, Vector2(0.16, 0.08), 1.8, Palette.TIMBER, 5)
		var size: Vector3 = Vector3.ONE * model.between(0.95, 1.35)
		model.ball(Vector3(0, 2.2, 0), size, green.darkened(model.between(0, 0.15)), 0.12)
	return model.mesh(_swaying())


static func pine(variant: int) -> Mesh:
	var model: LowPoly = LowPoly.new(variant)
	var green: Color = Color("2c6650").lerp(Color("477d44"), model.between(0, 1))
	model.cone(Vector3.ZERO, Vector2(0.4, 0.2), 2.2, Palette.TIMBER, 6)
	for tier: int in 5:
		model.place(Vector3(0, 1.8 + tier * 1.05, 0), Vector3(model.between(-4, 4), tier * 31, 0))
		var radius: float = 2.0 - tier * 0.33
		model.cone(Vector3.ZERO, Vector2(radius, 0.01), 2.1, green.lightened(tier * 0.025), 7)
	return model.mesh(_swaying())


## Its radius is 1 m.
static func rock(variant: int) -> Mesh:
	var model: LowPoly = LowPoly.new(variant)
	model.ball(Vector3(0, 0.45, 0), Vector3(0.95, 1.1, 0.85), Palette.STONE, 0.18)
	model.ball(Vector3(0.65, 0.1, 0.45), Vector3.ONE * 0.45, Palette.STONE.darkened(0.12), 0.2)
	model.ball(Vector3(-0.6, 0.1, -0.4), Vector3(0.5, 0.45, 0.5), Palette.LEAF, 0.15)
	return model.mesh()


## The grass shader colours whatever is black.
static func tuft() -> Mesh:
	var model: LowPoly = LowPoly.new()
	for blade: int in 7:
		var foot: Vector3 = Vector3(model.between(-0.25, 0.25), 0, model.between(-0.25, 0.25))
		_blade(model.place(foot, Vector3(0, blade * 51, 0)), model.between(0.22, 0.42))
	return model.mesh()


static func flowers(petals: Color) -> Mesh:
	var model: LowPoly = LowPoly.new(petals.to_rgba32())
	for flower: int in 4:
		var foot: Vector3 = Vector3(model.between(-0.5, 0.5), 0, model.between(-0.5, 0.5))
		var height: float = model.between(0.3, 0.45)
		_blade(model.place(foot, Vector3(0, flower * 90, 0)), height)
		model.cone(Vector3(0, height, 0.1), Vector2(0.02, 0.08), 0.05, petals, 5)
	return model.mesh()


static func _blade(model: LowPoly, height: float) -> void:
	var side: Vector3 = Vector3.RIGHT * 0.045
	model.triangle(-side, side, Vector3(0, height, 0.1), Vector3.FORWARD, Color.BLACK)


static func _swaying() -> Material:
	var material: ShaderMaterial = LowPoly.paint()
	material.set_shader_parameter("sway", 0.012)
	return material
