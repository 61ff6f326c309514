//! What `socket.js` gives Rust.

use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen(module = "/src/web/socket.js")]
extern "C" {
    #[wasm_bindgen(js_name = whyUndialable)]
    pub fn why_undialable(url: &str) -> Option<String>;
    #[wasm_bindgen(js_name = penalisesFailedHandshakes)]
    pub fn penalises_failed_handshakes() -> bool;

    pub type Socket;
    #[wasm_bindgen(constructor)]
    pub fn new(url: &str, certificate_hash: Option<Vec<u8>>) -> Socket;
    #[wasm_bindgen(method, getter)]
    pub fn opened(this: &Socket) -> bool;
    #[wasm_bindgen(method, getter)]
    pub fn ended(this: &Socket) -> bool;
    #[wasm_bindgen(method, getter)]
    pub fn code(this: &Socket) -> Option<u32>;
    #[wasm_bindgen(method, js_name = takeDatagram)]
    pub fn take_datagram(this: &Socket) -> Option<Vec<u8>>;
    #[wasm_bindgen(method, js_name = takeChunk)]
    pub fn take_chunk(this: &Socket) -> Option<Vec<u8>>;
    #[wasm_bindgen(method, js_name = sendDatagram)]
    pub fn send_datagram(this: &Socket, bytes: Vec<u8>);
    #[wasm_bindgen(method, js_name = sendChunk)]
    pub fn send_chunk(this: &Socket, bytes: Vec<u8>);
    #[wasm_bindgen(method)]
    pub fn close(this: &Socket, code: u32);

    pub type StunCheck;
    #[wasm_bindgen(constructor)]
    pub fn new(url: &str) -> StunCheck;
    #[wasm_bindgen(method, getter)]
    pub fn answered(this: &StunCheck) -> bool;
    #[wasm_bindgen(method, getter)]
    pub fn ended(this: &StunCheck) -> bool;
}
