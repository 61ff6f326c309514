//! The arena as a [`Game`]. Each hook hands over to the module that owns its rule.

use zoneweave::{
    AvatarRules, Body, Bot, BotBrief, Entity, EntityId, Game, LoadError, LogLevel, Login, Lookups,
    Rect, Return, Site, Spawn, Tick, Totals, WorldInfo, Zone,
};

use crate::{
    Command, Duel, Event, Hidden, Input, Mail, Maze, Player, Predicted, Private, Public, Reply,
    Shield, bots, coins, duel, health, movement, places, shield, weapons,
};

/// The longest name. A longer one is cut.
pub const MAX_NAME_BYTES: usize = 32;

/// The widest area whose walls one lookup gives. A huge world has more than a client could hold.
const WALLS_REACH_MM: i32 = 1_000_000;

fn cut(name: &str) -> String {
    name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned()
}

/// The reference game.
///
/// A login's `data` chooses where a new player starts:
///
/// | `data` | Start |
/// |---|---|
/// | `border` | A few metres from a border between two zones. |
/// | `crowd` | Near [`Arena::crowd_spot`]. |
/// | `at=X,Y` | Exactly there, in millimetres. |
/// | Anything else | Anywhere free. |
///
/// With `shielded ` in front, as in `shielded border`, the player also gets a [`Shield`] at each login
/// and respawn. The page asks for that, and bots do not.
#[derive(Clone, Debug)]
pub struct Arena {
    /// The world's shape.
    pub world: WorldInfo,
    /// Its walls.
    pub maze: Maze,
}

impl Arena {
    /// The arena of a world. It costs the same whatever the world's size.
    pub fn new(world: WorldInfo) -> Arena {
        Arena { world, maze: Maze::new(&world) }
    }
}

impl Game for Arena {
    const NAME: &'static str = "arena";
    /// The rifle goes 60 m.
    const REACH_MM: i32 = 62_000;
    const AVATAR: Option<AvatarRules<Self>> = Some(duel::AVATAR);

    type Input = Input;
    type Predicted = Predicted;
    type Public = Public;
    type Private = Private;
    type Hidden = Hidden;
    type Command = Command;
    type Reply = Reply;
    type Mail = Mail;
    type Event = Event;

    fn load(world: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Arena::new(*world))
    }

    fn map_hash(&self) -> u64 {
        self.maze.hash()
    }

    fn ground_hash(&self, ground: Rect) -> Option<u64> {
        Some(self.maze.ground_hash(ground))
    }

    fn lookups(lookups: &mut Lookups<Self>) {
        lookups.add("walls_in", |arena, area: Rect| {
            let (bounds, most) = (arena.world.layout().bounds(), WALLS_REACH_MM);
            let [min, max] = [area.min, area.max].map(|corner| bounds.clamp(corner));
            let max = Rect { min, max: min }.grown(most).clamp(max);
            arena.maze.walls_in(Rect { min, max }).collect::<Vec<_>>()
        });
    }

    fn populate(&self, site: &mut Site<'_, Self>) {
        if self.world.instance_kind().is_none() {
            coins::mint(self, site);
        }
    }

    fn create(&self, login: &Login) -> Spawn<Self> {
        let after_shield = login.data.strip_prefix("shielded ");
        let start = places::start(self, login.player, after_shield.unwrap_or(&login.data));
        let hidden = Hidden { shield: after_shield.map(|_| Shield::Down), ..Hidden::default() };
        Spawn::new(start, Public::Player(Player::new(cut(&login.name)))).hidden(hidden)
    }

    fn connected(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {
        zone.log(LogLevel::Debug, "a player has connected");
        zone.count("connections", 1);
        shield::raise(me);
    }

    fn disconnected(&self, _: &mut Zone<'_, Self>, me: &mut Entity<Self>) {
        shield::hold(me);
    }

    fn erased(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {
        coins::write_off(zone, me);
    }

    fn valid(&self, input: &Input) -> bool {
        (-1..=1).contains(&input.east) && (-1..=1).contains(&input.north)
    }

    fn held(&self, last: &Input) -> Input {
        Input { blaster: false, rifle: false, ..*last }
    }

    fn carry(&self, late: &Input, next: &mut Input) {
        next.blaster |= late.blaster;
        next.rifle |= late.rifle;
        next.aim = next.aim.or(late.aim);
    }

    fn predict(&self, tick: Tick, body: &mut Body, predicted: &mut Predicted, input: &Input) {
        let input = if predicted.dead { &Input::default() } else { input };
        movement::walk(self, body, input);
        weapons::handle(self, tick, predicted, input);
    }

    fn act(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, _: &Input) {
        if !me.predicted().dead && duel::is_fair_game(me) {
            shield::wear(zone, me);
            weapons::fire(self, zone, me);
            coins::look_for_piles(zone, me);
            duel::look_for_rival(zone, me);
        }
    }

    fn wake(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {
        match me.public() {
            Public::Player(_) if me.private().duel.is_some() => me.leave_instance(),
            Public::Player(_) => health::respawn(self, zone, me),
            Public::Bolt => weapons::fly(zone, me),
            Public::Pile { .. } => {}
        }
    }

    fn command(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, command: Command) -> Reply {
        match command {
            Command::Give { to, coins } => coins::give(zone, me, to.into(), coins),
            Command::Rename { .. } => Reply::Forbidden,
            Command::Duel { room, mode, challenge } => duel::ask(zone, me, (room, mode), challenge),
            Command::Accept { room, mode } => duel::accept(zone, me, (room, mode)),
            Command::Watch { room } => duel::watch(me, room),
            Command::Leave => {
                me.leave_instance();
                Reply::Going
            }
        }
    }

    fn backend_command(
        &self,
        zone: &mut Zone<'_, Self>,
        me: &mut Entity<Self>,
        command: Command,
    ) -> Reply {
        let Command::Rename { name } = command else { return self.command(zone, me, command) };
        if let Some(player) = me.public_mut().player_mut() {
            player.name = cut(&name);
        }
        Reply::Renamed
    }

    fn mail(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, from: EntityId, mail: Mail) {
        match mail {
            Mail::Hit { attacker, weapon } => health::take_hit(zone, me, attacker, weapon),
            Mail::Claim => coins::grant_claim(zone, me, from),
            Mail::Loot(coins) => coins::take_loot(zone, me, from, coins),
            Mail::Receipt => coins::take_receipt(me),
            Mail::Gift(coins) => coins::add(me, coins),
            Mail::Victory => duel::win(zone, me),
        }
    }

    fn undeliverable(
        &self,
        _: &mut Zone<'_, Self>,
        me: &mut Entity<Self>,
        _: EntityId,
        mail: Mail,
    ) {
        coins::add(me, coins::carried_by(&mail));
    }

    fn entered(&self, _: &mut Zone<'_, Self>, me: &mut Entity<Self>) {
        duel::line_up(self, me, Duel::Waiting);
    }

    fn started(&self, _: &mut Zone<'_, Self>, me: &mut Entity<Self>) {
        duel::line_up(self, me, Duel::Fighting);
    }

    fn returned(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, _: Return) {
        duel::come_back(zone, me);
    }

    fn priority(&self, public: &Public) -> u8 {
        match public {
            Public::Player(_) => 4,
            Public::Bolt => 2,
            Public::Pile { .. } => 1,
        }
    }

    fn player_name<'a>(&self, player: &'a Entity<Self>) -> Option<&'a str> {
        Some(&player.public().player()?.name)
    }

    fn tally(&self, entity: &Entity<Self>, totals: &mut Totals) {
        totals.add("coins", i64::from(entity.private().coins) + i64::from(entity.public().loot()));
        let Private { wins, losses, abandoned, .. } = *entity.private();
        if wins + losses + abandoned > 0 {
            totals.add("abandoned", abandoned.into());
            totals.add("wins", wins.into());
            totals.add("losses", losses.into());
        }
    }

    fn tally_mail(&self, mail: &Mail, totals: &mut Totals) {
        totals.add("coins", coins::carried_by(mail).into());
        if *mail == Mail::Victory {
            totals.add("wins", 1);
        }
    }

    fn bot_login(brief: &BotBrief) -> String {
        bots::login(brief).to_owned()
    }

    fn bot(&self, brief: &BotBrief) -> Option<Box<dyn Bot<Self>>> {
        bots::new(brief)
    }
}
