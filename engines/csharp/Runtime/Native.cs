#nullable enable
using System;
using System.Runtime.InteropServices;

namespace Zoneweave
{
    /// <summary>The functions of zoneweave.h. Every argument is blittable, so nothing is marshalled.</summary>
    internal static unsafe class Native
    {
#if (UNITY_IOS || UNITY_TVOS || UNITY_VISIONOS) && !UNITY_EDITOR
        // These systems link the library into the program.
        private const string Library = "__Internal";
#else
        private const string Library = "zoneweave_game";
#endif
        private const CallingConvention Cdecl = CallingConvention.Cdecl;

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern IntPtr zw_status_text(Status status);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_open(ulong stamp, ulong* client);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_free(ulong client);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_error(ulong client, byte* output, nuint capacity, nuint* needed);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_connect(ulong client, byte* bytes, nuint count);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_set_token(ulong client, byte* bytes, nuint count);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_leave(ulong client);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_set_input(ulong client, byte* bytes, nuint count);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_press(ulong client, byte* bytes, nuint count);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_poll(
            ulong client, ulong nowMicros, Frame* frame, Entity* others, nuint capacity);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_others(ulong client, Entity* others, nuint capacity, nuint* count);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_next_event(ulong client, byte* output, nuint capacity, nuint* needed);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_public(
            ulong client, ulong high, ulong low, byte* output, nuint capacity, nuint* needed);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_private(ulong client, byte* output, nuint capacity, nuint* needed);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_predicted(ulong client, byte* output, nuint capacity, nuint* needed);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_world(ulong client, byte* output, nuint capacity, nuint* needed);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_stats(ulong client, byte* output, nuint capacity, nuint* needed);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_lookup(
            ulong client, uint index, byte* bytes, nuint count, byte* output, nuint capacity, nuint* needed);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_command(ulong client, byte* bytes, nuint count, ulong* id);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_query(
            ulong client, byte* name, nuint nameCount, byte* bytes, nuint count, ulong* id);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_subscribe(ulong client, byte* bytes, nuint count);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_unsubscribe(ulong client, byte* bytes, nuint count);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_named(
            ulong client, byte* bytes, nuint count, byte* output, nuint capacity, nuint* needed);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_raw_position(ulong client, ulong high, ulong low, uint kind, Vec3* position);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_impair(ulong client, byte* bytes, nuint count);

        [DllImport(Library, CallingConvention = Cdecl)]
        internal static extern Status zw_cut(ulong client, uint millis);
    }

    /// <summary>The layout of <c>zw_frame</c>.</summary>
    [StructLayout(LayoutKind.Sequential)]
    internal struct Frame
    {
        public Entity Me;
        public Phase Phase;
        public uint QueuePlace;
        public uint Others;
        public uint Events;
        public uint PrivateRevision;
        public uint PredictedRevision;
        public uint WorldRevision;
        public uint Reserved;
    }
}
