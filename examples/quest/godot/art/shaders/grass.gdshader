// Tufts and flowers. Every chunk has the same ones, and those on a road or a shore shrink to nothing.
shader_type spatial;
render_mode cull_disabled, specular_disabled;
#include "land.gdshaderinc"

varying vec3 color;

void vertex() {
	vec2 at = MODEL_MATRIX[3].xz;
	float size = step(0.1, from_road(at)) * step(from_land(at), -4.0) * step(2.2, from_water(at));
	size *= 0.45 + noise(at * 0.35) * 0.9;
	size *= 1.0 - smoothstep(28.0, 40.0, distance(at, CAMERA_POSITION_WORLD.xz));
	// A black vertex is a blade, which takes the colour of the ground.
	color = COLOR.r > 0.0 ? COLOR.rgb : meadow(at) * (0.95 + VERTEX.y * vec3(1.1, 0.85, 0.5));
	VERTEX.xz += sin(TIME * 1.8 + at.x * 0.5 + at.y * 0.3) * VERTEX.y * 0.18;
	VERTEX *= size;
}

void fragment() {
	NORMAL = mat3(VIEW_MATRIX) * vec3(0, 1, 0);
	ALBEDO = color;
}
