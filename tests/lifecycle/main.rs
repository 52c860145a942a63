//! Runs the real binary, with real hosts, on a real engine. Without an engine these tests fail.

#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod adoption;
mod behaviour;
mod bridge;
mod builds;
mod cli;
mod embedded;
mod engines;
mod faults;
mod hosts;
mod many;
mod packing;
mod parity;
mod rehearsal;
mod released;
mod reports;
mod runners;
mod secrets;
mod sources;
mod support;
