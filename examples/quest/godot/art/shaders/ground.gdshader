// Meadow, roads, the cobbled square, the lake's banks, the sea around the map, and the borders between zones.
shader_type spatial;
render_mode specular_disabled;
#include "land.gdshaderinc"

// The lake's basin is a finer mesh, which fills a hole in the flat ground.
uniform bool is_basin = false;

varying vec2 at;

void vertex() {
	at = (MODEL_MATRIX * vec4(VERTEX, 1.0)).xz;
	VERTEX.y = is_basin ? clamp(from_water(at) * 0.45, -2.0, 0.0) : 0.0;
}

// Rings of stones around the town's middle.
vec3 cobbles() {
	vec2 offset = at - town;
	float rings = length(offset) / 0.5;
	float ring = floor(rings);
	float along = fract(atan(offset.y, offset.x) / TAU + hash(vec2(ring))) * floor(ring * 4.6 + 3.0);
	vec2 stone = vec2(ring, floor(along));
	vec3 color = mix(vec3(0.56, 0.53, 0.51), vec3(0.68, 0.62, 0.54), hash(stone));
	if (ring == 4.0 || ring == 12.0 || ring == 21.0 || ring < 2.0) {
		color *= vec3(0.95, 0.76, 0.68);
	}
	vec2 inset = abs(vec2(fract(rings), fract(along)) - 0.5) * vec2(1.0, 1.36);
	float joint = length(max(inset - vec2(0.28, 0.46), 0.0));
	vec3 mortar = mix(vec3(0.44, 0.39, 0.34), vec3(0.34, 0.44, 0.24), noise(at * 0.4));
	float blur = 0.03 + fwidth(rings);
	return mix(color, mortar, smoothstep(0.19 - blur, 0.19 + blur, joint) * 0.85);
}

void fragment() {
	if (is_basin != (distance(at, lake.xy) < lake.z + 2.0)) {
		discard;
	}
	float shade = facet(at);
	vec3 color = meadow(at) * (0.96 + shade * 0.08);
	vec3 sand = vec3(0.82, 0.73, 0.53) * (0.96 + shade * 0.08);

	float road = from_road(at);
	vec3 dirt = mix(vec3(0.62, 0.49, 0.34), vec3(0.72, 0.60, 0.42), noise(at * 1.3) * 0.6 + shade * 0.4);
	color = mix(color * (0.88 + 0.12 * smoothstep(0.0, 0.5, road)), dirt, 1.0 - smoothstep(-0.1, 0.0, road));
	if (from_square(at) < 0.0) {
		color = cobbles();
	}

	float bank = from_water(at);
	if (bank < 1.2 + noise(at * 0.9) * 0.8) {
		color = sand * mix(0.72, 1.0, smoothstep(-1.3, 0.2, bank));
	}

	float shore = from_land(at) + noise(at * 0.3) * 0.8;
	if (shore > -3.0) {
		float waves = sin(shore * 2.0 + TIME * 1.5) * 0.5 + 0.5;
		vec3 sea = mix(vec3(0.35, 0.70, 0.72), vec3(0.13, 0.36, 0.55), smoothstep(1.0, 12.0, shore));
		sea = mix(sea, vec3(0.95), step(0.6 + shore * 0.08, waves) * 0.6);
		color = shore > 1.0 ? sea : sand;
	} else {
		color = with_borders(color, at, TIME);
	}
	ALBEDO = color;
}
