//! Keeps the library's code in memory until the process ends.
//!
//! Godot unloads its extensions as it quits. A thread that is still in the game's `load` would then crash it.

use std::ffi::c_void;

#[cfg(unix)]
pub fn stay_loaded() {
    let mut library = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: `dladdr` fills `library` if it succeeds, and its path lasts while this library is loaded.
    unsafe {
        if libc::dladdr(stay_loaded as *const c_void, library.as_mut_ptr()) != 0 {
            libc::dlopen(library.assume_init().dli_fname, flags);
        }
    }
}

#[cfg(windows)]
pub fn stay_loaded() {
    const PIN: u32 = 1;
    const FROM_ADDRESS: u32 = 4;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetModuleHandleExW(flags: u32, name: *const c_void, module: *mut *mut c_void) -> i32;
    }
    let mut module = std::ptr::null_mut();
    // SAFETY: with `FROM_ADDRESS` the name is any address in the library, and is not read.
    unsafe { GetModuleHandleExW(PIN | FROM_ADDRESS, stay_loaded as *const c_void, &mut module) };
}
