#nullable enable
using System;
using System.Collections.Generic;
using UnityEngine;

namespace Zoneweave.Unity
{
    /// <summary>
    /// Polls a client in every frame, and keeps an instance of a prefab at each entity, as a child of this object.
    /// </summary>
    [AddComponentMenu("Zoneweave/World View")]
    [DefaultExecutionOrder(-100)]
    public sealed class WorldView : MonoBehaviour
    {
        // The player's own view comes first, and then one for each slot.
        private readonly List<View> _views = new List<View>();
        private Client? _client;
        private long _frame;

        /// <summary>An entity's instance has been made and placed.</summary>
        public event Action<Entity, GameObject>? Spawned;

        /// <summary>An entity's public state is to be shown: after <see cref="Spawned"/>, and after a change.</summary>
        public event Action<Entity, GameObject>? Changed;

        /// <summary>An entity's instance is about to be destroyed.</summary>
        public event Action<EntityId, GameObject>? Despawning;

        /// <summary>What is made for each entity.</summary>
        [field: SerializeField]
        public GameObject? Prefab { get; set; }

        /// <summary>Chooses in place of <see cref="Prefab"/> when an entity comes into view. Null makes nothing.</summary>
        public Func<Entity, GameObject?>? ChoosePrefab { get; set; }

        /// <summary>The place in the world that this object stands for. Keep it near the player in a large world.</summary>
        public Vec3 Origin { get; set; }

        /// <summary>The view owns its client, and disposes of it when it is replaced or the view is destroyed.</summary>
        public Client? Client
        {
            get => _client;
            set
            {
                if (value != _client)
                {
                    _client?.Dispose();
                    _client = value;
                    // Each client counts revisions for itself.
                    _views.ForEach(static view => view.Revision = 0);
                }
            }
        }

        /// <summary>An entity's instance, if it has one.</summary>
        public GameObject? Find(EntityId id)
        {
            int index = _client?.Me?.Id == id ? 0 : (_client?.Others.Find(id)?.Slot + 1) ?? -1;
            return index >= 0 && index < _views.Count && _views[index].Id == id ? _views[index].Instance : null;
        }

        // One entity's handler must not stop the others from moving.
        private static void Raise<T>(Action<T, GameObject>? handlers, T entity, GameObject instance)
        {
            try
            {
                handlers?.Invoke(entity, instance);
            }
            catch (Exception error)
            {
                Debug.LogException(error, instance);
            }
        }

        private void Update()
        {
            try
            {
                if (_client is { IsDisposed: false })
                {
                    _client.Poll();
                }
            }
            finally
            {
                // The scene goes on moving when a handler of the client's events throws.
                _frame++;
                bool hasNew = ShowAll(maySpawn: false);
                // An entity may come back in another slot within one poll. Its old instance must go first, or a
                // game that keeps instances by id would forget the new one.
                foreach (View view in _views)
                {
                    if (view.IsUsed && view.SeenFrame != _frame)
                    {
                        Despawn(view);
                    }
                }
                if (hasNew)
                {
                    ShowAll(maySpawn: true);
                }
            }
        }

        // Unity also calls this before it destroys the view, and before it reloads scripts, which empties the list.
        private void OnDisable() => _views.ForEach(Despawn);

        private void OnDestroy() => Client = null;

        /// <summary>Returns whether an entity has yet to be spawned.</summary>
        private bool ShowAll(bool maySpawn)
        {
            if (_client is not { } client)
            {
                return false;
            }
            bool hasNew = client.Me is { } me && !Show(me, maySpawn);
            // A handler that disposes of the client empties this list.
            for (int index = 0; index < client.Others.Count; index++)
            {
                hasNew |= !Show(client.Others[index], maySpawn);
            }
            return hasNew;
        }

        private bool Show(in Entity entity, bool maySpawn)
        {
            while (_views.Count <= entity.Slot + 1)
            {
                _views.Add(new View());
            }
            View view = _views[entity.Slot + 1];
            if (!view.IsUsed || view.Id != entity.Id)
            {
                // A handler may have disabled the view.
                if (!maySpawn || !isActiveAndEnabled)
                {
                    return false;
                }
                Spawn(view, entity);
            }
            else if (view.SeenFrame == _frame)
            {
                return true;
            }
            view.SeenFrame = _frame;
            // Unity's own != is also false of an object that the game has destroyed.
            if (view.Instance != null)
            {
                view.Transform!.localPosition = entity.Position.ToUnity(Origin);
                if (view.Revision != entity.Revision && _client is { IsDisposed: false })
                {
                    view.Revision = entity.Revision;
                    Raise(Changed, entity, view.Instance);
                }
            }
            return true;
        }

        private void Spawn(View view, in Entity entity)
        {
            (view.IsUsed, view.Id) = (true, entity.Id);
            GameObject? prefab = ChoosePrefab is null ? Prefab : ChoosePrefab(entity);
            if (prefab != null)
            {
                view.Instance = Instantiate(prefab, transform);
                view.Transform = view.Instance.transform;
                view.Transform.localPosition = entity.Position.ToUnity(Origin);
                Raise(Spawned, entity, view.Instance);
            }
        }

        private void Despawn(View view)
        {
            GameObject? instance = view.Instance;
            (view.IsUsed, view.Instance, view.Transform, view.Revision) = (false, null, null, 0);
            if (instance != null)
            {
                // Unity destroys it at the end of the frame, so the handlers still have it.
                Destroy(instance);
                Raise(Despawning, view.Id, instance);
            }
        }

        private sealed class View
        {
            public bool IsUsed;
            public EntityId Id;
            public GameObject? Instance;
            // Kept, because asking an object for its transform is a call into the engine.
            public Transform? Transform;
            public uint Revision;
            public long SeenFrame;
        }
    }
}
