class_name ZoneweaveId
extends RefCounted
## Works with entities' ids.
##
## An id has 128 bits, and is held in a [Vector4i] with the lowest bits in [code]x[/code]. So it can
## be compared, and can be a key of a [Dictionary].

const _LOW_BITS: int = 0xFFFF_FFFF


## The id of a player's entity.
static func of_player(player: int) -> Vector4i:
	return Vector4i(player, player >> 32, 0, 0)


## Whether the entity is a player.
static func is_player(id: Vector4i) -> bool:
	return id.z == 0 and id.w == 0


## The player's id, if [method is_player]. From 2^63 up it has the same bits, and so is negative.
static func player_of(id: Vector4i) -> int:
	return (id.y << 32) | (id.x & _LOW_BITS)


## A player's id in decimal, or any other id as 32 hexadecimal digits.
static func text(id: Vector4i) -> String:
	if is_player(id):
		return String.num_uint64(player_of(id))
	var digits: String = ""
	for axis: int in 4:
		digits = "%08x" % (id[axis] & _LOW_BITS) + digits
	return digits
