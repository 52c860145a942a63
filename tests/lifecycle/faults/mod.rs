//! Whatever goes wrong, a run ends with the right exit code, a valid report and no container.
//! The last two are checked for every run by the support code.

mod caches;
mod disturbance;
mod engine;
mod engine_proxy;
mod exhaustion;
mod network;
mod registry;
mod signals;
mod tampering;

pub use engine_proxy::EngineProxy;
pub use tampering::FORGER;

use crate::support::{Package, Plugin, Running};

pub const NEVER_STARTS: &str = "export const apply = () => new Promise(() => setInterval(() => {}, 1000))";

/// A plugin whose boot lasts until something else ends it.
fn never_starts() -> Plugin {
    Package::plugin("fixture", NEVER_STARTS).scenario("timeouts: { bootMs: 300000 }").write()
}

/// Waits for the line that says a stage has ended, not one that says what it is doing.
#[track_caller]
pub fn await_stage(running: &mut Running, stage: &str) {
    while running.await_line(&format!("  {stage}  ")).starts_with("  ...") {}
}
