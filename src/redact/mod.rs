//! Makes captured text safe to show and to keep: no secrets, and no control over the terminal.

mod canary;
mod encoding;
mod redactor;
mod shapes;
mod text;

pub use canary::Canary;
pub use encoding::Encoding;
pub use redactor::Redactor;
pub use text::{escape_controls, excerpt, sanitise};

#[cfg(test)]
mod tests;
