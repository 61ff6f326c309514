// A late afternoon, with clouds and two ranges of mountains.
shader_type sky;
#include "noise.gdshaderinc"

uniform vec3 haze : source_color;

float ridge(vec2 around, float scale) {
	return (1.0 - abs(noise(around * scale + 9.0) * 2.0 - 1.0)) * 0.75 + noise(around * scale * 4.0) * 0.25;
}

void sky() {
	float up = EYEDIR.y;
	vec3 color = mix(vec3(1.0, 0.87, 0.68), vec3(0.36, 0.62, 0.90), smoothstep(0.0, 0.24, up));
	color += vec3(0.5, 0.35, 0.15) * pow(max(dot(EYEDIR, LIGHT0_DIRECTION), 0.0), 12.0);

	vec2 overhead = EYEDIR.xz / (abs(up) + 0.12) * 1.3;
	float cloud = noise(overhead) * 0.65 + noise(overhead * 2.7) * 0.35;
	color = mix(color, vec3(1.0, 0.95, 0.88), smoothstep(0.56, 0.68, cloud) * smoothstep(0.04, 0.16, up) * 0.85);

	vec2 around = normalize(EYEDIR.xz);
	float far = smoothstep(0.0, 0.002, 0.025 + ridge(around, 4.0) * 0.085 - up);
	color = mix(color, mix(haze, vec3(0.60, 0.66, 0.80), smoothstep(0.0, 0.1, up)), far);
	float near = smoothstep(0.0, 0.002, 0.008 + ridge(around.yx, 6.0) * 0.045 - up);
	COLOR = mix(color, mix(haze, vec3(0.48, 0.60, 0.66), smoothstep(0.0, 0.06, up)), near);
}
