//! The table of clients, which is the library's only global. A handle is a number that is never reused, so
//! a stale one finds nothing. Each client has its own lock, so that a slow call holds up no other client.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use zoneweave::Game;
use zoneweave_embed::{Client, Dialer};

use crate::pointers::Place;
use crate::status::{self, Failure, Outcome, Status, ZW_BAD_HANDLE, ZW_NONE, ZW_OK, ZW_PANIC};

pub type Handle = u64;

static TABLE: Mutex<Table> = Mutex::new(Table { last: 0, entries: BTreeMap::new() });

struct Table {
    last: Handle,
    entries: BTreeMap<Handle, Arc<Mutex<Entry>>>,
}

struct Entry {
    client: Client,
    /// The last error. That of a panic is never replaced.
    error: Failure,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(not(target_arch = "wasm32"))]
fn dialer() -> Dialer {
    Dialer::default()
}

#[cfg(target_arch = "wasm32")]
fn dialer() -> Dialer {
    Dialer::new(&crate::wasm::Package)
}

/// The body of `zw_open`.
///
/// # Safety
/// `client` is null, or may be written.
pub unsafe fn open<G: Game>(stamp: u64, client: *mut Handle) -> Status {
    // SAFETY: the caller's promise.
    let place = unsafe { Place::new(client) };
    status::of(place.and_then(|place| {
        place.set(insert(Client::open::<G>(stamp, dialer())?));
        Ok(())
    }))
}

fn insert(client: Client) -> Handle {
    let entry = Entry { client, error: Failure { status: ZW_OK, text: Cow::Borrowed("") } };
    let Table { last, entries } = &mut *lock(&TABLE);
    *last += 1;
    entries.insert(*last, Arc::new(Mutex::new(entry)));
    *last
}

/// The client is dropped outside the table's lock, once any call on another thread has returned.
pub fn free(handle: Handle) -> Outcome {
    let entry = lock(&TABLE).entries.remove(&handle);
    entry.map(drop).ok_or(ZW_BAD_HANDLE.into())
}

fn find(handle: Handle) -> Outcome<Arc<Mutex<Entry>>> {
    Ok(lock(&TABLE).entries.get(&handle).ok_or(ZW_BAD_HANDLE)?.clone())
}

/// Runs a call on a client, and keeps the text of its error.
pub fn with(handle: Handle, mut call: impl FnMut(&mut Client) -> Outcome) -> Status {
    with_erased(handle, &mut call)
}

fn with_erased(handle: Handle, call: &mut dyn FnMut(&mut Client) -> Outcome) -> Status {
    let Ok(entry) = find(handle) else { return ZW_BAD_HANDLE };
    let entry = &mut *lock(&entry);
    let Err(failure) = call(&mut entry.client) else { return ZW_OK };
    let status = failure.status;
    if status != ZW_NONE && entry.error.status != ZW_PANIC {
        entry.error = failure;
    }
    status
}

/// Reads the text of a client's last error, and leaves it as it is.
pub fn with_error(handle: Handle, read: impl FnOnce(&str) -> Outcome) -> Outcome {
    let entry = find(handle)?;
    read(&lock(&entry).error.text)
}
