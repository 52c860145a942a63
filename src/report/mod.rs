//! The result of a run, and the events that lead to it.

mod activity;
mod behaviour;
mod event;
pub mod evidence;
mod finding;
mod matrix;
mod model;
pub mod output;
mod rehearsal;
mod repeat;
mod usage;

pub use activity::{Activity, Process, Socket};
pub use behaviour::{FileCoverage, Message, MockRequest, StepLog, TestLog, TestResult};
pub use event::Event;
pub use finding::{Finding, Findings};
pub use matrix::HostResult;
pub use model::*;
pub use rehearsal::{Exemption, Part, PartKind, Rehearsed, Standing, State};
pub use repeat::aggregate;
pub use usage::{Costs, Share, Unsuccessful, Usage};
