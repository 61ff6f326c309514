#nullable enable
using System;
using System.Collections.Generic;

namespace Zoneweave
{
    /// <summary>
    /// Compares collections by what they hold, as Rust does. Generated types use these. So can a dictionary of your
    /// own whose keys are collections.
    /// </summary>
    public static class Equality
    {
        /// <summary>For a type that is no collection.</summary>
        public static IEqualityComparer<T> Of<T>() => EqualityComparer<T>.Default;

        /// <summary>For a list or an array.</summary>
        public static IEqualityComparer<IReadOnlyList<T>?> List<T>(IEqualityComparer<T> item) =>
            new ByFunctions<IReadOnlyList<T>?>(
                (left, right) =>
                {
                    bool isEqual = left!.Count == right!.Count;
                    for (int index = 0; isEqual && index < left.Count; index++)
                    {
                        isEqual = item.Equals(left[index], right[index]);
                    }
                    return isEqual;
                },
                list =>
                {
                    int hash = 1;
                    for (int index = 0; index < list!.Count; index++)
                    {
                        hash = Hash(hash, item, list[index]);
                    }
                    return hash;
                });

        /// <summary>For a set. The set's own comparer plays no part.</summary>
        public static IEqualityComparer<HashSet<T>?> Set<T>(IEqualityComparer<T> item) =>
            Unordered<HashSet<T>?, T>(item);

        /// <summary>For a map. The dictionary's own comparer plays no part.</summary>
        public static IEqualityComparer<Dictionary<TKey, TValue>?> Map<TKey, TValue>(
            IEqualityComparer<TKey> key, IEqualityComparer<TValue> value)
            where TKey : notnull =>
            Unordered<Dictionary<TKey, TValue>?, KeyValuePair<TKey, TValue>>(
                new ByFunctions<KeyValuePair<TKey, TValue>>(
                    (left, right) => key.Equals(left.Key, right.Key) && value.Equals(left.Value, right.Value),
                    entry => Hash(Hash(1, key, entry.Key), value, entry.Value)));

        /// <summary>For an <see cref="Zoneweave.Optional{T}"/> of a collection.</summary>
        public static IEqualityComparer<Optional<T>> Optional<T>(IEqualityComparer<T> some) =>
            new ByFunctions<Optional<T>>(
                (left, right) =>
                    left.HasValue == right.HasValue && (!left.HasValue || some.Equals(left.Value, right.Value)),
                optional => optional.HasValue ? Hash(1, some, optional.Value) : 0);

        /// <summary>For a nullable <see cref="Zoneweave.Optional{T}"/> of a collection.</summary>
        public static IEqualityComparer<T?> Nullable<T>(IEqualityComparer<T> some) where T : struct =>
            new ByFunctions<T?>(
                (left, right) => some.Equals(left!.Value, right!.Value), value => Hash(1, some, value!.Value));

        /// <summary>Mixes one more value into a hash.</summary>
        public static int Hash<T>(int hash, IEqualityComparer<T> comparer, T value) =>
            unchecked((hash * 486187739) + (value is null ? 0 : comparer.GetHashCode(value)));

        private static ByFunctions<TItems> Unordered<TItems, T>(IEqualityComparer<T> item)
            where TItems : IEnumerable<T>? =>
            new ByFunctions<TItems>(
                (left, right) => new HashSet<T>(left, item).SetEquals(right),
                items =>
                {
                    int hash = 1;
                    foreach (T each in new HashSet<T>(items, item))
                    {
                        hash = unchecked(hash + Hash(0, item, each));
                    }
                    return hash;
                });

        /// <summary>Its functions are never given null.</summary>
        private sealed class ByFunctions<T> : IEqualityComparer<T>
        {
            private readonly Func<T, T, bool> _equals;
            private readonly Func<T, int> _hash;

            public ByFunctions(Func<T, T, bool> equals, Func<T, int> hash)
            {
                _equals = equals;
                _hash = hash;
            }

            public bool Equals(T left, T right) =>
                left is null || right is null ? left is null && right is null : _equals(left, right);

            public int GetHashCode(T value) => value is null ? 0 : _hash(value);
        }
    }
}
