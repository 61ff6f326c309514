using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;
using Zoneweave;
using Zoneweave.Games.Probe;

// The steps of tests/engines/README.md, with the checks that only C# needs between them.
internal sealed class Script : IDisposable
{
    private static readonly Name News = new Name("board", "news");

    private readonly Player _a = new Player("PROBE_TOKEN_A");
    private readonly Player _b = new Player("PROBE_TOKEN_B");

    // B is polled by the Unity layer, as in a game.
    private Scene _scene;

    public Script() => _scene = new Scene(_b.Client);

    private ProbeClient A => _a.Client;

    private ProbeClient B => _b.Client;

    public void Run()
    {
        Meet();
        Speak();
        Move();
        FollowTheBoard();
        SendShapes();
        RideARaft();
        Resume();
        BadInput.Try(A);
        ThrowFromAHandler();
        Print("refused");
        Print("mismatches", A.Stats.HashMismatches, B.Stats.HashMismatches);
        End();
    }

    public void Dispose()
    {
        _a.Dispose();
        _b.Dispose();
    }

    private static void Print(params object?[] words) => Console.WriteLine(
        "> " + string.Join(" ", words.Select(word => word is bool flag ? (flag ? "true" : "false") : word)));

    private static uint CountOf(Reply? reply) => ((Reply.Count)reply!).Value;

    private void Meet()
    {
        Until(() => _a.HasJoined && _b.HasJoined && A.Phase == Phase.Playing && B.Phase == Phase.Playing);
        Print("joined", _a.Id.Player?.Value, _b.Id.Player?.Value);

        Until(() => _a.Entered.Contains(_b.Id) && A.Others.Find(_b.Id) != null);
        Entity other = A.Others.Single();
        Print("sees", other.Id.Low, A.Public(other)?.Name);
        Check.That(A.Public(_a.Id)?.Name == "Ada" && A.Public(new EntityId(new PlayerId(5))) == null);

        World world = A.World!.Value;
        Print("world", world.Seed, world.ZoneSizeMm, world.TickRateHz);
        Print("lookup", A.Add(new Sum(int.MaxValue, 1)), A.Start().X);
    }

    private void Speak()
    {
        Until(() => B.Public(_a.Id)?.Said == 0 && A.Private != null);
        Print("reply", CountOf(ReplyTo(new Command.Say("héllo"))));

        Until(() => _b.Events.Count > 0);
        Print("event", _b.Events[0].Entity.Low, ((Event.Said)_b.Events[0].Event).Text);

        Until(() => B.Public(_a.Id)?.Said == 1 && A.Private?.LastSaid != null);
        Print("state", B.Public(_a.Id)?.Said, A.Private?.LastSaid);
        Check.That(_scene.Shown[_a.Id].Equals(B.Public(_a.Id)));
    }

    private void Move()
    {
        A.Press(new Input { Jump = true });
        Until(() => A.Predicted?.Jumps == 1);
        var since = Stopwatch.StartNew();
        Until(() => since.ElapsedMilliseconds >= 300);
        Print("pressed", A.Predicted?.Jumps);
        SteadyFramesAllocateNothing();

        A.SetInput(new Input { East = 1 });
        Until(() => _a.Zone != null && B.Others.Find(_a.Id)?.Position.X > 259_000);
        A.SetInput(default);
        Print("crossed", _a.Zone?.Value);
        Check.That(A.ServerPosition(_a.Id)?.X > 256_000 && A.UnsmoothedPosition()?.X > 259_000);
        _scene.CheckThatItShows(_a.Id, _b.Id);
        _scene.CheckThatAnOldInstanceGoesFirst(_a.Id);
    }

    private void SteadyFramesAllocateNothing()
    {
        for (int frame = 0; frame < 10; frame++)
        {
            Thread.Sleep(16);
            long before = Check.AllocatedBytes();
            A.SetInput(default);
            A.Poll();
            _scene.Update();
            bool hasAll = A.Private != null && A.Predicted != null && A.World != null && A.Stats.BytesUp > 0;
            foreach (Entity other in A.Others)
            {
                hasAll &= A.Public(other) != null && A.Public(other.Id) != null;
            }
            Check.That(hasAll && (frame == 0 || Check.AllocatedBytes() == before));
        }
        // The count does show an allocation.
        long start = Check.AllocatedBytes();
        Check.That(A.Sample() != null && Check.AllocatedBytes() > start);
    }

    private void FollowTheBoard()
    {
        ReplyTo(new Command.Post("news", "first"));
        Reply? answer = null;
        while (answer == null)
        {
            ulong query = B.Query(News, new Command.Read());
            Until(() => _b.Answers.TryGetValue(query, out answer));
        }
        Print("answer", CountOf(answer));

        B.Subscribe(News);
        Until(() => _b.Subscribed.Contains(News));
        Print("subscribed", B.Named(News)?.Name, B.Named(News)?.Said);

        A.Command(new Command.Post("news", "second"));
        Until(() => _b.Published.Count > 0 && B.Named(News)?.Said == 2);
        var posted = (Event.Posted)_b.Published[0];
        Print("published", posted.By.Low, posted.Text, B.Named(News)?.Said);
        B.Unsubscribe(News);
    }

    private void SendShapes()
    {
        var echo = (Reply.Echo)ReplyTo(new Command.Echo(Values.Sample()));
        Print("shapes", echo.IsSample, A.IsSample(echo.Shapes));
        Print("awkward", A.IsAwkward(A.Awkward()));
        Values.CheckAgainst(A);
    }

    private void RideARaft()
    {
        ReplyTo(new Command.Embark());
        Until(() => B.Others.Find(_a.Id)?.Carrier != null && A.Me?.Carrier != null);
        Entity rider = B.Others.Find(_a.Id)!.Value;
        Check.That(rider.Carrier.Equals(A.Me?.Carrier));
        Vec3 place = rider.LocalPosition;
        Print("rides", place.X, place.Y, place.Z, B.Others.Find(rider.Carrier!.Value)?.Yaw.Value);
        ReplyTo(new Command.Disembark());
        Until(() => A.Me?.Carrier == null && A.Others.Count == 1 && B.Others.Count == 1);
    }

    private void Resume()
    {
        _a.HasResumed = false;
        A.Cut(TimeSpan.FromMilliseconds(1500));
        ulong command = A.Command(new Command.Say("again"));
        Until(() => A.Phase == Phase.Reconnecting);
        Until(() => _a.HasResumed && _a.Replies.ContainsKey(command));
        Print("resumed", CountOf(_a.Replies[command]));
    }

    // A handler that polls is refused, and its exception neither loses nor delays another event.
    private void ThrowFromAHandler()
    {
        ulong first = A.Command(new Command.Read()), second = A.Command(new Command.Read());
        void PollAgain(ulong command, Reply reply)
        {
            if (command == first)
            {
                A.Poll();
            }
        }
        A.Reply += PollAgain;
        Check.Throws<InvalidOperationException>(() => Until(() => false));
        A.Reply -= PollAgain;
        Until(() => _a.Replies.ContainsKey(second));

        // Two replies need not come in one poll, so this sends pairs until two do.
        static void Throw(ulong command, Reply reply) => throw new FormatException();
        A.Reply += Throw;
        Exception? error = null;
        for (int tries = 0; error is not AggregateException; tries++)
        {
            Check.That(tries < 20);
            A.Command(new Command.Read());
            second = A.Command(new Command.Read());
            while (!_a.Replies.ContainsKey(second))
            {
                error = Check.Throws<Exception>(() => Until(() => false));
                Check.That(error is FormatException or AggregateException);
            }
        }
        A.Reply -= Throw;
    }

    private void End()
    {
        Check.Fails(Status.Panic, "the probe went boom", () => B.Boom());
        Check.Fails(Status.Panic, "the probe went boom", B.Poll);
        _scene.CheckThatItEmptiesAfterAPanic();
        Print("panic", CountOf(ReplyTo(new Command.Read())));

        using var again = new Player("PROBE_TOKEN_B");
        _scene = new Scene(again.Client);
        Until(() => _scene.Shown.Count == 2);
        _scene.CheckThatItEmptiesWhenDestroyed();

        A.Leave();
        Until(() => _a.Ending != null);
        Print("left", _a.Ending?.Reason);

        // The same client logs in again, and a handler may dispose of it.
        A.Connect(Player.OptionsOf("PROBE_TOKEN_A"));
        Check.That(A.Phase == Phase.Connecting && A.Me == null && A.Private == null);
        string? name = null;
        A.Joined += () =>
        {
            name = A.Public(_a.Id)?.Name;
            A.Dispose();
        };
        Until(() => A.IsDisposed);
        Check.That(name == "Ada");
    }

    private Reply ReplyTo(Command command)
    {
        ulong id = A.Command(command);
        Until(() => _a.Replies.ContainsKey(id));
        return _a.Replies[id];
    }

    private void Until(Func<bool> isDone, [CallerLineNumber] int line = 0)
    {
        for (var since = Stopwatch.StartNew(); !isDone(); Thread.Sleep(3))
        {
            if (since.Elapsed.TotalSeconds > 30)
            {
                throw new TimeoutException($"the wait at line {line}. A: {_a.Ending}. B: {_b.Ending}.");
            }
            A.Poll();
            _scene.Update();
        }
    }
}
