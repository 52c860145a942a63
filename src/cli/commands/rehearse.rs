//! `dsh-test rehearse`.

use std::path::PathBuf;

use crate::cli::sandbox_flags::{RunnerFlag, SandboxFlags};
use crate::integrations::terminal::{self, View};
use crate::lifecycle::Rehearse;
use crate::scenario::{Check, Dsh};
use crate::support::diagnostic::{Diagnostic, Verdict};

const EXAMPLES: &str = "\
It copies your profile into a sandbox and tries it there. It changes nothing of yours, and your keys stay outside.

Examples:
  dsh-test rehearse                        which plugin stops my DSH?
  dsh-test rehearse --dsh latest           is it safe to upgrade?
  dsh-test rehearse --add some-plugin      can I add this?

Exit codes: 0 it works, 1 something is broken, 2 invalid input, 3 infrastructure, 4 something is not judged, 5 flaky.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Your DSH home [default: DSH_HOME, or ~/.dsh]
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    /// The profile [default: the only one, or web]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// The DSH that you have now [default: what `dsh --version` says]
    #[arg(long, value_name = "VERSION", value_parser = Dsh::parse)]
    installed_dsh: Option<Dsh>,
    /// Also copy your sessions, settings and plugin data, and check that they still open
    #[arg(long)]
    with_data: bool,
    /// Leave a step out
    #[arg(long, value_name = "STEP", value_delimiter = ',', value_parser = steps())]
    skip: Vec<Check>,

    /// Go to this DSH: an exact version, a dist-tag, or pypi:VERSION
    #[arg(long, value_name = "VERSION", value_parser = Dsh::parse, help_heading = "The change")]
    dsh: Option<Dsh>,
    /// Add a plugin: an npm name, a directory, a tarball or a Git spec; repeatable
    #[arg(long, value_name = "SOURCE", help_heading = "The change")]
    add: Vec<String>,
    /// Put this in the place of the installed plugin of the same name; repeatable
    #[arg(long, value_name = "SOURCE", help_heading = "The change")]
    update: Vec<String>,
    /// Remove a plugin; repeatable
    #[arg(long, value_name = "NAME", help_heading = "The change")]
    remove: Vec<String>,

    #[command(flatten)]
    runner: RunnerFlag,
    #[command(flatten)]
    sandbox: SandboxFlags,

    /// An empty or absent directory for the reports [default: .dsh-testkit/runs/<run id>]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    output: Option<PathBuf>,
    /// Print the report as JSON, and nothing else, on standard output
    #[arg(long, help_heading = "Output")]
    json: bool,
    /// Print no colours
    #[arg(long, help_heading = "Output")]
    no_color: bool,
    #[arg(from_global)]
    verbose: bool,
}

fn steps() -> impl clap::builder::TypedValueParser<Value = Check> {
    use clap::ValueEnum;
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    let steps = [Check::Turn, Check::Browser, Check::Restart, Check::Linger, Check::Inventory];
    PossibleValuesParser::new(steps.map(Check::as_str)).try_map(|name| Check::from_str(&name, false))
}

impl Options {
    pub fn run(self) -> Result<Verdict, Diagnostic> {
        let Self { home, profile, installed_dsh, with_data, skip, dsh, add, update, remove, output, .. } = self;
        let options = crate::lifecycle::Options {
            dsh: Vec::from_iter(dsh),
            profile,
            skip,
            output,
            // The table names the release that was tried.
            allow_mutable_source: true,
            runner: self.runner.runner,
            ..self.sandbox.options()
        };
        let view = View { json: self.json, no_color: self.no_color, verbose: self.verbose };
        terminal::rehearse(options, Rehearse { home, installed_dsh, add, update, remove, with_data }, view)
    }
}
