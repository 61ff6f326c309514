#nullable enable
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.ExceptionServices;
using static Zoneweave.NativeClient;

namespace Zoneweave
{
    /// <summary>How far a client's session has got.</summary>
    public enum Phase
    {
        /// <summary>It is logging in.</summary>
        Connecting,
        /// <summary>The player is in the world.</summary>
        Playing,
        /// <summary>The connection was lost, and the client is getting it back.</summary>
        Reconnecting,
        /// <summary>There is no session.</summary>
        Disconnected,
    }

    /// <summary>
    /// What the clients of all games have. Use one client from one thread at a time. A call that fails throws a
    /// <see cref="ZoneweaveException"/>.
    /// </summary>
    public abstract class Client : IDisposable
    {
        private protected const int OwnSlot = -1;

        private static readonly Frame NoSession = new Frame { Phase = Phase.Disconnected };

        private readonly Stopwatch _clock = Stopwatch.StartNew();
        private Frame _frame = NoSession;
        private Cached<World?> _world;
        private bool _isPolling;

        private protected Client(ulong stamp) => Library = new NativeClient(stamp);

        /// <summary>The session's phase, as of the latest poll.</summary>
        public Phase Phase => _frame.Phase;

        /// <summary>The place in the login queue, from 1. It is 0 outside the queue.</summary>
        public int QueuePlace => (int)_frame.QueuePlace;

        /// <summary>The player's own entity, where it is predicted to be.</summary>
        public Entity? Me => _frame.Me.Revision == 0 ? (Entity?)null : new Entity(_frame.Me, OwnSlot);

        /// <summary>The other entities in view, interpolated.</summary>
        public EntityList Others { get; } = new EntityList();

        /// <summary>The world or the instance that the player is in. It is null until the map is loaded.</summary>
        public World? World
        {
            get
            {
                if (_world.Revision != _frame.WorldRevision)
                {
                    World? world = Library.Get(Getter.World) is { } reader ? ReadWorld(reader) : (World?)null;
                    _world = new Cached<World?>(_frame.WorldRevision, world);
                }
                return _world.Value;
            }
        }

        /// <summary>Differs from before when the map or <see cref="World"/> has changed. It is 0 with no map.</summary>
        public uint WorldRevision => _frame.WorldRevision;

        /// <summary>What the client has measured since it connected.</summary>
        public Stats Stats => Library.Get(Getter.Stats) is { } reader ? ReadStats(reader) : default;

        /// <summary>Whether <see cref="Dispose"/> has been called.</summary>
        public bool IsDisposed => Library.IsDisposed;

        private protected NativeClient Library { get; }

        private protected ref readonly Frame Frame => ref _frame;

        /// <summary>Starts to log in, and returns at once. It may be called again after a disconnect.</summary>
        public void Connect(Options options)
        {
            WriteOptions(Library.Argument(), options);
            Library.Set(Setter.Connect);
            Forget();
            _frame.Phase = Phase.Connecting;
        }

        /// <summary>Replaces the login token, for later reconnects.</summary>
        public void SetToken(string token)
        {
            Library.Argument().Text(token);
            Library.Set(Setter.Token);
        }

        /// <summary>Logs out. Go on polling until the phase is <see cref="Phase.Disconnected"/>.</summary>
        public void Leave() => Library.Leave();

        /// <summary>
        /// Sends, receives, predicts and interpolates, and then raises the events. Call it once a frame. What a handler
        /// throws is thrown once all the events have been raised, in an <see cref="AggregateException"/> if several do.
        /// </summary>
        public void Poll() => Poll((ulong)(_clock.Elapsed.Ticks / 10));

        /// <summary>As <see cref="Poll()"/>, by a steady clock of your own. Keep to one clock.</summary>
        public void Poll(ulong nowMicros)
        {
            if (_isPolling)
            {
                throw new InvalidOperationException("An event's handler cannot call Poll.");
            }
            _isPolling = true;
            try
            {
                _frame = Others.Poll(Library, nowMicros);
                if (_frame.Events > 0)
                {
                    RaiseEvents();
                }
            }
            catch (ZoneweaveException) when (Library.HasPanicked)
            {
                Forget();
                throw;
            }
            finally
            {
                _isPolling = false;
            }
        }

        /// <summary>Follows the public state and the events of a named entity.</summary>
        public void Subscribe(Name name)
        {
            WriteName(Library.Argument(), name);
            Library.Set(Setter.Subscribe);
        }

        /// <summary>Ends a subscription.</summary>
        public void Unsubscribe(Name name)
        {
            WriteName(Library.Argument(), name);
            Library.Set(Setter.Unsubscribe);
        }

        /// <summary>For debugging: where the server last had an entity.</summary>
        public Vec3? ServerPosition(EntityId id) => Library.RawPosition(id, 0);

        /// <summary>For debugging: the player's predicted position, with no smoothing.</summary>
        public Vec3? UnsmoothedPosition() => Library.RawPosition(_frame.Me.Id, 1);

        /// <summary>For tests: makes the link worse, as in <c>"rtt=150ms,loss=5%"</c>.</summary>
        public void Impair(string impairment)
        {
            Library.Argument().Text(impairment);
            Library.Set(Setter.Impair);
        }

        /// <summary>For tests: drops every packet for a while.</summary>
        public void Cut(TimeSpan duration) => Library.Cut(checked((uint)duration.TotalMilliseconds));

        /// <summary>Logs out and frees the client. A second call does nothing.</summary>
        public void Dispose()
        {
            Library.Dispose();
            Forget();
            GC.SuppressFinalize(this);
        }

        /// <summary>For generated code: calls one of the game's lookups.</summary>
        protected FlatReader CallLookup<T>(uint index, T argument, Action<FlatWriter, T> write)
        {
            write(Library.Argument(), argument);
            return Library.Get(Getter.Lookup, lookup: index)
                ?? throw new ZoneweaveException(Status.None, "A lookup needs the map: wait until World is not null.");
        }

        // Zoneweave's own values are read and written by generated code too, which the stamp ties to the library.

        /// <summary>For generated code.</summary>
        protected abstract void WriteOptions(FlatWriter writer, Options value);

        /// <summary>For generated code.</summary>
        protected abstract void WriteName(FlatWriter writer, Name value);

        /// <summary>For generated code.</summary>
        protected abstract World ReadWorld(FlatReader reader);

        /// <summary>For generated code.</summary>
        protected abstract Stats ReadStats(FlatReader reader);

        /// <summary>For generated code. It reads the whole event first, as a handler's calls reuse the reader.</summary>
        protected abstract void RaiseEvent(FlatReader reader);

        /// <summary>Drops all that was read from the session.</summary>
        private protected virtual void Forget()
        {
            _frame = NoSession;
            _world = default;
            Others.Clear();
        }

        // If an exception ended the loop, a handler that always throws would hold up later events without end.
        private void RaiseEvents()
        {
            List<Exception>? errors = null;
            for (uint left = _frame.Events; left > 0 && !IsDisposed && Library.Get(Getter.Event) is { } reader; left--)
            {
                try
                {
                    RaiseEvent(reader);
                }
                catch (Exception error)
                {
                    (errors ??= new List<Exception>()).Add(error);
                }
            }
            if (errors != null)
            {
                ExceptionDispatchInfo.Capture(errors.Count == 1 ? errors[0] : new AggregateException(errors)).Throw();
            }
        }

        /// <summary>A decoded value, and the revision that it had. Revision 0 has no value.</summary>
        private protected readonly struct Cached<T>
        {
            public readonly uint Revision;
            public readonly T Value;

            public Cached(uint revision, T value)
            {
                Revision = revision;
                Value = value;
            }
        }
    }
}
