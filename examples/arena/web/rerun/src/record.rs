//! Has bots fight for a minute. It writes their inputs to a file, and prints the hash of each tick.

use std::error::Error;

use zoneweave::internal::{OtherExt, OwnExt, SightExt};
use zoneweave::{BotBrief, Entity, Game, Other, Own, Sight, codec};
use zoneweave_arena::{Arena, Event};

const TICKS: usize = 1800;

fn seen(entity: &Entity<Arena>) -> Other<'_, Arena> {
    Other::new(entity.id(), entity.body().pos, entity.body().vel, entity.public())
}

fn main() -> Result<(), Box<dyn Error>> {
    let file = std::env::args_os().nth(1).ok_or("usage: record FILE")?;
    let (game, mut world) = rerun::start();
    let bots = (0..rerun::PLAYERS).map(|seed| game.bot(&BotBrief::new("fight", seed)));
    let mut bots: Vec<_> = bots.collect::<Option<_>>().ok_or("the arena has no fighters")?;
    let (mut ticks, mut deaths) = (Vec::new(), 0);
    for _ in 0..TICKS {
        let mut inputs = Vec::new();
        for (player, bot) in rerun::players().zip(&mut bots) {
            let me = world.entity(player.into()).ok_or("a player has gone")?;
            let own = Own::new(me.id(), *me.body(), me.predicted(), me.public(), me.private());
            let others = || -> Box<dyn Iterator<Item = _>> {
                Box::new(world.entities().filter(|other| other.id() != me.id()).map(seen))
            };
            inputs.push(bot.input(&Sight::new(&*game, world.tick() + 1, own, &others)));
        }
        println!("{}", rerun::step(&mut world, &inputs));
        let events = world.effects().events.iter();
        deaths += events.filter(|emitted| matches!(emitted.event, Event::Died { .. })).count();
        ticks.push(inputs);
    }
    if deaths < 10 {
        return Err(format!("with {deaths} deaths, the run shows too little").into());
    }
    Ok(std::fs::write(file, codec::to_save(&ticks))?)
}
