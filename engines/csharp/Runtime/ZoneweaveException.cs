#nullable enable
using System;

namespace Zoneweave
{
    /// <summary>The outcome of a call to the game's library.</summary>
    public enum Status
    {
        /// <summary>It worked.</summary>
        Ok = 0,
        /// <summary>There is no such thing now.</summary>
        None = 1,
        /// <summary>A pointer was null.</summary>
        Null = -1,
        /// <summary>The library has no such client.</summary>
        BadHandle = -2,
        /// <summary>A buffer was too short.</summary>
        ShortBuffer = -3,
        /// <summary>A value is not one that its Rust type can hold.</summary>
        BadValue = -4,
        /// <summary>The bindings were generated from another version of the game than the library's.</summary>
        StaleBindings = -5,
        /// <summary>The game's code panicked. The client can now only be disposed of.</summary>
        Panic = -6,
        /// <summary>The client cannot do that, and the message says why.</summary>
        Refused = -7,
    }

    /// <summary>A call to the game's library failed.</summary>
    public sealed class ZoneweaveException : Exception
    {
        internal ZoneweaveException(Status status, string message) : base(message) => Status = status;

        /// <summary>What sort of failure it was.</summary>
        public Status Status { get; }
    }
}
