using System;
using System.Collections.Generic;
using Zoneweave;
using Zoneweave.Games.Probe;

// A client, and what its events have told.
internal sealed class Player : IDisposable
{
    public Player(string tokenVariable)
    {
        Client.Joined += () => HasJoined = true;
        Client.Entered += entity => Entered.Add(entity);
        Client.Event += (entity, _, happened) => Events.Add((entity, happened));
        Client.Reply += (command, reply) => Replies.Add(command, reply);
        Client.Answer += (query, reply) => Answers.Add(query, reply);
        Client.QueryFailed += (query, _) => Answers.Add(query, null);
        Client.Subscribed += name => Subscribed.Add(name);
        Client.Published += (_, happened) => Published.Add(happened);
        Client.Handoff += zone => Zone = zone;
        Client.Resumed += () => HasResumed = true;
        Client.Resynced += () => HasResumed = true;
        Client.Disconnected += why => Ending = why;
        Client.Connect(OptionsOf(tokenVariable));
    }

    public ProbeClient Client { get; } = new ProbeClient();
    public EntityId Id => Client.Me!.Value.Id;
    public bool HasJoined { get; private set; }
    public bool HasResumed { get; set; }
    public ZoneId? Zone { get; private set; }
    public Disconnect? Ending { get; private set; }
    public HashSet<EntityId> Entered { get; } = new HashSet<EntityId>();
    public HashSet<Name> Subscribed { get; } = new HashSet<Name>();
    public List<(EntityId Entity, Event Event)> Events { get; } = new List<(EntityId, Event)>();
    public List<Event> Published { get; } = new List<Event>();
    public Dictionary<ulong, Reply> Replies { get; } = new Dictionary<ulong, Reply>();
    public Dictionary<ulong, Reply?> Answers { get; } = new Dictionary<ulong, Reply?>();

    public static Options OptionsOf(string tokenVariable) => new Options(
        Environment.GetEnvironmentVariable("PROBE_GATEWAY"),
        Environment.GetEnvironmentVariable(tokenVariable),
        new Trust.InsecureDev());

    public void Dispose() => Client.Dispose();
}
