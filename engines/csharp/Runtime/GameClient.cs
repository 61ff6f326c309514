#nullable enable
using System;
using System.Runtime.CompilerServices;
using static Zoneweave.NativeClient;

namespace Zoneweave
{
    /// <summary>
    /// The part of a client that has a game's types, from which the generated client derives. State is decoded when
    /// it is first read after a change, and the same object is given until the next change. The three types of
    /// state are nullable.
    /// </summary>
    public abstract class GameClient<TInput, TCommand, TPublic, TPrivate, TPredicted> : Client
    {
        private Cached<TPublic>[] _slots = Array.Empty<Cached<TPublic>>();
        private Cached<TPublic> _own;
        private Cached<TPrivate> _private;
        private Cached<TPredicted> _predicted;

        /// <summary>Throws unless the library was built from the same types as the bindings.</summary>
        protected GameClient(ulong stamp) : base(stamp) { }

        /// <summary>The state that only this player sees, or null until it has come.</summary>
        public TPrivate Private
        {
            get
            {
                if (_private.Revision != Frame.PrivateRevision)
                {
                    TPrivate value = Library.Get(Getter.Private) is { } reader ? ReadPrivate(reader) : default!;
                    _private = new Cached<TPrivate>(Frame.PrivateRevision, value);
                }
                return _private.Value;
            }
        }

        /// <summary>The player's predicted state, or null until it has come.</summary>
        public TPredicted Predicted
        {
            get
            {
                if (_predicted.Revision != Frame.PredictedRevision)
                {
                    TPredicted value = Library.Get(Getter.Predicted) is { } reader ? ReadPredicted(reader) : default!;
                    _predicted = new Cached<TPredicted>(Frame.PredictedRevision, value);
                }
                return _predicted.Value;
            }
        }

        /// <summary>The public state of <see cref="Client.Me"/>, or of one of <see cref="Client.Others"/>.</summary>
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public TPublic Public(in Entity entity)
        {
            // This runs for every entity in every frame, so it makes no call: Mono would not inline one.
            // The slot and the revision tell one entity from another, so the cache need not hold ids.
            Cached<TPublic>[] slots = _slots;
            int slot = entity.Slot;
            if ((uint)slot < (uint)slots.Length && slots[slot].Revision == entity.Revision)
            {
                return slots[slot].Value;
            }
            return Refresh(entity);
        }

        /// <summary>An entity's public state, the player's own too, or null if it is not in view.</summary>
        public TPublic Public(EntityId id)
        {
            Entity? entity = id == Frame.Me.Id ? Me : Others.Find(id);
            return entity is { } found ? Public(found) : Fetch(id);
        }

        /// <summary>The public state of a named entity, or null without a subscription. Each call decodes it.</summary>
        public TPublic Named(Name name)
        {
            WriteName(Library.Argument(), name);
            return Library.Get(Getter.Named) is { } reader ? ReadPublic(reader) : default!;
        }

        /// <summary>Sets the input of every tick, until it is set again.</summary>
        public void SetInput(TInput input)
        {
            WriteInput(Library.Argument(), input);
            Library.Set(Setter.Input);
        }

        /// <summary>Lays the fields that are not zero over the held input, for exactly one tick.</summary>
        public void Press(TInput input)
        {
            WriteInput(Library.Argument(), input);
            Library.Set(Setter.Press);
        }

        /// <summary>Sends a command, and returns the number that its <c>Reply</c> or <c>Failed</c> event has.</summary>
        public ulong Command(TCommand command)
        {
            WriteCommand(Library.Argument(), command);
            return Library.Command();
        }

        /// <summary>
        /// Asks a named entity, and returns the number that the <c>Answer</c> or <c>QueryFailed</c> event has.
        /// </summary>
        public ulong Query(Name name, TCommand question)
        {
            FlatWriter writer = Library.Argument();
            WriteName(writer, name);
            int nameBytes = writer.Count;
            WriteCommand(writer, question);
            return Library.Query(nameBytes);
        }

        /// <summary>For generated code.</summary>
        protected abstract void WriteInput(FlatWriter writer, TInput value);

        /// <summary>For generated code.</summary>
        protected abstract void WriteCommand(FlatWriter writer, TCommand value);

        /// <summary>For generated code.</summary>
        protected abstract TPublic ReadPublic(FlatReader reader);

        /// <summary>For generated code.</summary>
        protected abstract TPrivate ReadPrivate(FlatReader reader);

        /// <summary>For generated code.</summary>
        protected abstract TPredicted ReadPredicted(FlatReader reader);

        private protected override void Forget()
        {
            base.Forget();
            Array.Clear(_slots, 0, _slots.Length);
            _own = default;
            _private = default;
            _predicted = default;
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        private TPublic Refresh(in Entity entity)
        {
            ref Cached<TPublic> state = ref entity.Slot == OwnSlot ? ref _own : ref Slot(entity.Slot);
            if (state.Revision != entity.Revision)
            {
                state = new Cached<TPublic>(entity.Revision, Fetch(entity.Id));
            }
            return state.Value;
        }

        private TPublic Fetch(EntityId id) => Library.Get(Getter.Public, id) is { } reader ? ReadPublic(reader) : default!;

        private ref Cached<TPublic> Slot(int slot)
        {
            if (slot >= _slots.Length)
            {
                Array.Resize(ref _slots, (slot + 1) * 2);
            }
            return ref _slots[slot];
        }
    }
}
