//! Coins. After [`mint`] none is made, and only erasing a player destroys any. Each is in a pile, on a
//! player or in sent mail.
//!
//! A pile and a player may be in different zones, so picking up is an exchange of mail:
//!
//! 1. The player *tells* the pile a `Claim`. Losing that costs nothing.
//! 2. The pile *sends* its coins as `Loot` to the first claimant, and stays behind, empty.
//! 3. The player *sends* a `Receipt`, and only then does the pile despawn.
//!
//! Returned loot therefore always finds its pile. Piles have no timer, so they cost nothing at
//! rest.

use zoneweave::{Entity, EntityId, Site, Spawn, Vec3, Zone};

use crate::{Arena, Entry, Mail, Public, Reply, places};

/// How many coins each zone starts with.
pub const COINS_PER_ZONE: u32 = 1000;

/// A player picks up a pile from this near.
const PICKUP_RADIUS_MM: i32 = 1500;

/// How often a moving player looks for piles. A player walks a metre in this time, and so cannot
/// step over a pile between two looks.
const LOOK_EVERY_MS: u64 = 200;

/// How long a player waits for loot before it treats the claim as lost and repeats it.
const CLAIM_PATIENCE_MS: u64 = 1000;

/// Puts a new zone's coins in piles, every other one near a side of the zone.
pub fn mint(arena: &Arena, site: &mut Site<'_, Arena>) {
    let piles = (arena.world.layout().zone_size_mm() as u32 / 10_000).clamp(4, 20);
    let rect = site.rect();
    for index in 0..piles {
        let pos = match index % 2 {
            0 => places::near_side(arena, site.rng(), rect),
            _ => places::inside(arena, site.rng(), rect),
        };
        let coins = COINS_PER_ZONE / piles + u32::from(index < COINS_PER_ZONE % piles);
        site.spawn(Spawn::new(pos, Public::Pile { coins }));
    }
    site.record(Entry::Minted { coins: COINS_PER_ZONE });
}

/// Records the coins that vanish with a player who is erased.
pub fn write_off(zone: &mut Zone<'_, Arena>, me: &Entity<Arena>) {
    let coins = me.private().coins;
    if coins > 0 {
        zone.record(Entry::Erased { coins });
    }
}

/// Claims a pile that a player stands on. Players look on different ticks, to spread the cost of
/// the searches.
pub fn look_for_piles(zone: &mut Zone<'_, Arena>, me: &mut Entity<Arena>) {
    let (tick, world) = (zone.tick(), zone.world());
    let standing = me.body().vel == Vec3::ZERO;
    let every = world.ticks(if standing { CLAIM_PATIENCE_MS } else { LOOK_EVERY_MS });
    let turn = me.id().player().map_or(0, |player| player.0 % every);
    if tick.0 % every != turn || !send_receipts(zone, me) {
        return;
    }
    let claimed = me.hidden().looting.claimed;
    let pending = claimed.filter(|(_, when)| tick.since(*when) < world.ticks(CLAIM_PATIENCE_MS));
    let pile = zone
        .near(me.body().pos, PICKUP_RADIUS_MM)
        .find(|other| other.public.loot() > 0 && pending.is_none_or(|(id, _)| id != other.id));
    if let Some(pile) = pile {
        zone.tell(pile.id, Mail::Claim);
        me.hidden_mut().looting.claimed = Some((pile.id, tick));
    }
}

/// A pile's answer to a claim. With a full outbox it keeps its coins, and the player asks again.
pub fn grant_claim(zone: &mut Zone<'_, Arena>, me: &mut Entity<Arena>, claimant: EntityId) {
    let coins = me.public().loot();
    if coins > 0 && zone.send(claimant, Mail::Loot(coins)).is_ok() {
        *me.public_mut() = Public::Pile { coins: 0 };
    }
}

/// A player gets a pile's coins.
pub fn take_loot(zone: &mut Zone<'_, Arena>, me: &mut Entity<Arena>, pile: EntityId, coins: u32) {
    add(me, coins);
    me.hidden_mut().looting.receipts_owed.push(pile);
    send_receipts(zone, me);
}

/// Sends the receipts that a player owes, and says whether all have gone.
fn send_receipts(zone: &mut Zone<'_, Arena>, me: &mut Entity<Arena>) -> bool {
    while let Some(&pile) = me.hidden().looting.receipts_owed.last() {
        if zone.send(pile, Mail::Receipt).is_err() {
            return false;
        }
        me.hidden_mut().looting.receipts_owed.pop();
    }
    true
}

/// Handles a receipt: the loot can no longer come back, so the empty pile despawns.
pub fn take_receipt(me: &mut Entity<Arena>) {
    if *me.public() == (Public::Pile { coins: 0 }) {
        me.despawn();
    }
}

/// Leaves a player's coins on the ground. The pile and the emptied purse are stored together.
pub fn drop_all(zone: &mut Zone<'_, Arena>, me: &mut Entity<Arena>) {
    let coins = me.private().coins;
    if coins > 0 {
        me.private_mut().coins = 0;
        zone.spawn(Spawn::new(me.body().pos, Public::Pile { coins }));
    }
}

/// Carries out `Give`. The coins leave the purse only once the mail has taken them.
pub fn give(zone: &mut Zone<'_, Arena>, me: &mut Entity<Arena>, to: EntityId, coins: u32) -> Reply {
    let held = me.private().coins;
    if coins == 0 || to == me.id() {
        return Reply::Pointless;
    }
    let Some(left) = held.checked_sub(coins) else { return Reply::TooFew { held } };
    if zone.send(to, Mail::Gift(coins)).is_err() {
        return Reply::Busy;
    }
    me.private_mut().coins = left;
    Reply::Sent { left }
}

/// Adds coins to a pile or a player. All the coins of the largest world fit in a `u32`.
pub fn add(me: &mut Entity<Arena>, coins: u32) {
    match *me.public() {
        Public::Pile { coins: held } => *me.public_mut() = Public::Pile { coins: held + coins },
        _ => me.private_mut().coins += coins,
    }
}

/// The coins in a piece of mail.
pub fn carried_by(mail: &Mail) -> u32 {
    match mail {
        Mail::Loot(coins) | Mail::Gift(coins) => *coins,
        Mail::Hit { .. } | Mail::Claim | Mail::Receipt | Mail::Victory => 0,
    }
}
