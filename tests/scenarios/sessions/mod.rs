//! A player's sessions: logins, the login queue, resumes, and several connections of one player.
//!
//! With `--nocapture`, the tests print the stalls that they measure.

mod connections;
mod login_queue;
mod races;
mod reconnects;
