#nullable enable
using System;
using System.Collections;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

namespace Zoneweave
{
    /// <summary>
    /// The other entities in view as of the latest poll. A <c>foreach</c> over it allocates nothing.
    /// </summary>
    public sealed class EntityList : IReadOnlyList<Entity>
    {
        private readonly Dictionary<EntityId, int> _indexes = new Dictionary<EntityId, int>();
        private Entity[] _entities = new Entity[16];
        private bool _areIndexesFresh;

        internal EntityList() { }

        /// <inheritdoc/>
        public int Count { get; private set; }

        /// <summary>An entity's index may change with each poll, unlike its <see cref="Entity.Slot"/>.</summary>
        public ref readonly Entity this[int index]
        {
            get
            {
                if ((uint)index >= (uint)Count)
                {
                    throw new ArgumentOutOfRangeException(nameof(index));
                }
                return ref _entities[index];
            }
        }

        Entity IReadOnlyList<Entity>.this[int index] => this[index];

        /// <summary>The entity with this id, if it is in view.</summary>
        public Entity? Find(EntityId id)
        {
            // Most polls leave the order as it was, so the indexes are made again only after a miss.
            if (_indexes.TryGetValue(id, out int index) && index < Count && _entities[index].Id == id)
            {
                return _entities[index];
            }
            if (_areIndexesFresh)
            {
                return null;
            }
            _indexes.Clear();
            for (index = 0; index < Count; index++)
            {
                _indexes[_entities[index].Id] = index;
            }
            _areIndexesFresh = true;
            return Find(id);
        }

        /// <summary>For <c>foreach</c>.</summary>
        public Enumerator GetEnumerator() => new Enumerator(_entities, Count);

        IEnumerator<Entity> IEnumerable<Entity>.GetEnumerator() => GetEnumerator();

        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

        internal Frame Poll(NativeClient native, ulong nowMicros)
        {
            Frame frame = native.Poll(nowMicros, ref _entities);
            Count = (int)frame.Others;
            _areIndexesFresh = false;
            return frame;
        }

        internal void Clear()
        {
            Count = 0;
            _areIndexesFresh = false;
        }

        /// <summary>Goes through the entities without copying them.</summary>
        public struct Enumerator : IEnumerator<Entity>
        {
            private readonly Entity[] _entities;
            private readonly int _count;
            private int _index;

            internal Enumerator(Entity[] entities, int count)
            {
                _entities = entities;
                _count = count;
                _index = -1;
            }

            /// <summary>The entity that has been reached.</summary>
            public readonly ref readonly Entity Current
            {
                [MethodImpl(MethodImplOptions.AggressiveInlining)]
                get => ref _entities[_index];
            }

            readonly Entity IEnumerator<Entity>.Current => Current;

            readonly object IEnumerator.Current => Current;

            /// <inheritdoc/>
            [MethodImpl(MethodImplOptions.AggressiveInlining)]
            public bool MoveNext() => ++_index < _count;

            /// <inheritdoc/>
            public void Reset() => _index = -1;

            /// <inheritdoc/>
            public readonly void Dispose() { }
        }
    }
}
