//! The ways in: commands, reports for people, CI, agents and packages.

mod action;
mod agent_tool;
mod everyday;
mod html;
mod init;
mod interactive;
mod packages;
