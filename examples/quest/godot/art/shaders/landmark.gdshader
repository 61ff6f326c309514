// What LowPoly builds to be seen from far away. The haze that hides the rest only pales it.
shader_type spatial;
render_mode specular_disabled;

uniform vec3 haze : source_color;

#define MOST_HAZE 0.4
#include "paint.gdshaderinc"
