class_name FollowCamera
extends Camera3D
## Circles a point. Dragging with the right button turns it, and the wheel zooms.

const RADIANS_A_PIXEL: float = 0.005

var target: Vector3
## 0 looks north.
var yaw: float = 0
var pitch: float = 0.3
var distance: float = 12


func _ready() -> void:
	fov = 50
	near = 0.5
	far = 300


func _process(_delta: float) -> void:
	basis = Basis.from_euler(Vector3(-pitch, yaw, 0))
	# It follows only part of a jump, which is easier on the eye.
	position = Vector3(target.x, 1.9 + target.y * 0.3, target.z) + basis.z * distance


func _unhandled_input(event: InputEvent) -> void:
	var motion: InputEventMouseMotion = event as InputEventMouseMotion
	if motion and motion.button_mask & MOUSE_BUTTON_MASK_RIGHT:
		yaw -= motion.relative.x * RADIANS_A_PIXEL
		pitch = clampf(pitch + motion.relative.y * RADIANS_A_PIXEL, 0.08, 1.2)
	var click: InputEventMouseButton = event as InputEventMouseButton
	if click and click.pressed and click.button_index == MOUSE_BUTTON_WHEEL_UP:
		distance = maxf(distance - 1, 7)
	if click and click.pressed and click.button_index == MOUSE_BUTTON_WHEEL_DOWN:
		distance = minf(distance + 1, 24)
