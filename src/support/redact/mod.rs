//! Takes secrets out of captured text.

mod canary;
mod encoding;
mod redactor;
mod shapes;

pub use canary::Canary;
pub use encoding::Encoding;
pub use redactor::Redactor;

#[cfg(test)]
mod tests;
