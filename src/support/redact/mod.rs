//! Knows what a secret looks like, and takes secrets out of captured text.
//!
//! Logs, reports, the tarball check and cassettes all go by the two tables here: `shapes` and `names`.

mod canary;
mod cut;
mod encoding;
mod given;
pub mod names;
mod redactor;
pub mod shapes;
mod stand_ins;
mod values;

pub use canary::Canary;
pub use encoding::{Encoding, spellings};
pub use given::GivenSecret;
pub use redactor::{Redactor, credentials};
pub use stand_ins::{StandIns, stand_in, with_stand_ins};
pub use values::Redact;

#[cfg(test)]
pub mod samples;
#[cfg(test)]
mod tests;
