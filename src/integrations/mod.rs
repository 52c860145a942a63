//! The front ends of a run. Each builds `lifecycle::Options`, and shows the outcome in its own way.

pub mod agent_tool;
pub mod bridge;
pub mod github_action;
pub mod init;
pub mod terminal;
