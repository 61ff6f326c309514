//! Reconnects, crashes and scaling, in virtual time. With `--nocapture`, the tests print the recovery
//! times that they measure.

mod backend;
mod churn;
mod clocks;
mod crashes;
mod draining;
mod handoffs;
mod history;
mod login_queue;
mod mail;
mod outages;
mod overload;
mod probes;
mod reachability;
mod reconnects;
mod scaling;
mod sessions;
mod unreadable;
