//! Judgement: pure functions from the facts that a stage returns to diagnostics.
//!
//! Nothing here awaits, or touches a sandbox or a file. `table` lists which checks judge which facts.

mod attribution;
pub mod boot;
pub mod browser;
pub mod calls;
pub mod comparison;
pub mod contract;
pub mod exercises;
pub mod habits;
mod headless;
pub mod history;
pub mod homes;
pub mod idle;
pub mod install;
pub mod inventory;
pub mod leftovers;
pub mod location;
pub mod machine;
pub mod pack;
pub mod parity;
mod patches;
pub mod prompt;
pub mod rehearsal;
pub mod residue;
mod results;
mod routes;
mod rule;
pub mod secrets;
pub mod setup;
pub mod steps;
pub mod table;
pub mod tarball;
mod testkit;
pub mod toggle;
pub mod tour;

pub use attribution::{Attribution, Claim};
pub use rule::{Criteria, Judgement, Rule, judge};
