//! What every other module may use. It imports none of them.

pub mod cache;
pub mod diagnostic;
pub mod files;
pub mod process;
pub mod redact;
pub mod scratch;
#[cfg(test)]
pub mod testing;
pub mod text;
pub mod yaml;

/// The settings of every property test, so that each run tries the same cases.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
