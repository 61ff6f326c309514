#nullable enable
using System;
using System.Collections.Generic;

namespace Zoneweave
{
    /// <summary>
    /// Rust's <c>Option</c> where null cannot stand for <c>None</c>: directly inside another <c>Option</c>, or as a
    /// key. Its default is <c>None</c>.
    /// </summary>
    public readonly struct Optional<T> : IEquatable<Optional<T>>
    {
        private readonly T _value;

        /// <summary>Makes a <c>Some</c>.</summary>
        public Optional(T value)
        {
            _value = value;
            HasValue = true;
        }

        /// <summary>Whether it is <c>Some</c>.</summary>
        public bool HasValue { get; }

        /// <summary>Throws for <c>None</c>.</summary>
        public T Value => HasValue ? _value : throw new InvalidOperationException("The Optional has no value.");

        /// <summary>Whether they are equal.</summary>
        public static bool operator ==(Optional<T> left, Optional<T> right) => left.Equals(right);

        /// <summary>Whether they differ.</summary>
        public static bool operator !=(Optional<T> left, Optional<T> right) => !left.Equals(right);

        /// <inheritdoc/>
        public bool Equals(Optional<T> other) =>
            HasValue == other.HasValue && EqualityComparer<T>.Default.Equals(_value, other._value);

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is Optional<T> other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => HasValue ? Equality.Hash(1, EqualityComparer<T>.Default, _value) : 0;

        /// <inheritdoc/>
        public override string ToString() => HasValue ? $"Some({Printing.Text(_value)})" : "None";
    }
}
