//! Takes a plugin through its lifecycle. Nothing here prints: it emits events and returns outcomes.
//!
//! `Options` become a `Plan`, and `run` schedules its attempts. `sequence` has the order of the stages. In each, `driver`
//! calls `stages` for facts, gives them to `checks`, and hands the result to `recorder`.

mod attempt;
mod builds;
mod checks;
mod control;
mod driver;
mod inputs;
mod matrix;
mod narrowing;
mod options;
mod plan;
mod recorder;
mod replays;
mod run;
pub mod scheduler;
mod sequence;
mod stages;
mod testbed;
#[cfg(test)]
mod tests;
mod watched;

pub use inputs::Input;
pub use options::{BridgeSession, DEFAULT_MEMORY_MIB, HostTools, Options, Purpose, Rehearse};
pub use plan::{Plan, check_case, local_inputs, new_run_id, no_such_test, test_names};
pub use run::{Completed, complete};
pub use stages::made_up;
pub use watched::{Preview, Watched};
