//! Many hosts and many plugins.

mod companion_inputs;
mod companions;
