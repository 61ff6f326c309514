using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using UnityEngine;
using Zoneweave;
using Zoneweave.Games.Probe;
using Zoneweave.Unity;

// Runs the Unity layer on the stand-ins.
internal sealed class Scene
{
    private const BindingFlags Private = BindingFlags.Instance | BindingFlags.NonPublic;

    private readonly WorldView _view = new WorldView { Origin = new Vec3(250_000, 127_000, -500) };
    private readonly ProbeClient _client;

    public Scene(ProbeClient client)
    {
        var (own, other) = (new GameObject("own"), new GameObject("other"));
        _view.Client = _client = client;
        _view.ChoosePrefab = entity => entity.Id == client.Me?.Id ? own : other;
        _view.Changed += (entity, _) => Shown[entity.Id] = client.Public(entity)!;
        _view.Despawning += (id, _) => Check.That(Shown.Remove(id));
        Update = Message("Update");
    }

    public Action Update { get; }

    public Dictionary<EntityId, Public> Shown { get; } = new Dictionary<EntityId, Public>();

    public void CheckThatItShows(EntityId other, EntityId own)
    {
        Check.That(_view.Find(own)?.name == "own" && _view.Find(other)?.name == "other");
        Check.That(_view.transform.Children.Count(child => child != null) == 2);
        Vector3 place = _view.Find(own)!.transform.localPosition;
        Check.That((place.x, place.y, place.z) == (3f, 0.5f, 1f));
        place = _view.Find(other)!.transform.localPosition;
        Check.That(place.ToZoneweave(_view.Origin) == _client.Others.Find(other)?.Position);

        var (east, north, south) = (new Angle(0), new Angle(16_384), new Angle(49_152));
        Check.That((east.ToYaw(), north.ToYaw(), south.ToYaw()) == (90f, 0f, 180f));
        Check.That((Units.AngleOfYaw(90), Units.AngleOfYaw(-360), Units.AngleOfYaw(180)) == (east, north, south));
    }

    // As after a resync, an entity that is still in view is found in another slot.
    public void CheckThatAnOldInstanceGoesFirst(EntityId other)
    {
        var views = (IList)typeof(WorldView).GetField("_views", Private).GetValue(_view);
        views.Insert(1, Activator.CreateInstance(views[0].GetType()));
        GameObject? old = _view.transform.Children.Single(child => child != null && child.name == "other");
        static void Throw(Entity entity, GameObject instance) => throw new FormatException();
        _view.Spawned += Throw;
        Update();
        _view.Spawned -= Throw;
        Check.That(old == null && _view.Find(other) != null && Shown.ContainsKey(other));
        Check.That(Debug.Logged.Single() is FormatException);
        Debug.Logged.Clear();
    }

    public void CheckThatItEmptiesAfterAPanic()
    {
        Check.Fails(Status.Panic, "boom", Update);
        Check.That(_client.Phase == Phase.Disconnected && Shown.Count == 0);
        _view.Client = null;
        Update();
        CheckThatItIsEmpty();
    }

    public void CheckThatItEmptiesWhenDestroyed()
    {
        Message("OnDisable")();
        Message("OnDestroy")();
        CheckThatItIsEmpty();
    }

    private void CheckThatItIsEmpty()
    {
        Check.That(_client.IsDisposed && Shown.Count == 0 && _view.transform.Children.All(child => child == null));
        Check.That(Debug.Logged.Count == 0);
    }

    // Unity finds these private methods by name.
    private Action Message(string name) => (Action)Delegate.CreateDelegate(
        typeof(Action), _view, typeof(WorldView).GetMethod(name, Private));
}
