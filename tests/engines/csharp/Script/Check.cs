using System;
using System.Runtime.CompilerServices;
using Zoneweave;

internal static class Check
{
    // Both runtimes have this method, but .NET Standard 2.0 lacks it.
    public static readonly Func<long> AllocatedBytes = (Func<long>)Delegate.CreateDelegate(
        typeof(Func<long>), typeof(GC).GetMethod("GetAllocatedBytesForCurrentThread"));

    public static void That(bool isTrue, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0)
    {
        if (!isTrue)
        {
            throw new InvalidOperationException($"the check at {file}:{line} failed");
        }
    }

    public static T Throws<T>(Action action) where T : Exception
    {
        try
        {
            action();
        }
        catch (T error)
        {
            return error;
        }
        throw new InvalidOperationException($"no {typeof(T).Name} was thrown");
    }

    public static void Fails(Status status, string words, Action action)
    {
        ZoneweaveException error = Throws<ZoneweaveException>(action);
        if (error.Status != status || !error.Message.Contains(words))
        {
            throw new InvalidOperationException($"expected {status} with `{words}`, and got {error.Status}", error);
        }
    }
}
