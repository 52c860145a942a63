//! Tests whether a DeepSeek Harness plugin works for its users and leaves cleanly.
//!
//! The interface is the command line and the files that it writes. `docs/architecture.md` describes the modules.

// From the top tier down. A module imports only from those after it, and `tests/conventions.rs` checks that.
mod cli;

mod integrations;

mod upkeep;

mod survey;

mod lifecycle;

mod mcp;

mod parity;

mod dsh;

mod plugin;

mod sandbox;

mod gateway;

mod report;

mod scenario;

mod support;

pub use cli::main;
