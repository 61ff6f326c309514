// Stand-ins for the little of Unity that the package uses. They show that it compiles and what it does, not that
// Unity runs it.
using System;
using System.Collections.Generic;

namespace UnityEngine
{
    public struct Vector3
    {
        public float x, y, z;

        public Vector3(float x, float y, float z) => (this.x, this.y, this.z) = (x, y, z);
    }

    public class Object
    {
        private bool _isDestroyed;

        // As in Unity, a destroyed object equals null.
        public static bool operator ==(Object left, Object right) => ReferenceEquals(Living(left), Living(right));

        public static bool operator !=(Object left, Object right) => !(left == right);

        public static T Instantiate<T>(T original, Transform parent) where T : Object
        {
            var copy = new GameObject(((GameObject)(Object)original).name);
            parent.Children.Add(copy);
            return (T)(Object)copy;
        }

        public static void Destroy(Object obj) => obj._isDestroyed = true;

        public override bool Equals(object obj) => this == obj as Object;

        public override int GetHashCode() => 0;

        private static Object Living(Object obj) => obj is { _isDestroyed: false } ? obj : null;
    }

    public sealed class Transform : Object
    {
        public Vector3 localPosition { get; set; }

        // Not Unity's: all that was ever made under it.
        public List<GameObject> Children { get; } = new List<GameObject>();
    }

    public sealed class GameObject : Object
    {
        public GameObject(string name) => this.name = name;

        public string name { get; }

        public Transform transform { get; } = new Transform();
    }

    public class MonoBehaviour : Object
    {
        public bool isActiveAndEnabled { get; } = true;

        public Transform transform { get; } = new Transform();
    }

    public static class Debug
    {
        // Not Unity's: all that was logged.
        public static List<Exception> Logged { get; } = new List<Exception>();

        public static void LogException(Exception exception, Object context) => Logged.Add(exception);
    }

    [AttributeUsage(AttributeTargets.Field)]
    public sealed class SerializeField : Attribute { }

    [AttributeUsage(AttributeTargets.Class)]
    public sealed class AddComponentMenu : Attribute
    {
        public AddComponentMenu(string menuName) { }
    }

    [AttributeUsage(AttributeTargets.Class)]
    public sealed class DefaultExecutionOrder : Attribute
    {
        public DefaultExecutionOrder(int order) { }
    }
}
