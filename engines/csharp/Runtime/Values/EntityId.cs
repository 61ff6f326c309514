#nullable enable
using System;
using System.Runtime.InteropServices;

namespace Zoneweave
{
    /// <summary>An entity's id. It is never reused, and it stays the same across borders and restarts.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public readonly struct EntityId : IEquatable<EntityId>
    {
        /// <summary>The high half, which is 0 for a player.</summary>
        public readonly ulong High;

        /// <summary>The low half, which for a player is the player's id.</summary>
        public readonly ulong Low;

        /// <summary>From its halves.</summary>
        public EntityId(ulong high, ulong low)
        {
            High = high;
            Low = low;
        }

        /// <summary>The id of a player's entity.</summary>
        public EntityId(PlayerId player) : this(0, player.Value) { }

        /// <summary>The player that this entity is, if it is one.</summary>
        public PlayerId? Player => High == 0 ? new PlayerId(Low) : (PlayerId?)null;

        /// <summary>Whether they are equal.</summary>
        public static bool operator ==(EntityId left, EntityId right) => left.Equals(right);

        /// <summary>Whether they differ.</summary>
        public static bool operator !=(EntityId left, EntityId right) => !left.Equals(right);

        /// <inheritdoc/>
        public bool Equals(EntityId other) => Low == other.Low && High == other.High;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is EntityId other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => unchecked((High.GetHashCode() * 486187739) + Low.GetHashCode());

        /// <inheritdoc/>
        public override string ToString() => High == 0 ? $"p{Low}" : $"e{High >> 32}.{High & uint.MaxValue}.{Low}";
    }
}
