//! The untimed side: real clients for the sampled viewers, and the acks of all viewers.

use bevy::prelude::*;
use bevy_replicon::prelude::*;
use bevy_replicon::shared::backend::channels::ServerChannel;
use zoneweave_peers::check::Decoded;

use crate::protocol::{self, Message, Position, Status, join};

/// A client's answer to one tick: the two bytes of index after each mutation message's flags.
pub fn acks_for(messages: &[Message]) -> Vec<u8> {
    messages
        .iter()
        .filter(|message| message.channel == usize::from(ServerChannel::Mutations))
        .flat_map(|message| [message.bytes[1], message.bytes[2]])
        .collect()
}

pub struct Client(App);

impl Client {
    pub fn new() -> Self {
        let mut app = protocol::app();
        app.world_mut().resource_mut::<NextState<ClientState>>().set(ClientState::Connected);
        app.update();
        Self(app)
    }

    /// Applies one tick's messages and returns the acks.
    pub fn receive(&mut self, messages: &[Message]) -> Vec<u8> {
        for message in messages {
            self.transport().insert_received(message.channel, message.bytes.clone());
        }
        self.0.update();
        self.transport().drain_sent().flat_map(|(_, bytes)| bytes).collect()
    }

    pub fn view(&mut self) -> Vec<Decoded> {
        let world = self.0.world_mut();
        world
            .query::<(&Position, &Status)>()
            .iter(world)
            .map(|(position, status)| Decoded { state: join(position, status), lag: 0 })
            .collect()
    }

    fn transport(&mut self) -> Mut<'_, ClientMessages> {
        self.0.world_mut().resource_mut()
    }
}
