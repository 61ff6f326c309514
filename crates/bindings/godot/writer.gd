class_name ZoneweaveWriter
extends StreamPeerBuffer
## Writes the flat form, for generated code.
##
## Each method checks its value, as GDScript has no narrow integers and lets any object be null.

# More than the library accepts, and less than GDScript's stack holds.
const _MAX_DEPTH: int = 256

## What was wrong with the first bad value, or empty.
var error: String = ""

var _depth: int = 0


## Records an error unless a value is what is [param wanted]. Returns whether all is well so far.
func expect(is_valid: bool, wanted: String, value: Variant) -> bool:
	if not is_valid and error.is_empty():
		error = "expected %s, but got %s" % [wanted, str(value).left(80)]
	return error.is_empty()


## As [method expect], for a value that holds others. If it returns true, call [method leave].
func enter(is_valid: bool, wanted: String, value: Variant) -> bool:
	_depth += 1
	if _depth > _MAX_DEPTH and error.is_empty():
		error = "the value is nested too deeply, or contains itself"
	return expect(is_valid, wanted, value)


## Ends what [method enter] began.
func leave() -> void:
	_depth -= 1


## Writes a [code]bool[/code].
func flag(value: Variant) -> void:
	if expect(value is bool, "a bool", value):
		put_u8(1 if value else 0)


## Writes an integer of up to 64 bits.
func integer(value: Variant, bits: int, is_signed: bool) -> void:
	if not expect(value is int, "an int", value):
		return
	var number: int = value
	if bits == 64:
		put_64(number)
		return
	var least: int = -(1 << (bits - 1)) if is_signed else 0
	var most: int = least + (1 << bits) - 1
	if number < least or number > most:
		expect(false, "an int from %d to %d" % [least, most], number)
	elif bits == 8:
		put_u8(number)
	elif bits == 16:
		put_u16(number)
	else:
		put_u32(number)


## Writes the index of a variant of an enum that has [param count] of them.
func variant(value: Variant, count: int, wanted: String) -> void:
	if expect(value is int and value >= 0 and value < count, wanted, value):
		integer(value, 32, false)


## Writes exactly [param count] bytes, or for -1 any number of them after their count.
func bytes(value: Variant, count: int) -> void:
	if expect(value is PackedByteArray, "a PackedByteArray", value):
		var packed: PackedByteArray = value
		length(packed.size(), count)
		put_data(packed)


## Writes the count of a list, if [param fixed] is -1. Otherwise checks the length of an array.
func length(count: int, fixed: int) -> void:
	if fixed < 0:
		put_u32(count)
	elif count != fixed:
		expect(false, "%d items" % fixed, count)


## Writes a [code]String[/code].
func text(value: Variant) -> void:
	if expect(value is String or value is StringName, "a String", value):
		bytes(str(value).to_utf8_buffer(), -1)


## Writes an [code]EntityId[/code].
func entity_id(value: Variant) -> void:
	if expect(value is Vector4i, "an entity's id, as a Vector4i", value):
		var id: Vector4i = value
		put_32(id.z)
		put_32(id.w)
		put_32(id.x)
		put_32(id.y)


## Writes a [code]Vec3[/code].
func vec3(value: Variant) -> void:
	if expect(value is Vector3i, "a Vector3i", value):
		var mm: Vector3i = value
		put_32(mm.x)
		put_32(mm.y)
		put_32(mm.z)


## The default of an array of bytes.
static func zeros(count: int) -> PackedByteArray:
	var packed: PackedByteArray = PackedByteArray()
	packed.resize(count)
	packed.fill(0)
	return packed
