class_name Daylight
extends WorldEnvironment
## The sun, the sky, and the haze that hides where the scenery ends.


func _ready() -> void:
	var sky_paint: ShaderMaterial = ShaderMaterial.new()
	sky_paint.shader = preload("res://art/shaders/sky.gdshader")
	sky_paint.set_shader_parameter("haze", Palette.HAZE)
	environment = Environment.new()
	environment.background_mode = Environment.BG_SKY
	environment.sky = Sky.new()
	environment.sky.sky_material = sky_paint
	environment.sky.radiance_size = Sky.RADIANCE_SIZE_32
	environment.reflected_light_source = Environment.REFLECTION_SOURCE_DISABLED
	environment.ambient_light_source = Environment.AMBIENT_SOURCE_COLOR
	environment.ambient_light_color = Color("c4c8e2")
	environment.ambient_light_energy = 0.88
	environment.fog_enabled = true
	environment.fog_mode = Environment.FOG_MODE_DEPTH
	environment.fog_light_color = Palette.HAZE
	environment.fog_density = 1
	environment.fog_depth_begin = 22
	environment.fog_depth_end = 105
	environment.fog_sky_affect = 0

	var sun: DirectionalLight3D = DirectionalLight3D.new()
	sun.rotation_degrees = Vector3(-36, -68, 0)
	sun.light_color = Color("ffd391")
	sun.light_energy = 0.42
	sun.shadow_enabled = true
	sun.directional_shadow_mode = DirectionalLight3D.SHADOW_PARALLEL_2_SPLITS
	sun.directional_shadow_split_1 = 0.35
	sun.directional_shadow_max_distance = 65
	add_child(sun)
