//! What every other module may use. It imports none of them.

pub mod cache;
pub mod diagnostic;
pub mod files;
pub mod process;
pub mod redact;
pub mod scratch;
pub mod text;
pub mod yaml;
