//! The operations that an engine calls. Each contains a panic.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use zoneweave::Game;
use zoneweave_schema::GameSchema;

use crate::events::Events;
use crate::input::Inputs;
use crate::typed::{Connected, Erased, Part, Typed};
use crate::{Dialer, Entity, Error, Frame, Id, Phase, RawPosition, Result, decode, refused};

/// One player's client, which may connect any number of times. Dropping it logs out.
///
/// A method that gives bytes gives one value in flat form, or `None` if there is no such value now. After
/// a panic, every method gives [`Error::Panic`].
pub struct Client {
    /// Or the message of the panic that ended it.
    parts: std::result::Result<Parts, String>,
    /// The value that was last given out.
    out: Vec<u8>,
}

struct Parts {
    game: Box<dyn Erased>,
    dialer: Dialer,
    inputs: Inputs,
    events: Events,
}

impl Parts {
    fn connected(&mut self) -> Result<&mut dyn Connected> {
        self.game.connected().ok_or_else(|| refused("the client has not connected yet"))
    }
}

impl Client {
    /// Makes a client that has yet to connect. `stamp` is that of the caller's bindings.
    pub fn open<G: Game>(stamp: u64, dialer: Dialer) -> Result<Client> {
        Client::open_erased(stamp, dialer, GameSchema::of::<G>, || Box::new(Typed::<G>::new()))
    }

    fn open_erased(
        stamp: u64,
        dialer: Dialer,
        schema: fn() -> GameSchema,
        game: fn() -> Box<dyn Erased>,
    ) -> Result<Client> {
        let (schema, game) = contain(|| (schema(), game())).map_err(Error::Panic)?;
        if schema.stamp() != stamp {
            return Err(Error::StaleBindings);
        }
        let zero = contain(|| game.zero_input()).map_err(Error::Panic)?;
        let inputs = Inputs::new(schema.types, schema.input, zero);
        let parts = Parts { game, dialer, inputs, events: Events::default() };
        Ok(Client { parts: Ok(parts), out: Vec::new() })
    }

    /// Starts to log in, given `Options`. It is refused unless the phase is disconnected.
    pub fn connect(&mut self, options: &[u8]) -> Result {
        self.run(|Parts { game, dialer, inputs, events }, _| {
            let options = decode("options", options)?;
            if game.connected().is_some_and(|client| client.phase() != Phase::Disconnected) {
                return Err(refused("the client is already connected: leave first"));
            }
            inputs.forget_presses();
            game.connect(dialer, options, events)
        })
    }

    /// Replaces the login token, given a `String`.
    pub fn set_token(&mut self, token: &[u8]) -> Result {
        self.run(|parts, _| {
            let token = decode("token", token)?;
            parts.connected().map(|client| client.set_token(token))
        })
    }

    /// Logs out, if it is logged in. Further polls see to it that the goodbye arrives.
    pub fn leave(&mut self) -> Result {
        self.run(|parts, _| {
            if let Some(client) = parts.game.connected() {
                client.leave();
            }
            Ok(())
        })
    }

    /// Sets the `Input` of every tick from now on.
    pub fn set_input(&mut self, input: &[u8]) -> Result {
        self.run(|parts, _| parts.game.check_input(input).map(|()| parts.inputs.hold(input)))
    }

    /// Lays the non-zero fields of an `Input` over the held one, for the next tick only. Presses before
    /// a tick add up.
    pub fn press(&mut self, input: &[u8]) -> Result {
        self.run(|parts, _| parts.game.check_input(input).map(|()| parts.inputs.press(input)))
    }

    /// Receives, predicts and sends. `now_us` counts from any fixed start.
    pub fn poll(&mut self, now_us: u64) -> Result<Frame> {
        self.run(|Parts { game, inputs, events, .. }, _| {
            // A negative time that was cast would stop the client's clock for good.
            if now_us > i64::MAX as u64 {
                return Err(Error::BadValue("the time is negative, or too large".into()));
            }
            inputs.handle_time(now_us);
            let frame = game.poll(Duration::from_micros(now_us), inputs, events);
            Ok(Frame { events: events.len() as u32, ..frame })
        })
    }

    /// Fills `out` with as many of the other entities as fit, in order of id, and returns how many there are.
    pub fn others(&mut self, out: &mut [Entity]) -> Result<usize> {
        self.run(|parts, _| Ok(parts.game.others(out)))
    }

    /// The next `ClientEvent`, which stays the next.
    pub fn peek_event(&mut self) -> Result<Option<&[u8]>> {
        let parts = self.parts.as_mut().map_err(|why| Error::Panic(why.clone()))?;
        Ok(parts.events.peek())
    }

    /// Takes the next `ClientEvent`.
    pub fn next_event(&mut self) -> Result<Option<&[u8]>> {
        let parts = self.parts.as_mut().map_err(|why| Error::Panic(why.clone()))?;
        Ok(parts.events.pop())
    }

    /// The `Public` of an entity in view, or of the player.
    pub fn public(&mut self, id: Id) -> Result<Option<&[u8]>> {
        self.read(id.entity().map(Part::Public))
    }

    /// The player's `Private`.
    pub fn private(&mut self) -> Result<Option<&[u8]>> {
        self.read(Some(Part::Private))
    }

    /// The player's `Predicted`.
    pub fn predicted(&mut self) -> Result<Option<&[u8]>> {
        self.read(Some(Part::Predicted))
    }

    /// The `World`.
    pub fn world(&mut self) -> Result<Option<&[u8]>> {
        self.read(Some(Part::World))
    }

    /// The `Stats`, from the first `connect` on.
    pub fn stats(&mut self) -> Result<Option<&[u8]>> {
        self.read(Some(Part::Stats))
    }

    /// The `Public` of a subscribed entity, given its `Name`.
    pub fn named(&mut self, name: &[u8]) -> Result<Option<&[u8]>> {
        let name = self.run(|_, _| decode("name", name))?;
        self.read(Some(Part::Named(name)))
    }

    /// Calls one of the game's lookups, once the map is loaded.
    pub fn lookup(&mut self, index: u32, argument: &[u8]) -> Result<Option<&[u8]>> {
        let is_there = self.run(|parts, out| parts.game.lookup(index as usize, argument, out))?;
        Ok(is_there.then_some(&self.out))
    }

    /// Sends a `Command`, and returns the id that its reply will have.
    pub fn command(&mut self, command: &[u8]) -> Result<u64> {
        self.run(|parts, _| parts.connected()?.command(command))
    }

    /// Sends a `Command` as a query to a `Name`, and returns the id that its answer will have.
    pub fn query(&mut self, name: &[u8], command: &[u8]) -> Result<u64> {
        self.run(|parts, _| parts.connected()?.query(&decode("name", name)?, command))
    }

    /// Follows the entity of a `Name`.
    pub fn subscribe(&mut self, name: &[u8]) -> Result {
        self.run(|parts, _| parts.connected()?.subscribe(&decode("name", name)?))
    }

    /// Ends the subscription to a `Name`, if there is one.
    pub fn unsubscribe(&mut self, name: &[u8]) -> Result {
        self.run(|parts, _| {
            let name = decode("name", name)?;
            if let Some(client) = parts.game.connected() {
                client.unsubscribe(&name);
            }
            Ok(())
        })
    }

    /// A position in millimetres, for debugging.
    pub fn raw_position(&mut self, id: Id, kind: RawPosition) -> Result<Option<[i32; 3]>> {
        self.run(|parts, _| {
            let found = parts.game.connected().zip(id.entity());
            Ok(found.and_then(|(client, id)| client.raw_position(id, kind)))
        })
    }

    /// Makes the network worse, for tests, given a `String` such as `rtt=150ms,loss=5%`.
    pub fn impair(&mut self, impairment: &[u8]) -> Result {
        self.run(|parts, _| parts.dialer.impair(&decode::<String>("impairment", impairment)?))
    }

    /// Lets nothing through for a while, for tests.
    pub fn cut(&mut self, millis: u32) -> Result {
        self.run(|parts, _| parts.dialer.cut(Duration::from_millis(millis.into())))
    }

    fn read(&mut self, part: Option<Part>) -> Result<Option<&[u8]>> {
        let is_there = self.run(|parts, out| {
            let found = parts.game.connected().zip(part);
            Ok(found.and_then(|(client, part)| client.read(&part, out)).is_some())
        })?;
        Ok(is_there.then_some(&self.out))
    }

    /// Runs an operation with an empty buffer for its value.
    fn run<T>(
        &mut self,
        operation: impl FnOnce(&mut Parts, &mut Vec<u8>) -> Result<T>,
    ) -> Result<T> {
        let parts = self.parts.as_mut().map_err(|why| Error::Panic(why.clone()))?;
        self.out.clear();
        contain(|| operation(parts, &mut self.out)).unwrap_or_else(|why| {
            self.end(why.clone());
            Err(Error::Panic(why))
        })
    }

    /// Drops the game's values, whose `Drop` may panic too.
    fn end(&mut self, why: String) {
        let parts = std::mem::replace(&mut self.parts, Err(why));
        _ = contain(|| drop(parts));
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.end(String::new());
    }
}

/// Turns a panic into its message. The caller never again uses what the panic may have left half changed.
fn contain<T>(run: impl FnOnce() -> T) -> std::result::Result<T, String> {
    catch_unwind(AssertUnwindSafe(run)).map_err(message)
}

fn message(payload: Box<dyn Any + Send>) -> String {
    if let Some(text) = payload.downcast_ref::<&str>() {
        return (*text).into();
    }
    payload.downcast().map(|text| *text).unwrap_or_else(|other| {
        // A payload of the game's own type may panic when it is dropped.
        std::mem::forget(other);
        "the panic has no message".into()
    })
}
