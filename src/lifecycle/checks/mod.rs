//! Judgement: synchronous functions from facts to problems.

mod boot;
mod browser;
mod calls;
mod company;
mod contract;
mod install;
mod inventory;
mod leftovers;
mod location;
mod parity;
mod residue;
mod setup;
mod tarball;
mod toggle;
mod wording;

pub use boot::*;
pub use browser::*;
pub use calls::*;
pub use company::Company;
pub use contract::*;
pub use install::*;
pub use inventory::*;
pub use leftovers::*;
pub use location::*;
pub use parity::*;
pub use residue::*;
pub use setup::*;
pub use tarball::*;
pub use toggle::*;
