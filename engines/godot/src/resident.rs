//! Keeps the library's code in memory until the process ends.
//!
//! Godot unloads its extensions as it quits. A thread that is still in the game's `load` would then crash it.

use std::ffi::c_void;
use std::mem::MaybeUninit;

pub fn stay_loaded() {
    let mut library = MaybeUninit::<libc::Dl_info>::uninit();
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: `dladdr` fills `library` if it succeeds, and its path lasts while this library is loaded.
    unsafe {
        if libc::dladdr(stay_loaded as *const c_void, library.as_mut_ptr()) != 0 {
            libc::dlopen(library.assume_init().dli_fname, flags);
        }
    }
}
