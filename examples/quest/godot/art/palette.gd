class_name Palette
## The colours that more than one model uses.

const TIMBER: Color = Color("5b3d2b")
const WOOD: Color = Color("96653c")
const PLASTER: Color = Color("ead9b8")
const STONE: Color = Color("96928f")
const IRON: Color = Color("3d4050")
const STEEL: Color = Color("c3ced9")
const GOLD: Color = Color("f0bd4a")
const FLAME: Color = Color("ffcf70")
const LEAF: Color = Color("5c9440")
const HAZE: Color = Color("c3d2d2")
const CLOTHS: Array[Color] = [
	Color("c4453c"),
	Color("3670c2"),
	Color("2f9a7c"),
	Color("8a55b8"),
	Color("e08a2e"),
	Color("d45d8c"),
	Color("3aa3c4"),
]
const PETALS: Array[Color] = [Color("fff6e0"), Color("ffd447"), Color("f2788f"), Color("a48cf0")]
