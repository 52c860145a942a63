//! The `mcp` commands that need no engine, against official clients and servers.

#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod contract;
mod damage;
mod desk;
mod files;
mod gates;
mod misses;
mod round_trip;
mod secrets;
mod sessions;
#[path = "../lifecycle/support/mod.rs"]
mod support;
mod test_runners;
