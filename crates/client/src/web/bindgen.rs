//! Links to `socket.js` through wasm-bindgen.

use super::Host;

mod js {
    use wasm_bindgen::prelude::wasm_bindgen;

    #[wasm_bindgen(module = "/src/web/socket.js")]
    extern "C" {
        #[wasm_bindgen(js_name = nowMs)]
        pub fn now_ms() -> f64;
        pub fn random() -> f64;
        pub fn abilities() -> u32;
        #[wasm_bindgen(js_name = isUrl)]
        pub fn is_url(url: &str) -> bool;
        pub fn open(kind: u32, url: &str, certificate_hash: &[u8]) -> u32;
        pub fn state(socket: u32) -> u32;
        pub fn peek(socket: u32, channel: u32) -> i32;
        pub fn take(socket: u32, channel: u32, into: &mut [u8]);
        pub fn send(socket: u32, channel: u32, bytes: &[u8]);
        pub fn close(socket: u32, code: u32);
    }
}

pub struct Bindgen;

impl Host for Bindgen {
    fn now_ms(&self) -> f64 {
        js::now_ms()
    }

    fn random(&self) -> f64 {
        js::random()
    }

    fn abilities(&self) -> u32 {
        js::abilities()
    }

    fn is_url(&self, url: &str) -> bool {
        js::is_url(url)
    }

    fn open(&self, kind: u32, url: &str, certificate_hash: &[u8]) -> u32 {
        js::open(kind, url, certificate_hash)
    }

    fn state(&self, socket: u32) -> u32 {
        js::state(socket)
    }

    fn peek(&self, socket: u32, channel: u32) -> i32 {
        js::peek(socket, channel)
    }

    fn take(&self, socket: u32, channel: u32, into: &mut [u8]) {
        js::take(socket, channel, into)
    }

    fn send(&self, socket: u32, channel: u32, bytes: &[u8]) {
        js::send(socket, channel, bytes)
    }

    fn close(&self, socket: u32, code: u32) {
        js::close(socket, code)
    }
}
