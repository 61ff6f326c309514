// A vertex's colour is its paint, and glows as its alpha falls.
uniform float sway = 0.0;
uniform float flash = 0.0;
uniform float opacity = 1.0;

void vertex() {
	VERTEX.x += sin(TIME * 1.1 + MODEL_MATRIX[3].x + VERTEX.y * 0.4) * VERTEX.y * sway;
}

void fragment() {
	// What is close to the camera dissolves, so that no roof or tree hides the hero.
	float dither = fract(52.98292 * fract(dot(FRAGCOORD.xy, vec2(0.0671106, 0.0058372))));
	float shown = opacity * smoothstep(4.0, 5.5, length(VERTEX));
	if (!IN_SHADOW_PASS && shown <= dither) {
		discard;
	}
	ALBEDO = mix(COLOR.rgb, vec3(1.0, 0.8, 0.6), flash);
	EMISSION = ALBEDO * max(1.0 - COLOR.a, flash * 0.7);
#ifdef MOST_HAZE
	FOG = vec4(haze, MOST_HAZE * smoothstep(22.0, 150.0, length(VERTEX)));
#endif
}
