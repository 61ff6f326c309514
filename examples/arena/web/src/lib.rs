//! The arena's client, for `page/` to drive. The client library does all the predicting and
//! decoding. The page only reads keys and draws.

mod frame;

use std::time::Duration;

use wasm_bindgen::prelude::{JsError, wasm_bindgen};
use zoneweave::{Angle, Rect, Vec3};
use zoneweave_arena::{Arena, Command, Input};
use zoneweave_client::Client;
use zoneweave_client::web::{Network, Options};

use self::frame::Drawing;

/// One login. `page/arena.d.ts` describes it to the page.
#[wasm_bindgen]
pub struct Session {
    client: Client<Arena>,
    network: Network,
    /// The input for the next tick. A trigger stays set until a tick has taken it, so that a click
    /// between two ticks is not lost.
    wish: Input,
}

#[wasm_bindgen]
impl Session {
    #[wasm_bindgen(constructor)]
    pub fn new(
        gateways: Vec<String>,
        hash: Option<String>,
        token: &str,
    ) -> Result<Session, JsError> {
        let network = Network::default();
        let mut options = Options::new(gateways).network(&network);
        if let Some(hash) = hash {
            options = options.certificate_hash(hash);
        }
        Ok(Session {
            client: Client::connect_web(&options, token)?,
            network,
            wish: Input::default(),
        })
    }

    pub fn steer(&mut self, east: i8, north: i8, aim_turns: f64, blaster: bool, rifle: bool) {
        let aim = Some(Angle((aim_turns * 65_536.0) as i32 as u16));
        let (blaster, rifle) = (blaster || self.wish.blaster, rifle || self.wish.rifle);
        self.wish = Input { east: east.signum(), north: north.signum(), aim, blaster, rifle };
    }

    /// Polls the client, and gives all that there is to draw as JSON.
    pub fn frame(&mut self, now_ms: f64, prediction: bool, smoothing: bool) -> String {
        let now = Duration::try_from_secs_f64(now_ms / 1000.0).unwrap_or_default();
        self.client.poll(now, |_| {
            let released = Input { blaster: false, rifle: false, ..self.wish };
            std::mem::replace(&mut self.wish, released)
        });
        frame::describe(&mut self.client, Drawing { prediction, smoothing }).to_string()
    }

    /// The walls within `reach` metres of a point, as four numbers each: west, south, east and
    /// north.
    pub fn walls(&self, x: f64, y: f64, reach: f64) -> Vec<f64> {
        let center = Vec3::new((x * 1000.0) as i32, (y * 1000.0) as i32, 0);
        let area = Rect { min: center, max: center }.grown((reach * 1000.0) as i32);
        let walls = self.client.game().into_iter().flat_map(|game| game.maze.walls_in(area));
        walls.flat_map(|wall| [wall.min, wall.max]).flat_map(frame::metres).collect()
    }

    /// Asks for a duel in a mode, with anyone who asks for the same room.
    pub fn duel(&mut self, room: u32, mode: &str, challenge: bool) -> Result<(), JsError> {
        let mode = mode.parse().map_err(JsError::new)?;
        Ok(self.client.command(&Command::Duel { room: room.into(), mode, challenge }).map(drop)?)
    }

    pub fn retire(&mut self) -> Result<(), JsError> {
        Ok(self.client.command(&Command::Leave).map(drop)?)
    }

    pub fn impair(&self, link: &str) -> Result<(), JsError> {
        Ok(self.network.impair(link)?)
    }

    pub fn cut(&self, seconds: u32) {
        self.network.cut(Duration::from_secs(seconds.into()));
    }

    pub fn leave(&mut self) {
        self.client.leave();
    }
}
