class_name HeroModel
extends Model
## A hero with a sword, a shield and a cape. The player's id picks the colours and the headgear.

const SKINS: Array[Color] = [Color("f2c49b"), Color("d99e6f"), Color("9c6843"), Color("f7d4b5")]
const HAIRS: Array[Color] = [Color("4a2f20"), Color("e0b050"), Color("a8482a"), Color("2a2630")]

var _torso: Node3D
var _cape: Node3D
var _sword_arm: Node3D
var _shield_arm: Node3D
var _legs: Array[Node3D] = []
var _trail: MeshInstance3D


func _init(player: int) -> void:
	height = 2.35
	var cloth: Color = Palette.CLOTHS[posmod(player, Palette.CLOTHS.size())]
	var skin: Color = SKINS[posmod(player >> 1, SKINS.size())]
	_build_torso(cloth, skin, player)
	_build_arms(cloth, skin)
	for x: float in [-0.14, 0.14]:
		var leg: LowPoly = LowPoly.new()
		leg.box(Vector3(0, -0.2, 0), Vector3(0.19, 0.42, 0.2), Palette.IRON)
		leg.box(Vector3(0, -0.42, 0), Vector3(0.23, 0.22, 0.24), Palette.TIMBER)
		leg.box(Vector3(0, -0.56, -0.05), Vector3(0.23, 0.13, 0.35), Palette.TIMBER)
		_legs.append(leg.attach(self, Vector3(x, 0.62, 0), paint))
	var cape: LowPoly = LowPoly.new()
	cape.box(Vector3(0, -0.42, 0), Vector3(0.7, 0.84, 0.05), cloth.darkened(0.2), Vector2(0.6, 1))
	cape.box(Vector3(0, -0.84, 0), Vector3(0.71, 0.07, 0.06), Palette.GOLD)
	_cape = cape.attach(_torso, Vector3(0, 0.62, 0.22), paint)
	_build_trail()


func _pose(_delta: float) -> void:
	var step: float = sin(_stride) * _pace
	var is_aloft: bool = global_position.y > 0.1
	_legs[0].rotation.x = 0.8 if is_aloft else step * 0.9
	_legs[1].rotation.x = -0.5 if is_aloft else -step * 0.9
	_torso.position.y = 0.62 + absf(step) * 0.07 + sin(_seconds * 2.2) * 0.012
	_torso.rotation = Vector3(-0.15 * _pace, step * 0.12, 0)
	_cape.rotation.x = -0.15 - _pace * 0.6 + sin(_seconds * (2 + 9 * roundf(_pace))) * 0.07
	_shield_arm.rotation = Vector3(0.2 - step * 0.6, 0, -0.2)
	_sword_arm.rotation = Vector3(0.45 + step * 0.6, 0, 0.2)
	_trail.visible = is_attacking()
	if is_attacking():
		var sweep: float = lerpf(-1.4, 1.0, ease(1 - _attack, 0.35))
		_torso.rotation.y = sweep * 0.6
		_sword_arm.rotation = Vector3(0, sweep * 0.6 + 0.5, 1.35)
		_trail.rotation.y = sweep
		_trail.scale = Vector3.ONE * (1.15 - _attack * 0.3)


func _build_torso(cloth: Color, skin: Color, player: int) -> void:
	var body: LowPoly = LowPoly.new()
	body.cone(Vector3(0, -0.1, 0), Vector2(0.36, 0.27), 0.28, cloth)
	body.box(Vector3(0, 0.42, 0), Vector3(0.48, 0.46, 0.36), cloth, Vector2(1.2, 1.05))
	body.cone(Vector3(0, 0.15, 0), Vector2(0.3, 0.3), 0.1, Palette.TIMBER)
	body.box(Vector3(0, 0.2, -0.28), Vector3(0.13, 0.12, 0.04), Palette.GOLD)
	body.cone(Vector3(0, 0.6, 0), Vector2(0.3, 0.2), 0.12, Palette.PLASTER)
	body.place(Vector3(0, 0.98, 0))
	body.ball(Vector3.ZERO, Vector3(0.33, 0.31, 0.32), skin)
	for x: float in [-0.1, 0.1]:
		body.box(Vector3(x, -0.02, -0.28), Vector3(0.055, 0.1, 0.04), Color("2a2030"))
	var hair: Color = HAIRS[posmod(player, HAIRS.size())]
	body.ball(Vector3(0, 0.06, 0.08), Vector3(0.35, 0.31, 0.32), hair, 0.05)
	match posmod(player, 3):
		0:
			body.cone(Vector3(0, 0.08, 0), Vector2(0.43, 0.43), 0.07, Palette.GOLD)
			body.cone(Vector3(0, 0.15, 0), Vector2(0.42, 0.24), 0.25, Palette.STEEL)
			body.ball(Vector3(0, 0.44, 0.1), Vector3(0.06, 0.16, 0.28), cloth)
		1:
			body.ball(Vector3(0, 0.2, -0.08), Vector3(0.3, 0.16, 0.27), hair, 0.12)
			body.ball(Vector3(0, 0.08, 0.42), Vector3(0.12, 0.22, 0.14), hair)
		2:
			body.place(Vector3(0, 1.12, 0.02), Vector3(10, 0, 0))
			body.cone(Vector3.ZERO, Vector2(0.52, 0.3), 0.08, cloth.darkened(0.15))
			body.cone(Vector3(0, 0.06, 0), Vector2(0.31, 0.27), 0.09, Palette.GOLD)
			body.cone(Vector3(0, 0.15, 0), Vector2(0.27, 0.02), 0.42, cloth.darkened(0.15))
	_torso = body.attach(self, Vector3.ZERO, paint)


func _build_arms(cloth: Color, skin: Color) -> void:
	var right: LowPoly = _arm(cloth, skin).place(Vector3(0, -0.48, 0), Vector3(-105, 0, 0))
	right.box(Vector3.ZERO, Vector3(0.05, 0.3, 0.05), Palette.TIMBER)
	right.box(Vector3(0, 0.14, 0), Vector3(0.08, 0.06, 0.32), Palette.GOLD)
	right.box(Vector3(0, 0.52, 0), Vector3(0.04, 0.72, 0.14), Palette.STEEL)
	right.box(Vector3(0, 0.96, 0), Vector3(0.04, 0.16, 0.14), Palette.STEEL, Vector2(0.1, 0.1))
	_sword_arm = right.attach(_torso, Vector3(0.36, 0.56, 0), paint)
	var left: LowPoly = _arm(cloth, skin).place(Vector3(-0.08, -0.34, -0.05), Vector3(0, -30, 90))
	left.cone(Vector3.ZERO, Vector2(0.34, 0.34), 0.05, Palette.STEEL)
	left.cone(Vector3(0, 0.05, 0), Vector2(0.28, 0.24), 0.03, cloth)
	left.cone(Vector3(0, 0.07, 0), Vector2(0.1, 0.04), 0.07, Palette.GOLD)
	_shield_arm = left.attach(_torso, Vector3(-0.36, 0.56, 0), paint)


func _arm(cloth: Color, skin: Color) -> LowPoly:
	var arm: LowPoly = LowPoly.new()
	arm.ball(Vector3.ZERO, Vector3(0.16, 0.13, 0.16), Palette.STEEL)
	arm.box(Vector3(0, -0.24, 0), Vector3(0.15, 0.38, 0.16), cloth.darkened(0.15))
	arm.ball(Vector3(0, -0.48, 0), Vector3.ONE * 0.1, skin)
	return arm


## A crescent that fades behind the sword.
func _build_trail() -> void:
	var arc: LowPoly = LowPoly.new()
	for index: int in 14:
		var front: Vector3 = Vector3.FORWARD.rotated(Vector3.UP, -index * 0.17)
		var back: Vector3 = front.rotated(Vector3.UP, -0.17)
		var inner: Vector3 = front * (1.1 + index * 0.05)
		var color: Color = Color(1, 1, 1, 0.9 - index * 0.06)
		arc.triangle(inner, front * 1.85, back * 1.85, Vector3.DOWN, color)
		arc.triangle(inner, back * 1.85, back * (1.15 + index * 0.05), Vector3.DOWN, color)
	_trail = arc.attach(self, Vector3(0, 1, 0), Effects.unlit(Color("fff3c4")))
	_trail.cast_shadow = GeometryInstance3D.SHADOW_CASTING_SETTING_OFF
