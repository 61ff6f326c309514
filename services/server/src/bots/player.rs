//! One bot: a client, the game's script for it, and what is measured on each of its ticks.

use std::sync::Once;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use zoneweave::{Bot, BotBrief, EntityId, Game, Login, Name, Return, Sight, State};
use zoneweave_client::{Client, ClientEvent, Stats, Status};

use super::plan::{DEFAULT_PATTERN, Plan};
use super::summary::{Outcome, Tally};
use crate::keys::TOKEN_LIFE;

/// A bot in the login queue has nothing to do, and thousands of them must not slow those who play.
const QUEUED_POLL_EVERY: Duration = Duration::from_millis(100);

pub struct Player<G: Game> {
    client: Client<G>,
    /// Held until the map has loaded. Only then can the game make the bot's script.
    brief: Option<BotBrief>,
    driver: BotDriver<G>,
    /// When the bot entered the world, and its stats at that time.
    joined: Option<(Duration, Stats)>,
    last_live: Duration,
    last_polled: Duration,
    /// When it was first told a place in the login queue.
    queued_at: Option<Duration>,
    /// Whether the bot has the first slot of a match. Only that bot counts the match, so that each
    /// is counted once.
    counting: bool,
    matches_finished: u64,
    visible_sum: u64,
    ticks: u64,
}

/// Wraps the game's script to count the ticks that it is asked for. With no script, the bot stands
/// idle.
struct BotDriver<G: Game> {
    script: Option<Box<dyn Bot<G>>>,
    ticks: u64,
}

impl<G: Game> Bot<G> for BotDriver<G> {
    fn input(&mut self, sight: &Sight<'_, G>) -> G::Input {
        self.ticks += 1;
        self.script.as_mut().map_or_else(State::zero, |script| script.input(sight))
    }

    fn command(&mut self, sight: &Sight<'_, G>) -> Option<G::Command> {
        self.script.as_mut()?.command(sight)
    }

    fn failed(&mut self) {
        if let Some(script) = &mut self.script {
            script.failed();
        }
    }

    fn event(&mut self, entity: EntityId, event: &G::Event) {
        if let Some(script) = &mut self.script {
            script.event(entity, event);
        }
    }

    fn reply(&mut self, reply: &G::Reply) {
        if let Some(script) = &mut self.script {
            script.reply(reply);
        }
    }

    fn subscriptions(&self) -> &[Name] {
        self.script.as_ref().map_or(&[], |script| script.subscriptions())
    }

    fn named(&mut self, name: &Name, public: Option<&G::Public>) {
        if let Some(script) = &mut self.script {
            script.named(name, public);
        }
    }

    fn published(&mut self, name: &Name, event: &G::Event) {
        if let Some(script) = &mut self.script {
            script.published(name, event);
        }
    }

    fn query(&mut self, sight: &Sight<'_, G>) -> Option<(Name, G::Command)> {
        self.script.as_mut()?.query(sight)
    }

    fn answer(&mut self, name: &Name, reply: Option<&G::Reply>) {
        if let Some(script) = &mut self.script {
            script.answer(name, reply);
        }
    }
}

impl<G: Game> Player<G> {
    pub fn connect(plan: &Plan, index: u32, start: Instant) -> Result<Self> {
        let brief = plan.brief(index);
        let login =
            Login::new(plan.ids.player(index), format!("bot {index}"), G::bot_login(&brief));
        let token = plan.keys.signer.sign(&login, TOKEN_LIFE)?;
        Ok(Player {
            client: Client::connect(&plan.options(index, start), token)?
                .with_content(plan.content.clone()),
            brief: Some(brief),
            driver: BotDriver { script: None, ticks: 0 },
            joined: None,
            last_live: Duration::ZERO,
            last_polled: Duration::ZERO,
            queued_at: None,
            counting: false,
            matches_finished: 0,
            visible_sum: 0,
            ticks: 0,
        })
    }

    pub fn is_queued(&self) -> bool {
        self.client.queue_place().is_some()
    }

    pub fn poll(&mut self, now: Duration, tally: &mut Tally) -> Result<Status> {
        if self.is_queued() && now - self.last_polled < QUEUED_POLL_EVERY {
            return Ok(self.client.status());
        }
        self.last_polled = now;
        self.client.poll_bot(now, &mut self.driver);
        while let Some(event) = self.client.next_event() {
            match event {
                ClientEvent::Queued(_) if self.joined.is_none() => {
                    _ = self.queued_at.get_or_insert(now)
                }
                ClientEvent::MatchStarting(visit) => self.counting = visit.slot == Some(0),
                ClientEvent::Returned(why) => {
                    self.matches_finished +=
                        u64::from(std::mem::take(&mut self.counting) && why == Return::Left)
                }
                _ => {}
            }
        }
        if let Some(why) = self.client.load_error() {
            bail!("a bot cannot load the map of {}: {why}", G::NAME);
        }
        if let Some(game) = self.client.game()
            && let Some(brief) = self.brief.take()
        {
            self.driver.script = script(game, &brief)?;
        }
        let status = self.client.status();
        if matches!(status, Status::Playing | Status::Reconnecting) {
            self.joined.get_or_insert_with(|| (now, self.client.stats()));
            self.last_live = now;
            if let ticks @ 1.. = std::mem::take(&mut self.driver.ticks) {
                let stats = self.client.stats();
                tally.sample_own_age(stats.own_age, ticks);
                self.visible_sum += stats.visible as u64 * ticks;
                self.ticks += ticks;
            }
        }
        Ok(status)
    }

    pub fn outcome(&self) -> Outcome {
        let waited_until = self.joined.map_or(self.last_polled, |(at, _)| at);
        Outcome {
            wait: self.queued_at.map(|at| waited_until - at),
            waiting: self.is_queued(),
            status: self.client.status(),
            stats: self.client.stats(),
            matches_finished: self.matches_finished,
            in_world: self.joined.map(|(at, stats)| (self.last_live - at, stats)),
            visible_mean: self.visible_sum as f64 / self.ticks.max(1) as f64,
        }
    }

    /// Logs out. Call it repeatedly until it returns true, which means that the connection has
    /// finished closing.
    pub fn leave(&mut self, now: Duration) -> bool {
        self.client.leave();
        self.client.poll_bot(now, &mut self.driver);
        self.client.is_finished()
    }
}

fn script<G: Game>(game: &G, brief: &BotBrief) -> Result<Option<Box<dyn Bot<G>>>> {
    static WARNING: Once = Once::new();
    let (script, name, pattern) = (game.bot(brief), G::NAME, &brief.pattern);
    if script.is_none() {
        if pattern != DEFAULT_PATTERN {
            bail!("the game {name} has no bots of the pattern {pattern:?}");
        }
        WARNING.call_once(|| tracing::warn!("{name} has no {pattern} bots, so these stand idle"));
    }
    Ok(script)
}
