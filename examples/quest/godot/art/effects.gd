class_name Effects
## Particles.


## A burst that frees itself.
static func sparks(parent: Node3D, at: Vector3, color: Color, count: int) -> void:
	var burst: CPUParticles3D = _particles(color, 0.09, count, 0.55)
	burst.one_shot = true
	burst.explosiveness = 1
	burst.spread = 80
	burst.initial_velocity_min = 2.5
	burst.initial_velocity_max = 5.5
	burst.position = at
	burst.finished.connect(burst.queue_free)
	parent.add_child(burst)


static func spray() -> CPUParticles3D:
	var drops: CPUParticles3D = _particles(Color("cdeeff"), 0.07, 70, 0.95)
	drops.spread = 24
	drops.initial_velocity_min = 2.4
	drops.initial_velocity_max = 3
	drops.position.y = 2.5
	return drops


static func smoke(at: Vector3) -> CPUParticles3D:
	var puffs: CPUParticles3D = _particles(Color(1, 0.97, 0.93, 0.4), 0.45, 9, 5)
	puffs.gravity = Vector3(0.15, 0.22, 0)
	puffs.initial_velocity_max = 0.3
	puffs.preprocess = 5
	puffs.position = at
	return puffs


## It leaves a trail, as the particles stay where they were made.
static func foam(at: Vector3) -> CPUParticles3D:
	var bubbles: CPUParticles3D = _particles(Color(1, 1, 1, 0.55), 0.26, 70, 2.2)
	bubbles.gravity = Vector3.ZERO
	bubbles.emission_shape = CPUParticles3D.EMISSION_SHAPE_BOX
	bubbles.emission_box_extents = Vector3(1.5, 0, 0.6)
	bubbles.position = at
	return bubbles


## A burst towards -Z, each time that it is restarted.
static func breath(at: Vector3) -> CPUParticles3D:
	var flames: CPUParticles3D = _particles(Color.WHITE, 0.32, 50, 0.5)
	flames.color_ramp = Gradient.new()
	flames.color_ramp.colors = [Color("fff0a0"), Color("f04818", 0.7)]
	flames.emitting = false
	flames.one_shot = true
	flames.direction = Vector3.FORWARD
	flames.spread = 16
	flames.initial_velocity_min = 6
	flames.initial_velocity_max = 9
	flames.position = at
	return flames


static func unlit(color: Color) -> StandardMaterial3D:
	var material: StandardMaterial3D = StandardMaterial3D.new()
	material.shading_mode = BaseMaterial3D.SHADING_MODE_UNSHADED
	material.transparency = BaseMaterial3D.TRANSPARENCY_ALPHA
	material.vertex_color_use_as_albedo = true
	material.albedo_color = color
	return material


static func _particles(color: Color, radius: float, count: int, seconds: float) -> CPUParticles3D:
	var model: LowPoly = LowPoly.new()
	model.ball(Vector3.ZERO, Vector3.ONE * radius, Color.WHITE)
	var size: Curve = Curve.new()
	for point: Vector2 in [Vector2(0, 0.5), Vector2(0.4, 1), Vector2(1, 0)]:
		size.add_point(point)
	var particles: CPUParticles3D = CPUParticles3D.new()
	particles.mesh = model.mesh(unlit(color))
	particles.cast_shadow = GeometryInstance3D.SHADOW_CASTING_SETTING_OFF
	particles.amount = count
	particles.lifetime = seconds
	particles.direction = Vector3.UP
	particles.scale_amount_curve = size
	return particles
