#nullable enable
using System;
using System.Runtime.InteropServices;
using System.Text;

namespace Zoneweave
{
    /// <summary>
    /// Owns one client of the library, and the buffers in which values cross. It turns a failure into an exception,
    /// and grows a buffer that is short. A reader that it returns is good until the next call.
    /// </summary>
    internal sealed unsafe class NativeClient : IDisposable
    {
        private readonly FlatWriter _argument = new FlatWriter();
        private readonly FlatReader _result = new FlatReader();
        private ulong _handle;

        public NativeClient(ulong stamp)
        {
            ulong handle;
            Check(Native.zw_open(stamp, &handle));
            _handle = handle;
        }

        // Unity's editor reloads scripts but keeps the library, where a forgotten client would stay for good.
        ~NativeClient() => Free();

        /// <summary>The functions that take one value.</summary>
        public enum Setter { Connect, Token, Input, Press, Subscribe, Unsubscribe, Impair }

        /// <summary>The functions that give one value.</summary>
        public enum Getter { Event, Public, Private, Predicted, World, Stats, Named, Lookup }

        public bool IsDisposed => _handle == 0;

        public bool HasPanicked { get; private set; }

        private ulong Handle => IsDisposed ? throw new ObjectDisposedException(nameof(Client)) : _handle;

        public void Dispose()
        {
            Free();
            GC.SuppressFinalize(this);
        }

        /// <summary>An empty writer, for the next call's argument.</summary>
        public FlatWriter Argument()
        {
            _argument.Clear();
            return _argument;
        }

        public void Set(Setter setter)
        {
            ulong client = Handle;
            nuint count = (nuint)_argument.Count;
            fixed (byte* bytes = _argument.Buffer)
            {
                Check(setter switch
                {
                    Setter.Connect => Native.zw_connect(client, bytes, count),
                    Setter.Token => Native.zw_set_token(client, bytes, count),
                    Setter.Input => Native.zw_set_input(client, bytes, count),
                    Setter.Press => Native.zw_press(client, bytes, count),
                    Setter.Subscribe => Native.zw_subscribe(client, bytes, count),
                    Setter.Unsubscribe => Native.zw_unsubscribe(client, bytes, count),
                    Setter.Impair => Native.zw_impair(client, bytes, count),
                    _ => throw new ArgumentOutOfRangeException(nameof(setter)),
                });
            }
        }

        /// <summary>Null if there is no such thing now.</summary>
        public FlatReader? Get(Getter getter, EntityId id = default, uint lookup = 0)
        {
            ulong client = Handle;
            nuint count = (nuint)_argument.Count;
            while (true)
            {
                nuint capacity = (nuint)_result.Buffer.Length, needed = 0;
                Status status;
                fixed (byte* bytes = _argument.Buffer, output = _result.Buffer)
                {
                    status = getter switch
                    {
                        Getter.Event => Native.zw_next_event(client, output, capacity, &needed),
                        Getter.Public => Native.zw_public(client, id.High, id.Low, output, capacity, &needed),
                        Getter.Private => Native.zw_private(client, output, capacity, &needed),
                        Getter.Predicted => Native.zw_predicted(client, output, capacity, &needed),
                        Getter.World => Native.zw_world(client, output, capacity, &needed),
                        Getter.Stats => Native.zw_stats(client, output, capacity, &needed),
                        Getter.Named => Native.zw_named(client, bytes, count, output, capacity, &needed),
                        Getter.Lookup => Native.zw_lookup(client, lookup, bytes, count, output, capacity, &needed),
                        _ => throw new ArgumentOutOfRangeException(nameof(getter)),
                    };
                }
                if (status != Status.ShortBuffer)
                {
                    return Check(status) ? _result.Start((int)needed) : null;
                }
                _result.Reserve(checked((int)needed));
            }
        }

        /// <summary>Fills <paramref name="others"/>, or replaces it with a longer array.</summary>
        public Frame Poll(ulong nowMicros, ref Entity[] others)
        {
            Frame frame;
            Status status;
            fixed (Entity* first = others)
            {
                status = Native.zw_poll(Handle, nowMicros, &frame, first, (nuint)others.Length);
            }
            if (status == Status.ShortBuffer)
            {
                others = new Entity[frame.Others * 2];
                nuint count;
                fixed (Entity* first = others)
                {
                    status = Native.zw_others(Handle, first, (nuint)others.Length, &count);
                }
            }
            Check(status);
            return frame;
        }

        public ulong Command()
        {
            ulong id;
            fixed (byte* bytes = _argument.Buffer)
            {
                Check(Native.zw_command(Handle, bytes, (nuint)_argument.Count, &id));
            }
            return id;
        }

        /// <summary>The argument is a name of <paramref name="nameBytes"/> bytes, and then a command.</summary>
        public ulong Query(int nameBytes)
        {
            ulong id;
            nuint rest = (nuint)(_argument.Count - nameBytes);
            fixed (byte* bytes = _argument.Buffer)
            {
                Check(Native.zw_query(Handle, bytes, (nuint)nameBytes, bytes + nameBytes, rest, &id));
            }
            return id;
        }

        public Vec3? RawPosition(EntityId id, uint kind)
        {
            Vec3 position;
            return Check(Native.zw_raw_position(Handle, id.High, id.Low, kind, &position)) ? position : (Vec3?)null;
        }

        public void Leave() => Check(Native.zw_leave(Handle));

        public void Cut(uint millis) => Check(Native.zw_cut(Handle, millis));

        private void Free()
        {
            if (!IsDisposed)
            {
                // The handle is gone whatever the status.
                _ = Native.zw_free(_handle);
                _handle = 0;
            }
        }

        /// <summary>Throws for a failure, and is false for <see cref="Status.None"/>.</summary>
        private bool Check(Status status)
        {
            // The finalizer must not run during the call whose status this is.
            GC.KeepAlive(this);
            HasPanicked |= status == Status.Panic;
            return status >= Status.Ok ? status == Status.Ok : throw new ZoneweaveException(status, Explain(status));
        }

        private string Explain(Status status)
        {
            nuint needed = 0;
            bool hasText = status is Status.BadValue or Status.Panic or Status.Refused;
            if (hasText && Native.zw_error(_handle, null, 0, &needed) == Status.ShortBuffer)
            {
                fixed (byte* text = new byte[(int)needed])
                {
                    if (Native.zw_error(_handle, text, needed, &needed) == Status.Ok)
                    {
                        return Encoding.UTF8.GetString(text, (int)needed);
                    }
                }
            }
            return Marshal.PtrToStringAnsi(Native.zw_status_text(status));
        }
    }
}
