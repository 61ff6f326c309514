#nullable enable
using System;
using System.Collections.Generic;
using System.Numerics;
using System.Text;

namespace Zoneweave
{
    /// <summary>
    /// For generated code: writes the flat form, in which values go to the game's library. It refuses what C# allows
    /// and the Rust type does not.
    /// </summary>
    public sealed class FlatWriter
    {
        // Deeper than the library reads. A value that holds itself stops here, before the stack overflows.
        private const int MaxDepth = 600;

        private static readonly Encoding StrictUtf8 = new UTF8Encoding(false, throwOnInvalidBytes: true);

        private byte[] _buffer = new byte[256];
        private int _depth;

        internal FlatWriter() { }

        internal byte[] Buffer => _buffer;

        internal int Count { get; private set; }

        /// <summary>Writes a <c>bool</c>.</summary>
        public void Bool(bool value) => Number(value ? 1UL : 0UL, 1);

        /// <summary>Writes a <c>u8</c>.</summary>
        public void U8(byte value) => Number(value, 1);

        /// <summary>Writes a <c>u16</c>.</summary>
        public void U16(ushort value) => Number(value, 2);

        /// <summary>Writes a <c>u32</c>.</summary>
        public void U32(uint value) => Number(value, 4);

        /// <summary>Writes a <c>u64</c>.</summary>
        public void U64(ulong value) => Number(value, 8);

        /// <summary>Writes a <c>u128</c>.</summary>
        public void U128(BigInteger value) => Wide(value, (value >> 128).IsZero, "a u128");

        /// <summary>Writes an <c>i8</c>.</summary>
        public void I8(sbyte value) => Number(unchecked((ulong)value), 1);

        /// <summary>Writes an <c>i16</c>.</summary>
        public void I16(short value) => Number(unchecked((ulong)value), 2);

        /// <summary>Writes an <c>i32</c>.</summary>
        public void I32(int value) => Number(unchecked((ulong)value), 4);

        /// <summary>Writes an <c>i64</c>.</summary>
        public void I64(long value) => Number(unchecked((ulong)value), 8);

        /// <summary>Writes an <c>i128</c>.</summary>
        public void I128(BigInteger value) => Wide(value, value >> 127 == (value.Sign < 0 ? -1 : 0), "an i128");

        /// <summary>Writes a <c>char</c>.</summary>
        public void CodePoint(CodePoint value) => I32(value.Value);

        /// <summary>Writes an <c>EntityId</c>.</summary>
        public void EntityId(EntityId value)
        {
            U64(value.High);
            U64(value.Low);
        }

        /// <summary>Writes a <c>String</c>.</summary>
        public void Text(string value)
        {
            int count;
            try
            {
                count = StrictUtf8.GetByteCount(NotNull(value));
            }
            catch (EncoderFallbackException)
            {
                throw Bad("A string has half of a surrogate pair, which UTF-8 cannot hold.");
            }
            I32(count);
            int start = Take(count);
            StrictUtf8.GetBytes(value, 0, value.Length, _buffer, start);
        }

        /// <summary>Writes a <c>Vec&lt;u8&gt;</c>.</summary>
        public void Bytes(byte[] value)
        {
            I32(NotNull(value).Length);
            int start = Take(value.Length);
            value.CopyTo(_buffer, start);
        }

        /// <summary>Writes an array.</summary>
        public void Array<T>(T[] value, int length, Action<FlatWriter, T> item)
        {
            if (NotNull(value).Length != length)
            {
                throw Bad($"An array has {value.Length} items, and its Rust type has {length}.");
            }
            foreach (T each in value)
            {
                item(this, each);
            }
        }

        /// <summary>Writes a list.</summary>
        public void List<T>(List<T> value, Action<FlatWriter, T> item)
        {
            I32(NotNull(value).Count);
            foreach (T each in value)
            {
                item(this, each);
            }
        }

        /// <summary>Writes a set.</summary>
        public void Set<T>(HashSet<T> value, Action<FlatWriter, T> item)
        {
            I32(NotNull(value).Count);
            foreach (T each in value)
            {
                item(this, each);
            }
        }

        /// <summary>Writes a map.</summary>
        public void Map<TKey, TValue>(
            Dictionary<TKey, TValue> map, Action<FlatWriter, TKey> key, Action<FlatWriter, TValue> value)
            where TKey : notnull
        {
            I32(NotNull(map).Count);
            foreach (KeyValuePair<TKey, TValue> each in map)
            {
                key(this, each.Key);
                value(this, each.Value);
            }
        }

        /// <summary>Writes an <c>Option</c> of a struct.</summary>
        public void NullableValue<T>(T? value, Action<FlatWriter, T> some) where T : struct =>
            Optional(value.HasValue ? new Optional<T>(value.Value) : default, some);

        /// <summary>Writes an <c>Option</c> of a class.</summary>
        public void NullableObject<T>(T? value, Action<FlatWriter, T> some) where T : class =>
            Optional(value is null ? default : new Optional<T>(value), some);

        /// <summary>Writes an <c>Option</c> that null cannot stand for.</summary>
        public void Optional<T>(Optional<T> value, Action<FlatWriter, T> some)
        {
            Bool(value.HasValue);
            if (value.HasValue)
            {
                some(this, value.Value);
            }
        }

        /// <summary>Starts on the fields of an object.</summary>
        public void Enter(object value)
        {
            NotNull(value);
            if (++_depth > MaxDepth)
            {
                throw Bad("A value is nested too deeply, or holds itself.");
            }
        }

        /// <summary>Ends what <see cref="Enter"/> started.</summary>
        public void Exit() => _depth--;

        internal void Clear() => Count = _depth = 0;

        private static ZoneweaveException Bad(string why) => new ZoneweaveException(Status.BadValue, why);

        private static T NotNull<T>(T value) where T : class =>
            value ?? throw Bad("A value is null, and its Rust type is not an Option.");

        private void Wide(BigInteger value, bool fits, string type)
        {
            if (!fits)
            {
                throw Bad($"A number does not fit {type}.");
            }
            U64((ulong)(value & ulong.MaxValue));
            U64((ulong)((value >> 64) & ulong.MaxValue));
        }

        private void Number(ulong value, int width)
        {
            for (int index = Take(width); index < Count; index++, value >>= 8)
            {
                _buffer[index] = unchecked((byte)value);
            }
        }

        private int Take(int count)
        {
            int start = Count;
            Count = checked(start + count);
            if (Count > _buffer.Length)
            {
                System.Array.Resize(ref _buffer, Math.Max(Count, _buffer.Length * 2));
            }
            return start;
        }
    }
}
