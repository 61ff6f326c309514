using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using Zoneweave;
using Zoneweave.Games.Probe;

internal static class Values
{
    public static Shapes Sample() => new Shapes(
        unit: default,
        flag: true,
        letter: new CodePoint(0x1f980),
        unsigned: new(byte.MaxValue, ushort.MaxValue, uint.MaxValue, ulong.MaxValue, (BigInteger.One << 128) - 2),
        signed: new(sbyte.MinValue, short.MinValue, int.MinValue, long.MinValue, 1 - (BigInteger.One << 127)),
        text: "h\u00e9llo \u4e16\U0001f980",
        bytes: new byte[] { 0, 1, 255 },
        queue: new() { -1, 2 },
        units: new() { default, default },
        grid: new[] { new byte[] { 1, 2 }, new byte[] { 3, 4 }, new byte[] { 5, 6 } },
        empty: Array.Empty<uint>(),
        set: new() { "b", "a" },
        byId: new() { [ulong.MaxValue] = "max", [1] = "one" },
        byCell: new() { [new Cell(-1, 2)] = new() { true, false } },
        maybes: new() { null, default(Optional<byte>), new Optional<byte>(7) },
        maybeUnit: default(Unit),
        results: new() { new ResultU8String.Ok(1), new ResultU8String.Err("no") },
        kinds: new()
        {
            new Kind.Plain(),
            new Kind.One(1),
            new Kind.Two(-2, "two"),
            new Kind.Named((1UL << 53) + 1, Color.Green),
        },
        color: Color.Blue,
        marker: default,
        meters: new Meters(-5),
        pair: new(1, new(true, "")),
        tree: new Tree.All(new() { new Tree.Leaf(1), new Tree.Not(new Tree.Leaf(2)) }),
        chain: new Chain(1, new Chain(2, null)),
        entities: new() { new(new PlayerId(ulong.MaxValue)), new(0x0000_0001_8000_0002, 0xffff_ffff_ffff_fffd) },
        player: new PlayerId((1UL << 53) + 1),
        tick: new Tick(1UL << 40),
        pos: new Vec3(1, -2, 3),
        angle: new Angle(40_000),
        name: new Name("board", "news"));

    public static void CheckAgainst(ProbeClient client)
    {
        Shapes read = client.Sample();
        Check.That(read == Sample() && read.GetHashCode() == Sample().GetHashCode());
        Check.That(read.ByCell[new Cell(-1, 2)].Count == 2);
        var changes = new Action<Shapes>[]
        {
            shapes => shapes.Bytes[2] = 3,
            shapes => shapes.Grid[2][1] = 0,
            shapes => shapes.Queue.Add(0),
            shapes => shapes.Set.Add("c"),
            shapes => shapes.ByCell[new Cell(-1, 2)][1] = true,
            shapes => shapes.Maybes[1] = null,
            shapes => shapes.Kinds[1] = new Kind.Plain(),
            shapes => shapes.Chain.Next!.Next = new Chain(3, null),
        };
        foreach (Action<Shapes> change in changes)
        {
            Shapes changed = Sample();
            change(changed);
            Check.That(changed != read && !client.IsSample(changed));
        }

        // Longer than the buffers are at first, both ways.
        read.Text = new string('x', 100_000);
        Check.That(client.Describe(read).Contains(read.Text));

        var maybes = new Optional<byte>?[] { null, default(Optional<byte>), new Optional<byte>(0) };
        Check.That(maybes.Select(client.Delete).SequenceEqual(maybes) && client.PollLookup() == default);
        Check.That(client.Awkward() is { Class: 1, EqualsValue: 17, AwkwardValue: 22, AB: 23, ABValue2: 25 });

        var byBytes = new HashSet<byte[]>(Equality.List(Equality.Of<byte>())) { read.Bytes };
        Check.That(byBytes.Contains(Sample().Bytes));
        Check.That(new Event.Said("a\n").ToString() == "Said { Text = \"a\\u000a\" }");
        Check.That(!new Options("host:1", "secret", new Trust.PublicRoots()).ToString().Contains("secret"));
    }
}
