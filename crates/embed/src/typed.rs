//! All that needs the game's types. It is compiled for each game, so it only converts and forwards.

use std::time::Duration;

use zoneweave::codec::{BitWriter, to_flat};
use zoneweave::internal::{Lookup, lookups};
use zoneweave::{Content, EntityId, Game, Name, State, Visit, WorldInfo};
use zoneweave_client::{Client, ClientEvent, Status};
use zoneweave_schema::values::{self, Options};
use zoneweave_wire::MAX_INPUT;

use crate::events::{self, Events};
use crate::frame::{coordinates, revision};
use crate::input::Inputs;
use crate::{Dialer, Entity, Frame, Phase, RawPosition, Result, bad_value, decode, refused};

/// How far the revisions of others move on at each `connect`, as a new client counts from 0 again.
const REVISIONS_A_CONNECT: u32 = 1 << 24;

/// A game's client, whether or not it has connected.
pub trait Erased: Send {
    fn connect(&mut self, dialer: &Dialer, options: Options, events: &mut Events) -> Result;
    fn connected(&mut self) -> Option<&mut dyn Connected>;
    fn zero_input(&self) -> Vec<u8>;
    fn check_input(&mut self, input: &[u8]) -> Result;
    fn poll(&mut self, now: Duration, inputs: &mut Inputs, events: &mut Events) -> Frame;
    fn others(&self, out: &mut [Entity]) -> usize;
    /// Returns whether the map is loaded.
    fn lookup(&self, index: usize, argument: &[u8], out: &mut Vec<u8>) -> Result<bool>;
}

/// The Rust client.
pub trait Connected {
    fn phase(&self) -> Phase;
    fn set_token(&mut self, token: String);
    fn leave(&mut self);
    fn read(&self, part: &Part, out: &mut Vec<u8>) -> Option<()>;
    fn raw_position(&self, id: EntityId, kind: RawPosition) -> Option<[i32; 3]>;
    fn command(&mut self, command: &[u8]) -> Result<u64>;
    fn query(&mut self, name: &Name, command: &[u8]) -> Result<u64>;
    fn subscribe(&mut self, name: &Name) -> Result;
    fn unsubscribe(&mut self, name: &Name);
}

/// A value that a client may have.
pub enum Part {
    Public(EntityId),
    Private,
    Predicted,
    Named(Name),
    World,
    Stats,
}

pub struct Typed<G: Game> {
    client: Option<Client<G>>,
    lookups: Vec<Lookup<G>>,
    first_revision: u32,
    public: Watched<G::Public>,
    private: Watched<G::Private>,
    predicted: Watched<G::Predicted>,
    world: Option<(WorldInfo, Option<Visit>)>,
    world_changes: u32,
    scratch: BitWriter,
}

/// Counts the changes of a part of the player's own state.
struct Watched<T> {
    last: Option<T>,
    changes: u32,
}

impl<T: State> Watched<T> {
    fn new() -> Self {
        Watched { last: None, changes: 0 }
    }

    /// A large state is compared only if it `may_differ`.
    fn revision(&mut self, now: Option<&T>, may_differ: bool) -> u32 {
        match (&mut self.last, now) {
            (Some(last), Some(now)) if !may_differ || last.state_eq(now) => {}
            (Some(last), Some(now)) => {
                last.copy_from(now);
                self.changes = self.changes.wrapping_add(1);
            }
            (last, now) => (*last, self.changes) = (now.cloned(), self.changes.wrapping_add(1)),
        }
        now.map_or(0, |_| revision(self.changes))
    }
}

impl<G: Game> Typed<G> {
    pub fn new() -> Self {
        Typed {
            client: None,
            lookups: lookups(),
            first_revision: 0,
            public: Watched::new(),
            private: Watched::new(),
            predicted: Watched::new(),
            world: None,
            world_changes: 0,
            scratch: BitWriter::default(),
        }
    }
}

/// Moves a client's events to the queue, and says whether the own public and private states changed.
fn drain<G: Game>(client: &mut Client<G>, events: &mut Events) -> (bool, bool) {
    let (me, mut public, mut private) = (client.me().map(|me| me.id), false, false);
    while let Some(event) = client.next_event() {
        public |= matches!(event, ClientEvent::Updated(id) if Some(id) == me);
        private |= matches!(event, ClientEvent::PrivateUpdated);
        events.push(&events::convert(event, client));
    }
    (public, private)
}

impl<G: Game> Erased for Typed<G> {
    fn connect(&mut self, dialer: &Dialer, options: Options, events: &mut Events) -> Result {
        let client = dialer.connect(&options)?.with_content(content(options));
        if let Some(mut old) = self.client.replace(client) {
            drain(&mut old, events);
            for other in old.others() {
                events.push(&values::ClientEvent::<(), ()>::Left { entity: other.id });
            }
        }
        self.first_revision = self.first_revision.wrapping_add(REVISIONS_A_CONNECT);
        (self.public.last, self.private.last, self.world) = (None, None, None);
        Ok(())
    }

    fn connected(&mut self) -> Option<&mut dyn Connected> {
        Some(self.client.as_mut()?)
    }

    fn zero_input(&self) -> Vec<u8> {
        to_flat(&<G::Input as State>::zero())
    }

    fn check_input(&mut self, input: &[u8]) -> Result {
        self.scratch.clear();
        decode::<G::Input>("input", input)?.encode(&mut self.scratch);
        if self.scratch.bytes().len() > MAX_INPUT {
            return Err(refused(format!("an input is at most {MAX_INPUT} bytes on the wire")));
        }
        Ok(())
    }

    fn poll(&mut self, now: Duration, inputs: &mut Inputs, events: &mut Events) -> Frame {
        let Some(client) = &mut self.client else { return Frame::default() };
        client.poll(now, |_| {
            // Valid fields may add up to an input that the game's own check of its type refuses.
            decode("input", inputs.take()).unwrap_or_else(|_| State::zero())
        });
        let (public_changed, private_changed) = drain(client, events);
        let world = client.world().map(|world| (*world, client.visit()));
        if world != self.world {
            (self.world, self.world_changes) = (world, self.world_changes.wrapping_add(1));
        }
        let own = client.me();
        let own = own.as_ref();
        let public_revision = self.public.revision(own.map(|own| own.public), public_changed);
        let me = own.map(|own| Entity {
            id: own.id.into(),
            pos: coordinates(client.drawn_position().unwrap_or(own.body.pos)),
            vel: coordinates(own.body.vel),
            slot: 0,
            revision: public_revision,
            ..Entity::default().riding(client.ride())
        });
        Frame {
            me: me.unwrap_or_default(),
            phase: client.phase(),
            queue_place: client.queue_place().unwrap_or(0),
            others: client.count_others() as u32,
            private_revision: self.private.revision(own.map(|own| own.private), private_changed),
            predicted_revision: self.predicted.revision(own.map(|own| own.predicted), true),
            world_revision: world.map_or(0, |_| revision(self.world_changes)),
            ..Frame::default()
        }
    }

    fn others(&self, out: &mut [Entity]) -> usize {
        let Some(client) = &self.client else { return 0 };
        let mut places = out.iter_mut();
        client.others_in_slots().for_each(|(other, slot, changes)| {
            if let Some(place) = places.next() {
                *place = Entity {
                    id: other.id.into(),
                    pos: coordinates(other.pos),
                    vel: coordinates(other.vel),
                    slot: slot as u32,
                    revision: revision(self.first_revision.wrapping_add(changes as u32)),
                    yaw: other.deck().map_or(0, |deck| deck.yaw.0.into()),
                    ..Entity::default().riding(other.ride())
                };
            }
        });
        client.count_others()
    }

    fn lookup(&self, index: usize, argument: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        let lookup =
            self.lookups.get(index).ok_or_else(|| refused("the game has no such lookup"))?;
        let Some(game) = self.client.as_ref().and_then(Client::game) else { return Ok(false) };
        (lookup.run)(game, argument, out).map_err(|why| bad_value("lookup's argument", &why))?;
        Ok(true)
    }
}

impl<G: Game> Connected for Client<G> {
    fn phase(&self) -> Phase {
        match self.status() {
            Status::Connecting => Phase::Connecting,
            Status::Playing => Phase::Playing,
            Status::Reconnecting => Phase::Reconnecting,
            _ => Phase::Disconnected,
        }
    }

    fn set_token(&mut self, token: String) {
        Client::set_token(self, token);
    }

    fn leave(&mut self) {
        Client::leave(self);
    }

    fn read(&self, part: &Part, out: &mut Vec<u8>) -> Option<()> {
        match part {
            Part::Public(id) => match self.me().filter(|me| me.id == *id) {
                Some(me) => me.public.flatten(out),
                None => self.other(*id)?.public.flatten(out),
            },
            Part::Private => self.me()?.private.flatten(out),
            Part::Predicted => self.me()?.predicted.flatten(out),
            Part::Named(name) => self.named(name)?.flatten(out),
            Part::World => world(self.world()?, self.visit()).flatten(out),
            Part::Stats => {
                values::Stats { zone: self.zone(), node: self.node(), ..stats(self.stats()) }
                    .flatten(out)
            }
        }
        Some(())
    }

    fn raw_position(&self, id: EntityId, kind: RawPosition) -> Option<[i32; 3]> {
        let pos = match (kind, self.me().filter(|me| me.id == id)) {
            (RawPosition::Server, Some(_)) => self.server_position(),
            (RawPosition::Server, None) => self.server_position_of(id),
            (RawPosition::Predicted, me) => me.map(|me| me.body.pos),
        };
        pos.map(coordinates)
    }

    fn command(&mut self, command: &[u8]) -> Result<u64> {
        Ok(Client::command(self, &decode("command", command)?).map_err(refused)?.0)
    }

    fn query(&mut self, name: &Name, command: &[u8]) -> Result<u64> {
        Ok(Client::query(self, name, &decode("command", command)?).map_err(refused)?.0)
    }

    fn subscribe(&mut self, name: &Name) -> Result {
        Client::subscribe(self, name).map_err(refused)
    }

    fn unsubscribe(&mut self, name: &Name) {
        Client::unsubscribe(self, name);
    }
}

fn content(options: Options) -> Content {
    let content = options.content_dir.into_iter().fold(Content::new(), Content::with_dir);
    let files = options.content_files.into_iter();
    let content = files.fold(content, |content, (path, bytes)| content.with_file(path, bytes));
    options
        .settings
        .into_iter()
        .fold(content, |content, (key, value)| content.with_setting(key, value))
}

fn world(info: &WorldInfo, visit: Option<Visit>) -> values::World {
    values::World {
        seed: info.seed(),
        bounds: info.layout().bounds(),
        zone_size_mm: info.layout().zone_size_mm(),
        tick_rate_hz: info.tick_rate_hz(),
        instance_kind: info.instance_kind(),
        visit,
    }
}

fn stats(stats: zoneweave_client::Stats) -> values::Stats {
    let micros = |time: Duration| time.as_micros().try_into().unwrap_or(u32::MAX);
    let ppm = |share: f64| (share * 1e6) as u32;
    values::Stats {
        round_trip_us: micros(stats.round_trip),
        interpolation_delay_us: micros(stats.interpolation_delay),
        loss_up_ppm: ppm(stats.loss_up),
        loss_down_ppm: ppm(stats.loss_down),
        pending_inputs: stats.pending_inputs as u32,
        corrections: stats.corrections,
        hash_mismatches: stats.hash_mismatches,
        handoffs: stats.handoffs,
        resumes_delta: stats.resumes_delta,
        resumes_full: stats.resumes_full,
        bytes_up: stats.bytes_up,
        bytes_down: stats.bytes_down,
        is_websocket: stats.is_websocket,
        zone: None,
        node: None,
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use zoneweave::codec::from_flat;
    use zoneweave::{Body, LoadError, Login, Spawn, Tick};
    use zoneweave_connection::{ConnectionHandle, Transport, TransportEvent};
    use zoneweave_wire::{DisconnectReason, Farewell, ServerMessage};

    use super::*;

    /// A gateway that answers a hello with a farewell.
    struct Refusing {
        farewell: Farewell,
        events: Vec<(ConnectionHandle, TransportEvent)>,
    }

    impl Transport for Refusing {
        fn dial(&mut self) -> ConnectionHandle {
            self.events.push((0, TransportEvent::Opened));
            0
        }
        fn gateways(&self) -> usize {
            1
        }
        fn receive(&mut self, events: &mut Vec<(ConnectionHandle, TransportEvent)>) {
            events.append(&mut self.events);
        }
        fn send_datagram(&mut self, _: ConnectionHandle, _: Bytes) {}
        fn send_message(&mut self, connection: ConnectionHandle, _: Bytes) {
            let answer = ServerMessage::Farewell(self.farewell.clone()).encode();
            self.events.push((connection, TransportEvent::Message(answer)));
        }
        fn close(&mut self, _: ConnectionHandle, _: DisconnectReason) {}
        fn flush(&mut self) {}
        fn is_finished(&self) -> bool {
            true
        }
        fn bytes(&self) -> (u64, u64) {
            (0, 0)
        }
    }

    struct Empty;

    impl Game for Empty {
        const NAME: &'static str = "empty";
        type Input = ();
        type Predicted = ();
        type Public = ();
        type Private = ();
        type Hidden = ();
        type Command = ();
        type Reply = ();
        type Mail = ();
        type Event = ();

        fn load(_: &WorldInfo) -> std::result::Result<Empty, LoadError> {
            Ok(Empty)
        }
        fn create(&self, _: &Login) -> Spawn<Empty> {
            unreachable!("a client creates nothing")
        }
        fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}
    }

    #[test]
    fn an_engine_gets_the_text_of_a_farewell_and_the_end_of_a_ban() {
        let cases = [
            (DisconnectReason::Refused, "refused", Some("Ferm\u{e9} <b>"), None),
            (DisconnectReason::Ended, "ended", Some("Good night"), None),
            (DisconnectReason::Banned, "banned", None, Some(1_900_000_000_000)),
        ];
        for (reason, name, text, until_unix_ms) in cases {
            let farewell = Farewell::new(reason, text.unwrap_or_default(), until_unix_ms);
            let transport = Box::new(Refusing { farewell, events: Vec::new() });
            let (mut client, mut events) =
                (Client::<Empty>::over(transport, "token".into()), Events::default());
            for millis in 0..10 {
                client.poll(Duration::from_millis(millis), |_| ());
                drain(&mut client, &mut events);
            }
            let event = from_flat::<values::ClientEvent<(), ()>>(events.pop().unwrap()).unwrap();
            let values::ClientEvent::Disconnected { why } = event else { panic!("{event:?}") };
            assert_eq!(
                (why.reason.as_str(), why.text.as_deref(), why.banned_until_unix_ms),
                (name, text, until_unix_ms)
            );
            assert_eq!(events.len(), 0);
        }
    }
}
