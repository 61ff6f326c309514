//! The class that the add-on's `client.gd` calls.
//!
//! Values cross in flat form. A call that fails gives `false` or null, and keeps its message for `take_error`.
//! No call runs a script, so none is entered twice.

use godot::prelude::*;
use zoneweave_embed::{Client, Entity, Error, Result};

use crate::view::{View, to_id, to_vector};

#[derive(GodotClass)]
#[class(init, base = RefCounted)]
struct ZoneweaveNative {
    /// `None` before `open`, and once a poll has reported a panic.
    client: Option<Client>,
    /// Whether `client` has connected, and so has to be polled.
    is_started: bool,
    view: View,
    error: String,
}

#[godot_api]
impl ZoneweaveNative {
    /// Makes the client, unless there is one.
    #[func]
    fn open(&mut self, stamp: i64) -> bool {
        if self.client.is_none() {
            self.client = self.keep_error(crate::OPEN(stamp.cast_unsigned()));
        }
        self.client.is_some()
    }

    #[func]
    fn take_error(&mut self) -> GString {
        // Godot's text ends at a NUL.
        GString::from(&std::mem::take(&mut self.error).replace('\0', "\u{fffd}"))
    }

    #[func]
    fn connect_with(&mut self, options: PackedByteArray) -> bool {
        let is_done = self.act(|client| client.connect(options.as_slice()));
        if is_done {
            (self.is_started, self.view) = (true, View::connecting());
        }
        is_done
    }

    #[func]
    fn is_started(&self) -> bool {
        self.is_started
    }

    /// After a failure the client is dropped, so that the next `open` makes another.
    #[func]
    fn poll(&mut self, now_us: i64) -> bool {
        let Some(client) = &mut self.client else { return true };
        let outcome = self.view.poll(client, now_us.max(0).cast_unsigned());
        if outcome.is_err() {
            (self.client, self.is_started, self.view) = (None, false, View::default());
        }
        self.keep_error(outcome).is_some()
    }

    #[func]
    fn set_token(&mut self, token: PackedByteArray) -> bool {
        self.act(|client| client.set_token(token.as_slice()))
    }

    #[func]
    fn leave(&mut self) -> bool {
        self.act(Client::leave)
    }

    #[func]
    fn set_input(&mut self, input: PackedByteArray) -> bool {
        self.act(|client| client.set_input(input.as_slice()))
    }

    #[func]
    fn press(&mut self, input: PackedByteArray) -> bool {
        self.act(|client| client.press(input.as_slice()))
    }

    #[func]
    fn subscribe(&mut self, name: PackedByteArray) -> bool {
        self.act(|client| client.subscribe(name.as_slice()))
    }

    #[func]
    fn unsubscribe(&mut self, name: PackedByteArray) -> bool {
        self.act(|client| client.unsubscribe(name.as_slice()))
    }

    #[func]
    fn impair(&mut self, impairment: PackedByteArray) -> bool {
        self.act(|client| client.impair(impairment.as_slice()))
    }

    #[func]
    fn cut(&mut self, millis: i64) -> bool {
        self.act(|client| client.cut(narrow(millis, "time")?))
    }

    #[func]
    fn command(&mut self, command: PackedByteArray) -> Variant {
        self.request(|client| client.command(command.as_slice()))
    }

    #[func]
    fn query(&mut self, name: PackedByteArray, command: PackedByteArray) -> Variant {
        self.request(|client| client.query(name.as_slice(), command.as_slice()))
    }

    /// A panic is left for the next poll to report.
    #[func]
    fn next_event(&mut self) -> Variant {
        self.read(|client| Ok(client.next_event().unwrap_or(None)))
    }

    #[func]
    fn public_state(&mut self, id: Vector4i) -> Variant {
        self.read(|client| client.public(to_id(id)))
    }

    #[func]
    fn private_state(&mut self) -> Variant {
        self.read(Client::private)
    }

    #[func]
    fn predicted_state(&mut self) -> Variant {
        self.read(Client::predicted)
    }

    #[func]
    fn world(&mut self) -> Variant {
        self.read(Client::world)
    }

    #[func]
    fn stats(&mut self) -> Variant {
        self.read(Client::stats)
    }

    #[func]
    fn named(&mut self, name: PackedByteArray) -> Variant {
        self.read(|client| client.named(name.as_slice()))
    }

    #[func]
    fn lookup(&mut self, index: i64, argument: PackedByteArray) -> Variant {
        self.read(|client| client.lookup(narrow(index, "lookup")?, argument.as_slice()))
    }

    #[func]
    fn phase(&self) -> u32 {
        self.view.frame().phase as u32
    }

    #[func]
    fn queue_place(&self) -> u32 {
        self.view.frame().queue_place
    }

    #[func]
    fn private_revision(&self) -> u32 {
        self.view.frame().private_revision
    }

    #[func]
    fn predicted_revision(&self) -> u32 {
        self.view.frame().predicted_revision
    }

    #[func]
    fn world_revision(&self) -> u32 {
        self.view.frame().world_revision
    }

    #[func]
    fn has_me(&self) -> bool {
        self.view.me().is_some()
    }

    #[func]
    fn my_id(&self) -> Vector4i {
        to_vector(self.view.frame().me.id)
    }

    #[func]
    fn others(&self) -> Array<Vector4i> {
        self.view.others().iter().map(|entity| to_vector(entity.id)).collect()
    }

    #[func]
    fn gone(&self) -> Array<Vector4i> {
        self.view.gone().iter().copied().map(to_vector).collect()
    }

    #[func]
    fn revision(&self, id: Vector4i) -> u32 {
        self.entity(id).revision
    }

    #[func]
    fn position(&self, id: Vector4i) -> Vector3i {
        Vector3i::from_array(self.entity(id).pos)
    }

    #[func]
    fn velocity(&self, id: Vector4i) -> Vector3i {
        Vector3i::from_array(self.entity(id).vel)
    }

    #[func]
    fn carrier(&self, id: Vector4i) -> Vector4i {
        to_vector(self.entity(id).carrier)
    }

    #[func]
    fn local_position(&self, id: Vector4i) -> Vector3i {
        Vector3i::from_array(self.entity(id).local_pos)
    }

    #[func]
    fn yaw(&self, id: Vector4i) -> u32 {
        self.entity(id).yaw
    }
}

impl ZoneweaveNative {
    /// All zero if it is not in view.
    fn entity(&self, id: Vector4i) -> Entity {
        self.view.find(to_id(id)).copied().unwrap_or_default()
    }

    fn act(&mut self, call: impl FnOnce(&mut Client) -> Result) -> bool {
        self.call(call).is_some()
    }

    /// Gives the request's id.
    fn request(&mut self, send: impl FnOnce(&mut Client) -> Result<u64>) -> Variant {
        self.call(send).map_or_else(Variant::nil, |id| id.cast_signed().to_variant())
    }

    fn read(&mut self, read: impl FnOnce(&mut Client) -> Result<Option<&[u8]>>) -> Variant {
        let Some(client) = &mut self.client else { return Variant::nil() };
        let outcome = read(client).map(|flat| flat.map(PackedByteArray::from));
        self.keep_error(outcome).flatten().map_or_else(Variant::nil, |flat| flat.to_variant())
    }

    fn call<T>(&mut self, call: impl FnOnce(&mut Client) -> Result<T>) -> Option<T> {
        let closed = || Err(Error::Refused("the client has not connected yet".into()));
        let outcome = self.client.as_mut().map_or_else(closed, call);
        self.keep_error(outcome)
    }

    fn keep_error<T>(&mut self, outcome: Result<T>) -> Option<T> {
        // No poll will come to drop a client that has never connected.
        if !self.is_started && matches!(outcome, Err(Error::Panic(_))) {
            self.client = None;
        }
        outcome.map_err(|error| self.error = error.to_string()).ok()
    }
}

fn narrow(number: i64, what: &str) -> Result<u32> {
    number.try_into().map_err(|_| Error::BadValue(format!("the {what} is out of range: {number}")))
}
