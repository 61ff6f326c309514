//! Takes each request that a hook makes of its `Zone`.

use std::fmt::Display;

use zoneweave::codec::{self, MAX_DEPTH};
use zoneweave::internal::{
    EntityAccess, Host, MAX_REASON_BYTES, MAX_VALUE_BYTES, NameExt, Sending, spawn_fields,
};
use zoneweave::{
    Entity, EntityId, Game, LimitError, LogLevel, Name, SendError, Spawn, State, Tick,
};

use super::{Audience, Delivery, Effects, Letter, Remote};
use crate::limits::{MAX_ENTITY_BYTES, cut, is_shallow, mail_bytes, wire_bytes};
use crate::{EntityExt, Instrument};

impl<G: Game> Host<G> for Effects<G> {
    fn place(&mut self, spawn: Spawn<G>) -> EntityId {
        self.add_entity(spawn_fields(spawn))
    }

    fn spawn(&mut self, spawn: Spawn<G>) -> Option<EntityId> {
        // A hook that began with room kept no copy of `me`, so it cannot be undone and may overshoot.
        let result = self.add_child(self.budget.began_with_spawn_room(), spawn);
        if let Err(why) = result {
            self.budget.undo_hook(why);
        }
        result.ok()
    }

    fn try_spawn(&mut self, spawn: Spawn<G>) -> Result<EntityId, LimitError> {
        self.add_child(self.budget.has_spawn_room(), spawn)
    }

    fn check_limits(&mut self, me: &Entity<G>) -> Result<(), LimitError> {
        self.budget.check()?;
        if !is_shallow::<G>(&me.data().fields) {
            return Err(LimitError::TooDeep);
        }
        wire_bytes(me.predicted(), &mut self.scratch)?;
        wire_bytes(me.public(), &mut self.scratch)?;
        wire_bytes(me.private(), &mut self.scratch)?;
        if me.save().len() > MAX_ENTITY_BYTES { Err(LimitError::TooLarge) } else { Ok(()) }
    }

    fn send(
        &mut self,
        how: Sending,
        to: EntityId,
        name: Option<Name>,
        mut mail: G::Mail,
    ) -> Result<(), SendError> {
        let from = self.budget.me();
        let delivery = match how {
            Sending::Send | Sending::Post => Delivery::Sent,
            Sending::Tell | Sending::TellFar => Delivery::Told,
            Sending::Call => Delivery::Call,
        };
        let mut bytes = mail_bytes(&mail);
        if name.as_ref().is_some_and(|name| name.check(G::NAMED_KINDS).is_err()) {
            bytes = bytes.and(Err(SendError::InvalidName));
        }
        if how == Sending::Post {
            let Some(admitted) = self.admit_post(to, mail, bytes) else { return Ok(()) };
            mail = admitted;
        } else if let Err(why) = self.budget.take_mail(delivery, bytes, &mut self.refused) {
            if why == SendError::TooDeep {
                codec::discard(mail);
            }
            return Err(why);
        }
        // Nothing is near a named entity, so all its tells are far ones.
        let is_far = how == Sending::TellFar || (how == Sending::Tell && from.is_named());
        let letter = Letter { to, from, mail, delivery };
        if (to.is_named() && how != Sending::Call) || (is_far && to.player().is_some()) {
            self.remote.push(Remote::Letter { letter, name });
        } else {
            self.letters.push(letter);
        }
        Ok(())
    }

    fn defer_reply(&mut self) {
        self.budget.defer_reply();
    }

    fn reply(&mut self, to: EntityId, ticket: u64, reply: G::Reply) {
        if !reply.nests_within(MAX_DEPTH) {
            codec::discard(reply);
            return self.budget.undo_hook(LimitError::TooDeep);
        }
        let bytes = codec::to_save(&reply).len();
        let reply = (bytes <= MAX_VALUE_BYTES).then_some(reply);
        if self.budget.take_post(if reply.is_some() { bytes } else { 0 }, &mut self.refused) {
            self.remote.push(Remote::Reply { to, from: self.budget.me(), ticket, reply });
        }
    }

    fn emit(&mut self, event: G::Event) {
        self.add_event(Audience::Observers, event);
    }

    fn notify(&mut self, event: G::Event) {
        self.add_event(Audience::Owner, event);
    }

    fn broadcast(&mut self, event: G::Event) {
        self.add_event(Audience::World, event);
    }

    fn end_instance(&mut self) {
        self.ends_instance = true;
    }

    fn end_session(&mut self, reason: String) {
        if let Some(player) = self.budget.me().player()
            && self.ended_sessions.last().is_none_or(|(last, _)| *last != player)
        {
            self.ended_sessions.push((player, cut(&reason, MAX_REASON_BYTES).to_owned()));
        }
    }

    fn record(&mut self, tick: Tick, saved: Result<Vec<u8>, LimitError>) {
        // Most hooks cannot be undone, so their change stands, and the backend must still hear of it.
        let saved = saved.unwrap_or_else(|why| {
            self.budget.drop_entry_value(why, &mut self.refused);
            Vec::new()
        });
        if self.budget.take_entry(saved.len()) {
            self.entries.push(self.budget.author(), tick, saved);
        }
    }

    fn log(&mut self, tick: Tick, level: LogLevel, text: &dyn Display) {
        self.telemetry.log(self.budget.author(), tick, level, text);
    }

    fn count(&mut self, name: &'static str, amount: u64) {
        self.telemetry.sample(Instrument::Counter, name, amount);
    }

    fn observe(&mut self, name: &'static str, value: u64) {
        self.telemetry.sample(Instrument::Histogram, name, value);
    }
}
