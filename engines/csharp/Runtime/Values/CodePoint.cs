#nullable enable
using System;

namespace Zoneweave
{
    /// <summary>Rust's <c>char</c>: any Unicode scalar value, which C#'s <c>char</c> is too small for.</summary>
    public readonly struct CodePoint : IEquatable<CodePoint>
    {
        /// <summary>Throws for a surrogate, and for a number past U+10FFFF.</summary>
        public CodePoint(int value)
        {
            bool isScalar = value is (>= 0 and < 0xD800) or (> 0xDFFF and <= 0x10FFFF);
            Value = isScalar ? value : throw new ArgumentOutOfRangeException(nameof(value));
        }

        /// <summary>Its number.</summary>
        public int Value { get; }

        /// <summary>Whether they are equal.</summary>
        public static bool operator ==(CodePoint left, CodePoint right) => left.Equals(right);

        /// <summary>Whether they differ.</summary>
        public static bool operator !=(CodePoint left, CodePoint right) => !left.Equals(right);

        /// <inheritdoc/>
        public bool Equals(CodePoint other) => Value == other.Value;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is CodePoint other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => Value;

        /// <inheritdoc/>
        public override string ToString() => char.ConvertFromUtf32(Value);
    }
}
