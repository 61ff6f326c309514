//! The body of a snapshot datagram.

/// The two bits before each own state.
pub mod own_kind {
    pub const SAME: u64 = 0;
    pub const DELTA: u64 = 1;
    pub const WHOLE: u64 = 2;
    pub const IN_RELIABLE: u64 = 3;
}
