//! Who hears what.

use quest::{Channel, Order, Refusal};
use zoneweave::PlayerId;

use crate::*;

/// Whether each hears the speaker: they, one just over the border, and one far beyond it.
fn audience(channel: Channel) -> [bool; 3] {
    let mut cluster = Cluster::new(plan());
    let players = [(1, 125), (2, 135), (3, 250)].map(|(n, x)| join(&mut cluster, n, (x, 76)));
    assert_eq!(cluster.command(players[0], &Order::Chat(channel, "Olá".into())), DONE);
    let line = [Event::Said {
        speaker: PlayerId(1),
        name: "player 1 #1".into(),
        channel,
        text: "Olá".into(),
    }];
    players.map(|id| {
        let heard = heard(&mut cluster, id);
        assert!(heard.is_empty() || heard == line, "{heard:?}");
        heard == line
    })
}

#[test]
fn each_channel_reaches_its_own_audience_once() {
    assert_eq!(audience(Channel::Nearby), [true, true, false]);
    assert_eq!(audience(Channel::Whisper(PlayerId(3))), [false, false, true]);
    assert_eq!(audience(Channel::World), [true, true, true]);
}

#[test]
fn a_speaker_learns_why_a_line_went_nowhere() {
    let mut cluster = Cluster::new(plan());
    let ada = join(&mut cluster, 1, (50, 50));
    let mut say = |channel, length| cluster.command(ada, &Order::Chat(channel, "a".repeat(length)));
    assert_eq!(say(Channel::Nearby, 201), Err(Refusal::TooLong));
    assert_eq!(say(Channel::World, 200), DONE);
    assert_eq!(say(Channel::World, 1), Err(Refusal::TooSoon));
    assert_eq!(say(Channel::Whisper(PlayerId(9)), 1), DONE);
    assert!(matches!(heard(&mut cluster, ada)[..], [Event::Said { .. }, Event::NoSuchPlayer]));
}
