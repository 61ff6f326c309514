#nullable enable
using System;
using UnityEngine;

namespace Zoneweave.Unity
{
    /// <summary>
    /// Converts between Zoneweave's millimetres with z up and Unity's metres with y up. East is x in both. North is
    /// Zoneweave's y and Unity's z.
    /// </summary>
    public static class Units
    {
        private const double MillimetresAMetre = 1000;
        private const double StepsADegree = 65536 / 360.0;

        /// <summary>In metres from an origin. Subtracting first keeps far places exact.</summary>
        public static Vector3 ToUnity(this Vec3 position, Vec3 origin = default) =>
            new Vector3(Metres(position.X, origin.X), Metres(position.Z, origin.Z), Metres(position.Y, origin.Y));

        /// <summary>To the nearest millimetre. It throws for a place that no world has.</summary>
        public static Vec3 ToZoneweave(this Vector3 position, Vec3 origin = default) => new Vec3(
            Millimetres(position.x, origin.X), Millimetres(position.z, origin.Y), Millimetres(position.y, origin.Z));

        /// <summary>Degrees about y, clockwise from north, as in <c>Quaternion.Euler(0, yaw, 0)</c>.</summary>
        public static float ToYaw(this Angle angle) => (float)((450 - (angle.Value / StepsADegree)) % 360);

        /// <summary>The reverse of <see cref="ToYaw"/>.</summary>
        public static Angle AngleOfYaw(float yaw) =>
            new Angle((ushort)((long)Math.Round((90.0 - yaw) * StepsADegree) & ushort.MaxValue));

        private static float Metres(int millimetres, long origin) => (float)((millimetres - origin) / MillimetresAMetre);

        private static int Millimetres(float metres, int origin) =>
            checked((int)(Math.Round(metres * MillimetresAMetre) + origin));
    }
}
