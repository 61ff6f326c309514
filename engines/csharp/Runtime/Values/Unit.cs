#nullable enable
using System;

namespace Zoneweave
{
    /// <summary>Rust's <c>()</c>, which has one value.</summary>
    public readonly struct Unit : IEquatable<Unit>
    {
        /// <summary>Whether they are equal.</summary>
        public static bool operator ==(Unit left, Unit right) => left.Equals(right);

        /// <summary>Whether they differ.</summary>
        public static bool operator !=(Unit left, Unit right) => !left.Equals(right);

        /// <inheritdoc/>
        public bool Equals(Unit other) => true;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is Unit other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => 0;

        /// <inheritdoc/>
        public override string ToString() => "()";
    }
}
