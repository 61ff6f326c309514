// The lie of the land, on which the ground and the grass must agree. Distances are in metres.
#include "noise.gdshaderinc"

global uniform vec2 town;
global uniform vec4 bounds;
global uniform float zone_size;
// Each has its middle, and then its radius, which is negative on a map with no lake.
global uniform vec3 lake;
global uniform vec3 island;

const float SQUARE_RADIUS = 11.0;

// Each of these four is negative inside what it measures.
float from_square(vec2 at) {
	return distance(at, town) - SQUARE_RADIUS;
}

float from_road(vec2 at) {
	vec2 offset = at - town;
	vec2 across = abs(offset + sin(offset.yx * 0.11) * 1.4 * smoothstep(10.0, 30.0, length(offset)));
	return min(min(across.x, across.y) - 1.5, from_square(at) - 0.4) - noise(at * 0.8) * 0.9;
}

float from_land(vec2 at) {
	vec2 outside = max(bounds.xy - at, at - bounds.zw);
	return max(outside.x, outside.y);
}

// The shore is drawn a little beyond where a hero can stand.
float from_water(vec2 at) {
	float from_shore = max(distance(at, lake.xy) - lake.z, island.z - distance(at, island.xy));
	return from_shore + 0.2 + noise(at * 0.22) * 0.9;
}

// The same from 0 to 1 within each triangle of a rough grid.
float facet(vec2 at) {
	vec2 skewed = vec2(at.x + at.y * 0.5, at.y) * 0.6 + noise(at * 0.3);
	return hash(floor(skewed) + step(fract(skewed.x), fract(skewed.y)) * 17.0);
}

vec3 with_borders(vec3 color, vec2 at, float seconds) {
	vec2 border = abs(fract(at / zone_size + 0.5) - 0.5) * zone_size;
	float dash = step(0.4, fract((border.x < border.y ? at.y : at.x) - seconds * 0.3));
	float line = (1.0 - smoothstep(0.03, 0.07, min(border.x, border.y))) * dash;
	return mix(color, vec3(0.55, 0.88, 1.0), line * 0.7);
}

vec3 meadow(vec2 at) {
	vec3 green = mix(vec3(0.25, 0.45, 0.22), vec3(0.45, 0.60, 0.25), noise(at * 0.13));
	return mix(green, vec3(0.66, 0.64, 0.29), smoothstep(0.55, 0.95, noise(at * 0.06 + 7.0)) * 0.7);
}
