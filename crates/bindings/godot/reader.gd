class_name ZoneweaveReader
extends StreamPeerBuffer
## Reads the flat form, for generated code.
##
## The bytes come from the library, whose stamp has been checked, so they are not checked again.

const _BYTE_ORDER_MARK: int = 0xFEFF
const _REPLACEMENT: int = 0xFFFD


func _init(flat: PackedByteArray = PackedByteArray()) -> void:
	data_array = flat


## Reads a [code]bool[/code].
func flag() -> bool:
	return get_u8() != 0


## Reads the next bytes.
func bytes(count: int) -> PackedByteArray:
	return get_data(count)[1] if count > 0 else PackedByteArray()


## Reads a [code]String[/code]. Godot's text cannot hold U+0000, so that becomes U+FFFD.
func text() -> String:
	var utf8: PackedByteArray = bytes(get_u32())
	var whole: String = ""
	var start: int = 0
	var end: int = utf8.find(0)
	while end >= 0:
		whole += _decode(utf8.slice(start, end)) + String.chr(_REPLACEMENT)
		start = end + 1
		end = utf8.find(0, start)
	return whole + _decode(utf8.slice(start))


## Reads an [code]EntityId[/code].
func entity_id() -> Vector4i:
	var high: int = get_64()
	var low: int = get_64()
	return Vector4i(low, low >> 32, high, high >> 32)


## Reads a [code]Vec3[/code].
func vec3() -> Vector3i:
	return Vector3i(get_32(), get_32(), get_32())


# Godot's decoder drops a byte order mark at the start, which would make two keys into one.
static func _decode(utf8: PackedByteArray) -> String:
	var has_mark: bool = utf8.size() >= 3 and utf8[0] == 0xEF and utf8.decode_u16(1) == 0xBFBB
	return (String.chr(_BYTE_ORDER_MARK) if has_mark else "") + utf8.get_string_from_utf8()
