//! `dsh-test survey`.

use std::path::PathBuf;

use clap::value_parser;

use crate::cli::flags::profile_name;
use crate::cli::sandbox_flags::SandboxFlags;
use crate::lifecycle;
use crate::report::StageId;
use crate::scenario::{Check, Dsh};
use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::survey::Shard;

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
    list: PathBuf,
    /// A host: an exact version, a dist-tag, or pypi:VERSION; repeat it for several
    #[arg(long, required = true, value_name = "VERSION", value_parser = Dsh::parse)]
    dsh: Vec<Dsh>,
    /// Confirm that the listed plugins and their install scripts may run in containers on this engine
    #[arg(long)]
    acknowledge_untrusted_code: bool,
    /// Test only the Ith of N parts of the list
    #[arg(long, value_name = "I/N", value_parser = Shard::parse)]
    shard: Option<Shard>,
    /// Plugins to test at once [default: by the engine's processors]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// Accept sources that can change; their verdict is then at best unsupported
    #[arg(long)]
    allow_mutable_source: bool,

    /// The profile to install into [default: web if the plugin needs it, or else dsh-testkit]
    #[arg(long, value_name = "NAME", help_heading = "Checks", value_parser = profile_name)]
    profile: Option<String>,
    /// Turn a check off
    #[arg(long, value_name = "CHECK", value_delimiter = ',', help_heading = "Checks")]
    skip: Vec<Check>,
    /// Stop after this stage, and clean up
    #[arg(long, value_name = "STAGE", help_heading = "Checks")]
    case: Option<StageId>,
    /// Fail on warnings
    #[arg(long, help_heading = "Checks")]
    strict: bool,

    #[command(flatten)]
    sandbox: SandboxFlags,

    /// An empty or absent directory, or a survey to resume [default: .dsh-testkit/surveys/<list's name>]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    output: Option<PathBuf>,
    /// Print no colours
    #[arg(long, help_heading = "Output")]
    no_color: bool,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Diagnostic> {
        if !self.acknowledge_untrusted_code {
            return Err(Diagnostic::input(
                "a survey runs every listed plugin and its install scripts. Containers confine them, but share the \
                 engine's kernel, and reach public hosts while installing",
                "use an engine in a disposable machine, and add --acknowledge-untrusted-code",
            ));
        }
        let each = lifecycle::Options {
            dsh: self.dsh,
            runner: Some(crate::sandbox::Runner::Docker),
            no_cache: true,
            jobs: self.jobs,
            allow_mutable_source: self.allow_mutable_source,
            profile: self.profile,
            skip: self.skip,
            case: self.case,
            strict: self.strict,
            output: self.output,
            ..self.sandbox.options()
        };
        crate::survey::run(&self.list, self.shard, &each, self.no_color)
    }
}
