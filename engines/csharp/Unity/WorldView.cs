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
                }
            }
        }

        /// <summary>An entity's instance, if it has one.</summary>
        public GameObject? Find(EntityId id)
        {
            int index = _client?.Me?.Id == id ? 0 : (_client?.Others.Find(id)?.Slot + 1) ?? -1;
            return index >= 0 && index < _views.Count && _views[index].Id == id ? _views[index].Instance : null;
        }

        private void Update()
        {
            _frame++;
            if (_client is { IsDisposed: false } client)
            {
                client.Poll();
                if (client.Me is { } me)
                {
                    Show(0, me);
                }
                // A handler that disposes of the client empties this list.
                for (int index = 0; index < client.Others.Count; index++)
                {
                    Show(client.Others[index].Slot + 1, client.Others[index]);
                }
            }
            foreach (View view in _views)
            {
                if (view.SeenFrame != _frame)
                {
                    Despawn(view);
                }
            }
        }

        private void OnDestroy()
        {
            Client = null;
            _views.ForEach(Despawn);
        }

        private void Show(int index, in Entity entity)
        {
            while (_views.Count <= index)
            {
                _views.Add(new View());
            }
            View view = _views[index];
            view.SeenFrame = _frame;
            if (view.Id != entity.Id)
            {
                Despawn(view);
                Spawn(view, entity);
            }
            // Unity's own == is also true of an object that the game has destroyed.
            if (view.Instance == null)
            {
                return;
            }
            view.Instance.transform.localPosition = entity.Position.ToUnity(Origin);
            if (view.Revision != entity.Revision)
            {
                view.Revision = entity.Revision;
                Changed?.Invoke(entity, view.Instance);
            }
        }

        private void Spawn(View view, in Entity entity)
        {
            view.Id = entity.Id;
            GameObject? prefab = ChoosePrefab is null ? Prefab : ChoosePrefab(entity);
            if (prefab != null)
            {
                view.Instance = Instantiate(prefab, transform);
                view.Instance.transform.localPosition = entity.Position.ToUnity(Origin);
                Spawned?.Invoke(entity, view.Instance);
            }
        }

        private void Despawn(View view)
        {
            (EntityId? id, GameObject? instance) = (view.Id, view.Instance);
            (view.Id, view.Instance, view.Revision) = (null, null, 0);
            if (id.HasValue && instance != null)
            {
                // Unity destroys it at the end of the frame, so the handlers still have it, even if one throws.
                Destroy(instance);
                Despawning?.Invoke(id.Value, instance);
            }
        }

        private sealed class View
        {
            public EntityId? Id;
            public GameObject? Instance;
            public uint Revision;
            public long SeenFrame;
        }
    }
}
