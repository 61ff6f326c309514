//! What only the wasm build has: the imports through which the npm package gives it sockets and a clock,
//! and the exports with which the package gets memory for arguments. crates/bindings/npm/src/host.js
//! is the other side.

use std::alloc::{self, Layout};

use zoneweave_embed::Host;

/// Raise it, with `VERSION` in the package's library.js, when the imports, exports or structs change.
const VERSION: u32 = 1;
/// That of `zw_frame` and `zw_entity`.
const ALIGNMENT: usize = 8;

mod imports {
    #[link(wasm_import_module = "zoneweave")]
    unsafe extern "C" {
        pub fn panicked(message: *const u8, len: usize);
        pub safe fn now_ms() -> f64;
        pub safe fn random() -> f64;
        pub safe fn abilities() -> u32;
        pub fn is_url(url: *const u8, len: usize) -> u32;
        pub fn open(kind: u32, url: *const u8, len: usize, hash: *const u8, hash_len: usize)
        -> u32;
        pub safe fn state(socket: u32) -> u32;
        pub safe fn peek(socket: u32, channel: u32) -> i32;
        pub fn take(socket: u32, channel: u32, into: *mut u8, len: usize);
        pub fn send(socket: u32, channel: u32, bytes: *const u8, len: usize);
        pub safe fn close(socket: u32, code: u32);
    }
}

/// The npm package. It touches a slice only during the call that is given it.
pub struct Package;

impl Host for Package {
    fn now_ms(&self) -> f64 {
        imports::now_ms()
    }

    fn random(&self) -> f64 {
        imports::random()
    }

    fn abilities(&self) -> u32 {
        imports::abilities()
    }

    fn is_url(&self, url: &str) -> bool {
        // SAFETY: the package only reads the slice.
        unsafe { imports::is_url(url.as_ptr(), url.len()) != 0 }
    }

    fn open(&self, kind: u32, url: &str, hash: &[u8]) -> u32 {
        // SAFETY: the package only reads the slices.
        unsafe { imports::open(kind, url.as_ptr(), url.len(), hash.as_ptr(), hash.len()) }
    }

    fn state(&self, socket: u32) -> u32 {
        imports::state(socket)
    }

    fn peek(&self, socket: u32, channel: u32) -> i32 {
        imports::peek(socket, channel)
    }

    fn take(&self, socket: u32, channel: u32, into: &mut [u8]) {
        // SAFETY: the package writes only within the slice.
        unsafe { imports::take(socket, channel, into.as_mut_ptr(), into.len()) }
    }

    fn send(&self, socket: u32, channel: u32, bytes: &[u8]) {
        // SAFETY: the package only reads the slice.
        unsafe { imports::send(socket, channel, bytes.as_ptr(), bytes.len()) }
    }

    fn close(&self, socket: u32, code: u32) {
        imports::close(socket, code);
    }
}

/// The package calls it first. A panic in wasm is a trap, which has no message, so a hook hands that over.
#[unsafe(no_mangle)]
extern "C" fn zw_start() -> u32 {
    std::panic::set_hook(Box::new(|panic| {
        let message = format!("the client {panic}");
        // SAFETY: the package only reads the slice.
        unsafe { imports::panicked(message.as_ptr(), message.len()) }
    }));
    VERSION
}

/// Gives null if there is no room.
#[unsafe(no_mangle)]
extern "C" fn zw_alloc(size: usize) -> *mut u8 {
    // SAFETY: the layout's size is not zero.
    layout(size).map_or(std::ptr::null_mut(), |layout| unsafe { alloc::alloc_zeroed(layout) })
}

/// # Safety
/// `bytes` came from `zw_alloc` with this size, and has not been freed.
#[unsafe(no_mangle)]
unsafe extern "C" fn zw_dealloc(bytes: *mut u8, size: usize) {
    if let Some(layout) = layout(size).filter(|_| !bytes.is_null()) {
        // SAFETY: the caller's promise.
        unsafe { alloc::dealloc(bytes, layout) }
    }
}

fn layout(size: usize) -> Option<Layout> {
    Layout::from_size_align(size.max(1), ALIGNMENT).ok()
}
