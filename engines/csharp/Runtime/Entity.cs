#nullable enable
using System.Runtime.InteropServices;

namespace Zoneweave
{
    /// <summary>An entity as it is to be drawn in one frame.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public readonly struct Entity
    {
        /// <summary>Which entity it is.</summary>
        public readonly EntityId Id;

        /// <summary>Where to draw it, in millimetres with z up.</summary>
        public readonly Vec3 Position;

        /// <summary>In millimetres a tick.</summary>
        public readonly Vec3 Velocity;

        /// <summary>
        /// A small index for arrays of your own. It stays the same while the entity is in view, and is reused
        /// afterwards. It is -1 for <see cref="Client.Me"/>.
        /// </summary>
        public readonly int Slot;

        /// <summary>Differs from before when the public state has changed, or the slot has a new entity.</summary>
        public readonly uint Revision;

        private readonly EntityId _carrier;

        /// <summary>For a rider, its position in its carrier's frame. Otherwise zero.</summary>
        public readonly Vec3 LocalPosition;

        private readonly uint _yaw;

        /// <summary>What it rides, if anything.</summary>
        public EntityId? Carrier => _carrier.Equals(default(EntityId)) ? (EntityId?)null : _carrier;

        /// <summary>For a carrier, its heading as it is to be drawn. Otherwise east.</summary>
        public Angle Yaw => new Angle((ushort)_yaw);

        internal Entity(in Entity entity, int slot)
        {
            this = entity;
            Slot = slot;
        }
    }
}
