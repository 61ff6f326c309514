// What LowPoly builds.
shader_type spatial;
render_mode specular_disabled;
#include "paint.gdshaderinc"
