//! A browser client that is written in Rust, on `Client::connect_web`. The page uses the npm package
//! instead, so this is what the browser tests play that path with.

use std::time::Duration;

use wasm_bindgen::prelude::{JsError, wasm_bindgen};
use zoneweave_arena::{Arena, Input};
use zoneweave_client::Client;
use zoneweave_client::web::Options;

#[wasm_bindgen]
pub struct Walker(Client<Arena>);

#[wasm_bindgen]
impl Walker {
    #[wasm_bindgen(constructor)]
    pub fn new(gateway: String, hash: String, token: &str) -> Result<Walker, JsError> {
        Ok(Walker(Client::connect_web(&Options::new([gateway]).certificate_hash(hash), token)?))
    }

    /// Walks east, and gives the x at which the server has the player.
    pub fn frame(&mut self, now_ms: u32) -> Option<i32> {
        let east = Input { east: 1, ..Input::default() };
        self.0.poll(Duration::from_millis(now_ms.into()), |_| east);
        Some(self.0.server_position()?.x)
    }
}
