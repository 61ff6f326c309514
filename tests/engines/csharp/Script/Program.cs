using System;
using System.IO;
using System.Text;

internal static class Program
{
    private static void Main(string[] args)
    {
        Console.SetOut(new StreamWriter(Console.OpenStandardOutput(), new UTF8Encoding(false)) { AutoFlush = true });
        if (args.Length == 1 && args[0] == "frames")
        {
            Frames.Run();
            return;
        }
        using var script = new Script();
        script.Run();
    }
}
