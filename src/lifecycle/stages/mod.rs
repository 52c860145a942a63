//! One file for each stage. Each reads from top to bottom as what the stage does.

mod assemble;
mod boot;
mod browser;
mod calls;
mod cleanup;
mod companions;
mod exercise;
mod install;
mod install_dsh;
mod pack;
mod package;
mod parity;
mod reboot;
mod register;
mod resolve;
mod surfaces;
mod toggle;
mod uninstall;
mod update;
mod upgrade_host;
mod workshop;

pub use assemble::assemble;
pub use boot::boot;
pub use cleanup::{cleanup, judge_traces};
pub use companions::install_after;
pub use exercise::exercise;
pub use install::install;
pub use install_dsh::install_dsh;
pub use package::package;
pub use reboot::{reboot, recover};
pub use register::register;
pub use resolve::resolve;
pub use uninstall::uninstall;
pub use update::update;
pub use upgrade_host::upgrade_host;
