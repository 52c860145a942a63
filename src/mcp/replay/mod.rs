//! Serves a cassette as the server that it recorded. The command line and the lifecycle share all of it.

mod diagnosis;
pub mod http;
mod index;
mod ledger;
mod made_up;
mod matching;
mod nearest;
mod passthrough;
mod replayer;
mod replies;
mod reporter;
mod revision;
mod script;
mod session;
mod stand_ins;
pub mod stdio;
mod tape;
#[cfg(test)]
mod tests;

pub use ledger::ReplayObserver;
pub use passthrough::Passthrough;
pub use replayer::{OnMiss, Replayer};
pub use reporter::Reporter;
pub use tape::Tape;
