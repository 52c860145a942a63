//! Tests whether a DeepSeek Harness plugin works for its users and leaves cleanly.
//!
//! The interface is the command line and the files that it writes. `docs/architecture.md` describes the modules.

mod cache_dir;
mod cassette;
mod cli;
mod compare;
mod contract;
mod evidence;
mod files;
mod finding;
mod gateway;
#[cfg(test)]
mod generated;
mod host;
mod lifecycle;
mod mcp;
mod observe;
mod parity;
mod redact;
mod render;
mod report;
mod sandbox;
mod scenario;
mod selftest;
mod subject;
mod survey;
mod tool;
mod workbench;

pub use cli::main;
