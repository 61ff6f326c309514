//! What a tick's hooks have asked for, as bytes.

use std::mem::take;

use zoneweave::{EntityId, Game, PlayerId, State, Tick, codec};
use zoneweave_engine::{Audience, Delivery, Effects, Emitted, Letter, Remote, ServerOnlyEffects};
use zoneweave_proto as proto;
use zoneweave_wire::EventId;

use super::LooseEntity;
use crate::records::{self, id_to_proto};
use crate::zone::events::EncodedEvent;

#[derive(Default)]
pub struct TickEffects {
    pub events: Vec<EncodedEvent>,
    /// In full sync: the events of players' own entities, which are outside the shared world.
    pub server_only_events: Vec<EncodedEvent>,
    /// What those entities, or named ones, have spawned. It belongs in the open world.
    pub remote_spawns: Vec<LooseEntity>,
    pub despawned: Vec<EntityId>,
    /// The named entities that have changed. One may be listed twice.
    pub named_changed: Vec<EntityId>,
    pub letters: Vec<(Delivery, proto::Letter)>,
    pub far_tells: Vec<proto::Letter>,
    /// The replies that entities have given to their own commands.
    pub own_replies: Vec<proto::Letter>,
    pub dead_letters: Vec<proto::Letter>,
    /// The players whose sessions hooks have ended, each with the game's reason. One may be listed twice.
    pub ended_sessions: Vec<(PlayerId, String)>,
}

impl TickEffects {
    pub(super) fn take<G: Game>(
        tick: Tick,
        raw: &mut Effects<G>,
        outside: Option<ServerOnlyEffects<G>>,
    ) -> TickEffects {
        let mut effects = TickEffects {
            events: encode_events(tick, &raw.events, false),
            despawned: take(&mut raw.despawned),
            named_changed: take(&mut raw.named_changed),
            ..TickEffects::default()
        };
        effects.add_mail::<G>(
            &take(&mut raw.letters),
            &take(&mut raw.remote),
            &take(&mut raw.dead_letters),
        );
        if let Some(outside) = outside {
            effects.server_only_events = encode_events(tick, &outside.events, true);
            for entity in outside.spawned {
                effects.remote_spawns.push(Box::new(entity));
            }
            effects.add_mail::<G>(&outside.letters, &outside.remote, &outside.dead_letters);
        }
        effects
    }

    /// Replies go after letters, so that what a hook sends to a player arrives before its answer does.
    fn add_mail<G: Game>(
        &mut self,
        letters: &[Letter<G::Mail>],
        remote: &[Remote<G::Mail, G::Reply>],
        dead_letters: &[Letter<G::Mail>],
    ) {
        self.letters.reserve(letters.len() + remote.len());
        for letter in letters {
            self.letters.push((letter.delivery, records::letter_to_proto::<G>(letter)));
        }
        for item in remote {
            match item {
                Remote::Letter { letter, name } => {
                    let name = name.as_ref().map(records::name_to_proto);
                    let record = proto::Letter { name, ..records::letter_to_proto::<G>(letter) };
                    match letter.delivery {
                        Delivery::Told => self.far_tells.push(record),
                        delivery => self.letters.push((delivery, record)),
                    }
                }
                Remote::Reply { to, from, ticket, reply } => {
                    let saved = reply.as_ref().map(codec::to_save).unwrap_or_default();
                    self.add_reply(*to, *from, *ticket, saved);
                }
            }
        }
        for letter in dead_letters {
            self.dead_letters.push(records::letter_to_proto::<G>(letter));
        }
    }

    fn add_reply(&mut self, to: EntityId, from: EntityId, reply_ticket: u64, saved: Vec<u8>) {
        let letter = proto::Letter {
            to: id_to_proto(to),
            from: id_to_proto(from),
            mail: saved.into(),
            reply_ticket,
            ..proto::Letter::default()
        };
        if to == from {
            self.own_replies.push(letter)
        } else {
            self.letters.push((Delivery::Sent, letter))
        }
    }
}

fn encode_events<E: State>(tick: Tick, events: &[Emitted<E>], outside: bool) -> Vec<EncodedEvent> {
    let mut encoded = Vec::with_capacity(events.len());
    for (id, emitted) in EventId::of_all(tick, events, outside).into_iter().zip(events) {
        // An entity outside the shared world has no observers.
        let owner_only = outside && emitted.audience != Audience::World;
        let audience = if owner_only { Audience::Owner } else { emitted.audience };
        encoded.push(EncodedEvent { id, audience, body: codec::to_wire(&emitted.event).into() });
    }
    encoded
}
