//! The flags of `dsh-test survey`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::value_parser;

use crate::cli::args::{DEFAULT_BASE_IMAGE, DEFAULT_MEMORY_MIB};
use crate::render::shell_command;
use crate::report::StageId;
use crate::scenario::{Check, Dsh, Scenario, validate_profile};
use crate::survey::{Settings, Shard};

const EXAMPLES: &str = "\
It runs only in Docker, sends no npm or Git credential for a plugin, and reads no dsh-testkit.yaml.
Run the same command again to resume.

Examples:
  dsh-test survey plugins.txt --dsh 0.1.0-rc.8 --acknowledge-untrusted-code
  dsh-test survey plugins.txt --dsh 0.1.0-rc.8 --dsh pypi:0.2.1-rc.2 --acknowledge-untrusted-code
  dsh-test survey plugins.txt --dsh latest --shard 2/8 --output shard-2 --acknowledge-untrusted-code

Exit codes: 0 every source has a verdict, whatever it is; 2 invalid input; 3 incomplete; 4 no engine or no such host.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// A text file with one source on each line; # starts a comment
    pub list: PathBuf,
    /// A host: an exact version, a dist-tag, or pypi:VERSION; repeat it for several
    #[arg(long, required = true, value_name = "VERSION", value_parser = Dsh::parse)]
    pub dsh: Vec<Dsh>,
    /// Confirm that the listed plugins and their install scripts may run in containers on this engine
    #[arg(long)]
    pub acknowledge_untrusted_code: bool,
    /// Test only the Ith of N parts of the list
    #[arg(long, value_name = "I/N", value_parser = Shard::parse)]
    pub shard: Option<Shard>,
    /// Plugins to test at once [default: by the engine's processors]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    pub jobs: Option<u16>,
    /// Accept sources that can change; their verdict is then at best unsupported
    #[arg(long)]
    pub allow_mutable_source: bool,

    /// The profile to install into [default: web if the plugin needs it, or else dsh-testkit]
    #[arg(long, value_name = "NAME", help_heading = "Checks", value_parser = |name: &str| validate_profile(name).map(|()| name.to_owned()))]
    pub profile: Option<String>,
    /// Turn a check off
    #[arg(long, value_name = "CHECK", value_delimiter = ',', help_heading = "Checks")]
    pub skip: Vec<Check>,
    /// Stop after this stage, and clean up
    #[arg(long, value_name = "STAGE", help_heading = "Checks")]
    pub case: Option<StageId>,
    /// Fail on warnings
    #[arg(long, help_heading = "Checks")]
    pub strict: bool,

    /// A Debian image with Node, npm, git and a compiler
    #[arg(long, value_name = "IMAGE", env = "DSH_TEST_BASE_IMAGE", default_value = DEFAULT_BASE_IMAGE, help_heading = "Sandbox")]
    pub base_image: String,
    /// Each container's memory, which its disk shares
    #[arg(long, value_name = "MIB", default_value_t = DEFAULT_MEMORY_MIB, value_parser = value_parser!(u32).range(512..=1_048_576), help_heading = "Sandbox")]
    pub memory: u32,
    /// Use only cached hosts and packages
    #[arg(long, help_heading = "Sandbox")]
    pub offline: bool,

    /// An empty or absent directory, or a survey to resume [default: .dsh-testkit/surveys/<list's name>]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub output: Option<PathBuf>,
    /// Print no colours
    #[arg(long, help_heading = "Output")]
    pub no_color: bool,
}

impl Options {
    /// The same for the same command, which is what lets it resume.
    pub fn folder(&self) -> PathBuf {
        let list = self.list.file_stem().unwrap_or_default().to_string_lossy();
        let shard = self.shard.map(|shard| format!("-{}", shard.to_string().replace('/', "-of-"))).unwrap_or_default();
        self.output.clone().unwrap_or_else(|| Path::new(".dsh-testkit/surveys").join(format!("{list}{shard}")))
    }

    fn skipped(&self) -> BTreeSet<Check> {
        self.skip.iter().copied().collect()
    }

    pub fn settings(&self) -> Settings {
        Settings {
            profile: self.profile.clone(),
            skip: self.skipped().into_iter().map(|check| check.as_str().to_owned()).collect(),
            case: self.case,
            strict: self.strict,
            base_image: self.base_image.clone(),
            memory_mib: self.memory,
        }
    }

    /// Made of the flags alone: a plugin's own scenario could turn checks off and open the network.
    pub fn scenario(&self, name: &str, source: &str, host: &Dsh) -> Scenario {
        let plain = Scenario::new(name.to_owned(), source.to_owned(), host.clone());
        Scenario { profile: self.profile.clone(), skip: self.skipped().into_iter().collect(), ..plain }
    }

    /// The command that tests one source as the survey does.
    pub fn reproduction(&self, spec: String, host: &Dsh, is_mutable: bool) -> String {
        let mut words = vec!["dsh-test".to_owned(), spec, "--no-config".to_owned(), format!("--dsh={host}")];
        for (flag, value) in self.settings().flags() {
            words.extend(
                value.map(|value| if flag == "--strict" { flag.to_owned() } else { format!("{flag}={value}") }),
            );
        }
        words.extend(is_mutable.then(|| "--allow-mutable-source".to_owned()));
        words.extend(self.offline.then(|| "--offline".to_owned()));
        shell_command(&words)
    }
}
