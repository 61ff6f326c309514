//! What a session's client has been sent of its zone's frames, so that nothing reliable goes twice.
//!
//! A zone may repeat reliable messages that are unacknowledged, and puts the instance status in
//! every frame. The stream to the client loses nothing, so the gateway relays only what is new.

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;
use zoneweave_proto::Frame;
use zoneweave_wire::{ServerMessage, node_tag};

use crate::ClusterView;

/// Some reliable messages were lost on the way from the zone.
#[derive(Debug, PartialEq, Eq)]
pub struct Gap;

/// Reliable messages that the client has not been sent.
#[derive(Debug, PartialEq, Eq)]
pub struct NewReliables {
    /// How many of the view's messages come before these.
    pub first: u64,
    pub bodies: Vec<Bytes>,
}

pub struct FrameFilter {
    /// A view number that the client has not seen, for a zone that must open a new view.
    next_view: u8,
    /// The view whose reliable messages are being relayed, and how many have been.
    relayed: Option<(u8, u64)>,
    /// The zone and epoch of the last frame.
    source: Option<(ZoneId, Epoch)>,
    /// The tag of the node that the client was last told of.
    node_tag: Option<u16>,
    /// The instance status that the client has, or `None` if that is unknown because it resumed.
    instance_status: Option<Bytes>,
}

impl FrameFilter {
    pub fn new(next_view: u8, resumed: bool) -> FrameFilter {
        let instance_status = (!resumed).then(Bytes::new);
        FrameFilter { next_view, relayed: None, source: None, node_tag: None, instance_status }
    }

    pub fn next_view(&self) -> u8 {
        self.next_view
    }

    /// The session has changed zones. The old zone may have opened a view under the next number,
    /// whose frames are still on their way, so that number is skipped.
    pub fn skip_view(&mut self) {
        self.next_view = self.next_view.wrapping_add(1);
    }

    /// Takes the origin of a frame, and returns a message if it is from another node than the last.
    pub fn follow_source(
        &mut self,
        zone: ZoneId,
        epoch: Epoch,
        view: &ClusterView,
    ) -> Option<ServerMessage> {
        if self.source == Some((zone, epoch)) || view.epoch(zone) != epoch {
            return None;
        }
        let tag = node_tag(view.owner(zone)?);
        self.source = Some((zone, epoch));
        (self.node_tag.replace(tag) != Some(tag)).then_some(ServerMessage::Node(tag))
    }

    /// Returns a message if a frame's instance status is not the one that the client has.
    pub fn follow_instance_status(&mut self, frame: &Frame) -> Option<ServerMessage> {
        (self.instance_status.as_ref() != Some(&frame.instance_status)).then(|| {
            // Copy it, as a slice of the frame would keep the frame's whole batch in memory.
            let status = Bytes::copy_from_slice(&frame.instance_status);
            ServerMessage::InstanceStatus(self.instance_status.insert(status).clone())
        })
    }

    /// Notes a frame's view, and takes from the frame the reliable messages that are new.
    pub fn take_reliables(&mut self, frame: &mut Frame) -> Result<NewReliables, Gap> {
        let view = frame.view as u8;
        if view.wrapping_sub(self.next_view).cast_signed() >= 0 {
            self.next_view = view.wrapping_add(1);
        }
        let relayed =
            self.relayed.filter(|(known, _)| *known == view).map_or(0, |(_, count)| count);
        let first = relayed.max(frame.reliables_acked);
        let repeated = first.checked_sub(frame.first_reliable).ok_or(Gap)? as usize;
        let bodies = frame.reliables.split_off(repeated.min(frame.reliables.len()));
        self.relayed = Some((view, first.saturating_add(bodies.len() as u64)));
        Ok(NewReliables { first, bodies })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Relays a frame with one message for each letter, and gives the first number and the letters.
    fn relay(
        filter: &mut FrameFilter,
        view: u32,
        first_reliable: u64,
        text: &str,
    ) -> Option<(u64, String)> {
        let reliables = text.bytes().map(|letter| Bytes::from(vec![letter])).collect();
        let mut frame = Frame { view, first_reliable, reliables, ..Frame::default() };
        let new = filter.take_reliables(&mut frame).ok()?;
        Some((new.first, String::from_utf8(new.bodies.concat()).unwrap()))
    }

    #[test]
    fn each_reliable_message_is_relayed_once_and_never_past_a_gap() {
        let mut state = FrameFilter::new(0, false);
        assert_eq!(relay(&mut state, 0, 0, "ab"), Some((0, "ab".into())));
        assert_eq!(relay(&mut state, 0, 1, "bc"), Some((2, "c".into())));
        assert_eq!(relay(&mut state, 0, 4, "e"), None);
        assert_eq!(relay(&mut state, 0, 3, "de"), Some((3, "de".into())));
        assert_eq!(relay(&mut state, 1, 0, "x"), Some((0, "x".into())));
        assert_eq!(state.next_view(), 2);
    }

    #[test]
    fn only_a_client_that_resumed_is_told_that_it_is_in_no_instance() {
        let told = |resumed| {
            let mut filter = FrameFilter::new(0, resumed);
            [(); 2].map(|()| filter.follow_instance_status(&Frame::default()).is_some())
        };
        assert_eq!([told(false), told(true)], [[false, false], [true, false]]);
    }
}
