// The lake's surface, which pales in the shallows and foams at the banks.
shader_type spatial;
render_mode specular_disabled;
#include "land.gdshaderinc"

varying vec2 at;

void vertex() {
	at = (MODEL_MATRIX * vec4(VERTEX, 1.0)).xz;
}

void fragment() {
	float out_from_bank = -from_water(at) - 1.2;
	vec3 color = mix(vec3(0.36, 0.69, 0.68), vec3(0.14, 0.40, 0.58), smoothstep(0.0, 8.0, out_from_bank));
	color *= 1.0 + sin(facet(at) * TAU + TIME * 0.9) * 0.045;

	float glint = noise(at * vec2(0.6, 2.2) + vec2(TIME * 0.25, 0.0)) * noise(at * 0.7 - TIME * 0.2);
	float ripple = sin(out_from_bank * 3.2 + TIME * 1.5) * 0.5 + 0.5;
	float foam = max(step(0.7 + out_from_bank * 0.13, ripple) * 0.45, step(out_from_bank, 0.22) * 0.7);
	color = mix(color, vec3(0.93, 0.97, 0.97), max(foam, smoothstep(0.66, 0.7, glint) * 0.35));

	float grazing = pow(1.0 - clamp(dot(NORMAL, VIEW), 0.0, 1.0), 8.0);
	ALBEDO = with_borders(mix(color, vec3(0.62, 0.76, 0.84), grazing * 0.5), at, TIME);
}
