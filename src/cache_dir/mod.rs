//! The cache directory as a whole: who is using it, and what in it is ours.

mod entries;
mod lease;

pub use entries::survey;
pub use lease::{is_in_use, share, take};
