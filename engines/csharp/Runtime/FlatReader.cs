#nullable enable
using System;
using System.Collections.Generic;
using System.Numerics;
using System.Text;

namespace Zoneweave
{
    /// <summary>For generated code: reads the flat form, in which values come from the game's library.</summary>
    public sealed class FlatReader
    {
        private int _at;
        private int _end;

        internal FlatReader() { }

        internal byte[] Buffer { get; private set; } = new byte[256];

        /// <summary>Reads a <c>bool</c>.</summary>
        public bool Bool() => U8() != 0;

        /// <summary>Reads a <c>u8</c>.</summary>
        public byte U8() => Buffer[Take(1)];

        /// <summary>Reads a <c>u16</c>.</summary>
        public ushort U16() => (ushort)Number(2);

        /// <summary>Reads a <c>u32</c>.</summary>
        public uint U32() => (uint)Number(4);

        /// <summary>Reads a <c>u64</c>.</summary>
        public ulong U64() => Number(8);

        /// <summary>Reads a <c>u128</c>.</summary>
        public BigInteger U128() => U64() + ((BigInteger)U64() << 64);

        /// <summary>Reads an <c>i8</c>.</summary>
        public sbyte I8() => unchecked((sbyte)U8());

        /// <summary>Reads an <c>i16</c>.</summary>
        public short I16() => unchecked((short)U16());

        /// <summary>Reads an <c>i32</c>.</summary>
        public int I32() => unchecked((int)U32());

        /// <summary>Reads an <c>i64</c>.</summary>
        public long I64() => unchecked((long)U64());

        /// <summary>Reads an <c>i128</c>.</summary>
        public BigInteger I128() => U64() + ((BigInteger)I64() << 64);

        /// <summary>Reads a <c>char</c>.</summary>
        public CodePoint CodePoint() => new CodePoint(I32());

        /// <summary>Reads an <c>EntityId</c>.</summary>
        public EntityId EntityId() => new EntityId(U64(), U64());

        /// <summary>Reads a <c>String</c>.</summary>
        public string Text()
        {
            int count = I32();
            return Encoding.UTF8.GetString(Buffer, Take(count), count);
        }

        /// <summary>Reads a <c>Vec&lt;u8&gt;</c>.</summary>
        public byte[] Bytes()
        {
            int count = I32(), start = Take(count);
            var bytes = new byte[count];
            System.Buffer.BlockCopy(Buffer, start, bytes, 0, count);
            return bytes;
        }

        /// <summary>Reads an array.</summary>
        public T[] Array<T>(int length, Func<FlatReader, T> item)
        {
            var items = new T[length];
            for (int index = 0; index < length; index++)
            {
                items[index] = item(this);
            }
            return items;
        }

        /// <summary>Reads a list.</summary>
        public List<T> List<T>(Func<FlatReader, T> item)
        {
            int count = I32();
            var items = new List<T>(count);
            while (items.Count < count)
            {
                items.Add(item(this));
            }
            return items;
        }

        /// <summary>Reads a set.</summary>
        public HashSet<T> Set<T>(IEqualityComparer<T> comparer, Func<FlatReader, T> item)
        {
            var items = new HashSet<T>(comparer);
            for (int left = I32(); left > 0; left--)
            {
                items.Add(item(this));
            }
            return items;
        }

        /// <summary>Reads a map.</summary>
        public Dictionary<TKey, TValue> Map<TKey, TValue>(
            IEqualityComparer<TKey> comparer, Func<FlatReader, TKey> key, Func<FlatReader, TValue> value)
            where TKey : notnull
        {
            int count = I32();
            var map = new Dictionary<TKey, TValue>(count, comparer);
            for (; count > 0; count--)
            {
                map[key(this)] = value(this);
            }
            return map;
        }

        /// <summary>What to throw for an index that is no variant's.</summary>
        public static ZoneweaveException NoSuchVariant() =>
            new ZoneweaveException(Status.BadValue, "The library gave a variant that the bindings lack.");

        /// <summary>Makes room for a value. What the buffer held is lost.</summary>
        internal void Reserve(int count) => Buffer = new byte[Math.Max(count, Buffer.Length * 2)];

        /// <summary>Starts on the value that has been put in the buffer.</summary>
        internal FlatReader Start(int count)
        {
            _at = 0;
            _end = count;
            return this;
        }

        private ulong Number(int width)
        {
            int start = Take(width);
            ulong number = 0;
            for (int index = start + width - 1; index >= start; index--)
            {
                number = (number << 8) | Buffer[index];
            }
            return number;
        }

        private int Take(int count)
        {
            if (count < 0 || count > _end - _at)
            {
                throw new ZoneweaveException(Status.BadValue, "The library gave a shorter value than the bindings read.");
            }
            _at += count;
            return _at - count;
        }
    }
}
