using System;
using System.Numerics;
using Zoneweave;
using Zoneweave.Games.Probe;

internal static class BadInput
{
    public static void Try(ProbeClient playing)
    {
        Check.Fails(Status.StaleBindings, "bindings", () => new StaleClient().Dispose());

        var idle = new ProbeClient();
        idle.Poll();
        Check.That(idle.Phase == Phase.Disconnected && idle.Me == null && idle.World == null);
        Check.Fails(Status.Refused, "connect", () => idle.Command(new Command.Read()));
        Check.Fails(Status.None, "map", () => idle.Start());
        idle.Dispose();
        idle.Dispose();
        Check.Throws<ObjectDisposedException>(idle.Poll);
        Check.Throws<ObjectDisposedException>(() => idle.SetInput(default));

        Check.Fails(Status.Refused, "already", () => playing.Connect(Player.OptionsOf("PROBE_TOKEN_A")));
        Check.Fails(Status.BadValue, "surrogate", () => playing.Command(new Command.Say("\ud800")));
        Check.Fails(Status.BadValue, "null", () => playing.Command(new Command.Say(null!)));
        Check.Fails(Status.BadValue, "null", () => playing.Command(null!));
        Check.Throws<ArgumentOutOfRangeException>(() => _ = new CodePoint(0xd800));
        Check.Throws<ArgumentOutOfRangeException>(() => _ = playing.Others[playing.Others.Count]);
        var changes = new (string, Action<Shapes>)[]
        {
            ("u128", shapes => shapes.Unsigned.Item5 = -1),
            ("u128", shapes => shapes.Unsigned.Item5 = BigInteger.One << 128),
            ("i128", shapes => shapes.Signed.Item5 = BigInteger.One << 127),
            ("i128", shapes => shapes.Signed.Item5 = -1 - (BigInteger.One << 127)),
            ("array", shapes => shapes.Grid[0] = new byte[3]),
            ("holds itself", shapes => shapes.Chain.Next = shapes.Chain),
            ("", shapes => shapes.Color = (Color)3),
        };
        foreach ((string words, Action<Shapes> change) in changes)
        {
            Shapes bad = Values.Sample();
            change(bad);
            Check.Fails(Status.BadValue, words, () => playing.Command(new Command.Echo(bad)));
        }

        playing.Poll();
        Check.That(playing.Phase == Phase.Playing && playing.IsSample(Values.Sample()));
    }

    // Bindings with a wrong stamp, which never get as far as a value.
    private sealed class StaleClient : GameClient<Unit, Unit, Unit?, Unit?, Unit?>
    {
        public StaleClient() : base(stamp: 1) { }

        protected override void WriteOptions(FlatWriter writer, Options value) { }
        protected override void WriteName(FlatWriter writer, Name value) { }
        protected override void WriteInput(FlatWriter writer, Unit value) { }
        protected override void WriteCommand(FlatWriter writer, Unit value) { }
        protected override void RaiseEvent(FlatReader reader) { }
        protected override World ReadWorld(FlatReader reader) => default;
        protected override Stats ReadStats(FlatReader reader) => default;
        protected override Unit? ReadPublic(FlatReader reader) => null;
        protected override Unit? ReadPrivate(FlatReader reader) => null;
        protected override Unit? ReadPredicted(FlatReader reader) => null;
    }
}
