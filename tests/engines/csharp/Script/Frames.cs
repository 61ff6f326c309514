using System;
using System.Diagnostics;
using System.Globalization;
using System.Threading;
using Zoneweave;
using Zoneweave.Games.Probe;

// The C# side of `cargo xtask bench engines`. tests/engines/README.md says what it must do.
internal static class Frames
{
    private const int Crowd = 1000;
    private const int WarmUpFrames = 60;

    public static long Sum { get; private set; }

    public static void Run()
    {
        var times = new long[int.Parse(Environment.GetEnvironmentVariable("PROBE_FRAMES"), CultureInfo.InvariantCulture)];
        using var client = new ProbeClient();
        // An event with no handler would not be decoded.
        client.Entered += entity => Sum++;
        client.Updated += entity => Sum++;
        client.Left += entity => Sum++;
        client.Connect(Player.OptionsOf("PROBE_TOKEN_A"));
        var since = Stopwatch.StartNew();
        long allocated = 0;
        for (int frame = -WarmUpFrames; frame < times.Length; Thread.Sleep(16))
        {
            long bytes = Check.AllocatedBytes(), start = Stopwatch.GetTimestamp();
            int seen = Frame(client);
            long time = Stopwatch.GetTimestamp() - start;
            if (seen < Crowd)
            {
                Check.That(since.Elapsed.TotalSeconds < 60);
            }
            else if (frame++ >= 0)
            {
                times[frame - 1] = time;
                allocated += Check.AllocatedBytes() - bytes;
            }
        }
        foreach (long time in times)
        {
            Console.WriteLine($"frame {(long)(time * 1e9 / Stopwatch.Frequency)}");
        }
        Console.WriteLine($"allocated {allocated}");
        client.Leave();
        for (since.Restart(); client.Phase != Phase.Disconnected && since.Elapsed.TotalSeconds < 1; Thread.Sleep(5))
        {
            client.Poll();
        }
    }

    private static int Frame(ProbeClient client)
    {
        client.Poll();
        long sum = 0;
        foreach (ref readonly Entity other in client.Others)
        {
            sum += other.Position.X + other.Position.Y + other.Position.Z + client.Public(other)!.Said;
        }
        Sum += sum;
        return client.Others.Count;
    }
}
