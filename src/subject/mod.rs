//! The plugin under test: where it comes from and what it holds.
