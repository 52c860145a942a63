//! The flags about the sandbox that several commands have. A doc comment on a struct would become their description.

use clap::value_parser;

use crate::lifecycle::{DEFAULT_MEMORY_MIB, Options};
use crate::sandbox::Runner;
use crate::sandbox::backend::docker::DEFAULT_BASE_IMAGE;

#[derive(clap::Args)]
pub struct ImageFlag {
    /// A Debian image with Node, git and a compiler
    #[arg(long, value_name = "IMAGE", env = "DSH_TEST_BASE_IMAGE", hide_env_values = true, default_value = DEFAULT_BASE_IMAGE, help_heading = "Sandbox")]
    pub base_image: String,
}

#[derive(clap::Args)]
pub struct RunnerFlag {
    /// What confines the plugin [default: docker if it is there]
    #[arg(long, help_heading = "Sandbox")]
    pub runner: Option<Runner>,
}

#[derive(clap::Args)]
pub struct SandboxFlags {
    #[command(flatten)]
    image: ImageFlag,
    /// The sandbox's memory, which its disk shares
    #[arg(long, value_name = "MIB", default_value_t = DEFAULT_MEMORY_MIB, value_parser = value_parser!(u32).range(512..=1_048_576), help_heading = "Sandbox")]
    memory: u32,
    /// Use only cached hosts and packages
    #[arg(long, help_heading = "Sandbox")]
    offline: bool,
}

impl SandboxFlags {
    /// The options that these flags give, with all others at their defaults.
    pub fn options(self) -> Options {
        let defaults = Options::new(&Default::default());
        Options { base_image: self.image.base_image, memory_mib: self.memory, offline: self.offline, ..defaults }
    }
}
