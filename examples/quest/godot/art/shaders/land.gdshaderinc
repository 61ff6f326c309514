// The lie of the land, on which the ground and the grass must agree. Distances are in metres.
#include "noise.gdshaderinc"

global uniform vec2 town;
global uniform vec4 bounds;

const float SQUARE_RADIUS = 11.0;

// Each of these three is negative inside what it measures.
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

vec3 meadow(vec2 at) {
	vec3 green = mix(vec3(0.25, 0.45, 0.22), vec3(0.45, 0.60, 0.25), noise(at * 0.13));
	return mix(green, vec3(0.66, 0.64, 0.29), smoothstep(0.55, 0.95, noise(at * 0.06 + 7.0)) * 0.7);
}
