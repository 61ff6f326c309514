extends RefCounted
## `Shapes::sample` of the test game, built by hand.

const LEAST: int = -9223372036854775807 - 1


static func shapes() -> Probe.Shapes:
	var value: Probe.Shapes = Probe.Shapes.new()
	value.flag = true
	value.letter = 0x1F980
	value.unsigned = Probe.TupleU8U16U32U64U128.new(
		255, 65535, 4294967295, -1, ("fe" + "ff".repeat(15)).hex_decode()
	)
	value.signed = Probe.TupleI8I16I32I64I128.new(
		-128, -32768, -2147483648, LEAST, ("01" + "00".repeat(14) + "80").hex_decode()
	)
	value.text = "héllo 世🦀"
	value.bytes = [0, 1, 255]
	value.queue = [-1, 2]
	value.units = [null, null]
	value.grid = [PackedByteArray([1, 2]), PackedByteArray([3, 4]), PackedByteArray([5, 6])]
	value.set_ = ["b", "a"]
	value.by_id = {1: "one", -1: "max"}
	value.by_cell = {Probe.Cell.new(-1, 2): [true, false]}
	value.maybes = [null, [null], [7]]
	value.maybe_unit = [null]
	value.results = [Probe.ResultU8StringOk.new(1), Probe.ResultU8StringErr.new("no")]
	value.kinds = [
		Probe.KindPlain.new(),
		Probe.KindOne.new(1),
		Probe.KindTwo.new(-2, "two"),
		Probe.KindNamed.new((1 << 53) + 1, Probe.GameColor.GREEN),
	]
	value.color = Probe.GameColor.BLUE
	value.meters = -5
	value.pair.first = 1
	value.pair.second.first = true
	value.tree = Probe.GameTreeAll.new(
		[Probe.GameTreeLeaf.new(1), Probe.GameTreeNot.new(Probe.GameTreeLeaf.new(2))]
	)
	value.chain = Probe.Chain.new(1, Probe.Chain.new(2))
	value.entities = [ZoneweaveId.of_player(-1), Vector4i(-3, -1, -0x7FFF_FFFE, 1)]
	value.player = (1 << 53) + 1
	value.tick = 1 << 40
	value.pos = Vector3i(1, -2, 3)
	value.angle = 40000
	value.name = Zoneweave.Name.new("board", "news")
	return value
