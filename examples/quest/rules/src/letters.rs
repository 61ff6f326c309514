//! Hands each letter to the module that owns its rule.

use zoneweave::{EntityId, PlayerId};

use crate::state::*;
use crate::{
    Entity, Quest, Zone, auctions, claims, combat, erasure, friends, gate, groups, items,
    leaderboard, matchmaker, monsters, party_health, powers, requests, trade,
};

pub fn open(quest: &Quest, zone: &mut Zone, me: &mut Entity, from: EntityId, post: Post) {
    match post {
        Post::Hit { damage, push } => combat::suffer(quest, zone, me, from, damage, push),
        Post::Slain => leaderboard::count_kill(zone, me),
        Post::Knock => items::answer_knock(zone, me, from),
        Post::Items(items) => items::receive(zone, me, from, items),
        Post::Payment(deal) => trade::settle(zone, me, deal),
        Post::Show(event) => zone.notify(event),
        Post::Respawn => monsters::respawn(zone, me),
        Post::Reappear => powers::reappear(me),
        Post::CooledDown(_) => {}
        Post::SetGate(is_open) => gate::set(me, is_open),

        Post::Request { reply_to, request, goods } => {
            requests::serve(zone, me, hero(from), reply_to, request, goods);
        }
        Post::Response { reply_to, reply, goods } => {
            requests::finish(zone, me, reply_to, reply, goods);
        }
        Post::Parcel(goods, cause) => {
            items::keep(me, goods.clone());
            zone.notify(Event::Received { goods, cause });
        }
        Post::LotEnded(number) => auctions::end(zone, me, number),

        Post::Claim(claim) => claims::decide(zone, me, hero(from), claim),
        Post::Granted(claim) => claims::granted(zone, me, claim),
        Post::Release { serial, .. } => claims::release(zone, me, hero(from), serial),
        Post::Revoked { name, serial } => _ = claims::revoked(zone, me, name.kind(), serial),
        Post::Matched { serial, instance } => matchmaker::matched(zone, me, serial, instance),

        Post::Renamed { serial, name } => groups::rename_member(me, hero(from), serial, name),
        Post::Health(health) => party_health::publish(zone, me, hero(from), health),
        Post::Friend { serial, sender, wants_answer } => {
            friends::hear(zone, me, hero(from), serial, sender, wants_answer);
        }
        Post::Score { serial, score } => leaderboard::rank(me, serial, score),

        Post::Forget => erasure::forget(zone, me, hero(from)),
        Post::Forgotten(goods) => erasure::count_farewell(me, goods),
    }
}

fn hero(id: EntityId) -> PlayerId {
    id.player().expect("this letter is from a hero")
}
