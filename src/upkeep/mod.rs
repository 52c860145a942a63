//! The commands that look after dsh-test itself, and test no plugin of the user's.

mod clean;
mod doctor;
mod explain;
mod selftest;

pub use clean::clean;
pub use doctor::doctor;
pub use explain::explain;
pub use selftest::selftest;
