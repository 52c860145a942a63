//! The scenario: what to test, on which host, and what to expect.

mod model;

pub use model::*;
