//! What a function returns, and why it failed.

use std::borrow::Cow;
use std::ffi::CStr;

use zoneweave_embed::Error;

pub type Status = i32;

pub const ZW_OK: Status = 0;
pub const ZW_NONE: Status = 1;
pub const ZW_NULL: Status = -1;
pub const ZW_BAD_HANDLE: Status = -2;
pub const ZW_SHORT_BUFFER: Status = -3;
pub const ZW_BAD_VALUE: Status = -4;
pub const ZW_STALE_BINDINGS: Status = -5;
pub const ZW_PANIC: Status = -6;
pub const ZW_REFUSED: Status = -7;

pub fn text(status: Status) -> &'static CStr {
    match status {
        ZW_OK => c"ok",
        ZW_NONE => c"there is no such thing now",
        ZW_NULL => c"a pointer is null or misaligned",
        ZW_BAD_HANDLE => c"the client was freed, or never opened",
        ZW_SHORT_BUFFER => c"a buffer is too short",
        ZW_BAD_VALUE => c"a value is malformed, or its text is not UTF-8",
        ZW_STALE_BINDINGS => {
            c"the bindings do not match the library: run the `bindings` command, and build both again"
        }
        ZW_PANIC => c"the client panicked",
        ZW_REFUSED => c"the call was refused",
        _ => c"the status is unknown",
    }
}

/// Any status but `ZW_OK`.
pub struct Failure {
    pub status: Status,
    pub text: Cow<'static, str>,
}

pub type Outcome<T = ()> = Result<T, Failure>;

impl From<Status> for Failure {
    fn from(status: Status) -> Failure {
        Failure { status, text: text(status).to_string_lossy() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let status = match error {
            Error::BadValue(_) => ZW_BAD_VALUE,
            Error::StaleBindings => ZW_STALE_BINDINGS,
            Error::Panic(_) => ZW_PANIC,
            Error::Refused(_) => ZW_REFUSED,
        };
        Failure { status, text: error.to_string().into() }
    }
}

pub fn of(outcome: Outcome) -> Status {
    outcome.map_or_else(|failure| failure.status, |()| ZW_OK)
}
