//! The flags of a run.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Parser, value_parser};

use super::commands::Command;
use super::sandbox_flags::{RunnerFlag, SandboxFlags};
use crate::integrations::terminal::{Scenarios, View, shell};
use crate::lifecycle::{Options, Purpose};
use crate::report::StageId;
use crate::scenario::{Check, Dsh, Suite, validate_profile};
use crate::support::diagnostic::Diagnostic;

const AFTER_HELP: &str = "\
Examples:
  dsh-test                                test the plugin in this directory
  dsh-test my-plugin@1.2.0 --dsh latest   test a published version on the newest DSH
  dsh-test rehearse --dsh latest          try an upgrade of your own profile

Exit codes: 0 passed, 1 failed, 2 invalid input, 3 infrastructure, 4 unsupported, 5 flaky.";

/// Tests whether a DeepSeek Harness plugin works for its users and leaves cleanly.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP, args_override_self = true, args_conflicts_with_subcommands = true)]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub run: Flags,
}

#[derive(Parser)]
#[command(name = "dsh-test", args_override_self = true)]
pub struct Flags {
    /// A directory, a tarball, name@version or a Git commit [default: the scenario's, or .]
    pub source: Option<String>,

    /// The host: a version, a dist-tag or pypi:VERSION; repeatable
    #[arg(long, value_name = "VERSION", value_parser = Dsh::parse)]
    pub dsh: Vec<Dsh>,
    /// Start on this older host, and upgrade from it
    #[arg(long, value_name = "VERSION", value_parser = Dsh::parse)]
    pub upgrade_host_from: Option<Dsh>,
    /// The scenario; repeatable [default: dsh-testkit.yaml]
    #[arg(long, value_name = "FILE")]
    pub config: Vec<PathBuf>,
    /// Run dsh-testkit.yaml and every *.dsh-test.yaml
    #[arg(long)]
    pub all: bool,
    /// Read no scenario, even if there is a dsh-testkit.yaml
    #[arg(long, conflicts_with_all = ["config", "all"])]
    pub no_config: bool,
    /// The profile to install into [default: web, if it is needed]
    #[arg(long, value_name = "NAME", value_parser = profile_name)]
    pub profile: Option<String>,
    /// Start with this older version, and update from it
    #[arg(long, value_name = "SOURCE")]
    pub update_from: Option<String>,
    /// Another plugin to install first; repeatable
    #[arg(long, value_name = "SOURCE")]
    pub with: Vec<String>,
    /// Accept a source that can change, though it cannot pass
    #[arg(long)]
    pub allow_mutable_source: bool,

    /// A row that must be there; replaces the scenario's list
    #[arg(long, value_name = "ID", help_heading = "Checks")]
    pub expect_row: Vec<String>,
    /// A service that must be provided; replaces the scenario's list
    #[arg(long, value_name = "NAME", help_heading = "Checks")]
    pub expect_service: Vec<String>,
    /// A tool that must be registered; replaces the scenario's list
    #[arg(long, value_name = "NAME", help_heading = "Checks")]
    pub expect_tool: Vec<String>,
    /// Turn a check off, such as browser or turn
    #[arg(long, value_name = "CHECK", hide_possible_values = true, value_delimiter = ',', help_heading = "Checks")]
    pub skip: Vec<Check>,
    /// Run only the tests whose names match
    #[arg(long, value_name = "PATTERN", help_heading = "Checks")]
    pub test: Vec<String>,
    /// Stop after this stage, such as boot, and clean up
    #[arg(long, value_name = "STAGE", hide_possible_values = true, help_heading = "Checks")]
    pub case: Option<StageId>,
    /// Fail on warnings
    #[arg(long, help_heading = "Checks")]
    pub strict: bool,

    /// `full` runs five attempts or more
    #[arg(long, help_heading = "Repeats")]
    pub suite: Option<Suite>,
    /// Run this many isolated attempts, 2 to 20, and compare them
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(2..=20), help_heading = "Repeats")]
    pub repeat: Option<u32>,
    /// Sandboxes to run at once, over all hosts [default: by the processors]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..), help_heading = "Repeats")]
    pub jobs: Option<u16>,

    #[command(flatten)]
    pub runner: RunnerFlag,
    #[command(flatten)]
    pub sandbox: SandboxFlags,
    /// Let the local runner run the plugin as you, with no sandbox
    #[arg(long, help_heading = "Sandbox")]
    pub unsafe_local: bool,
    /// Let the local runner call its tools with made-up arguments
    #[arg(long, requires = "unsafe_local", help_heading = "Sandbox")]
    pub unsafe_calls: bool,
    /// Build the plugin afresh, and keep nothing of that
    #[arg(long, help_heading = "Sandbox")]
    pub no_cache: bool,
    /// Let names in network.allow lead to a private network
    #[arg(long, help_heading = "Sandbox")]
    pub allow_private_hosts: bool,

    /// Run again whenever the plugin or its scenario changes
    #[arg(long, conflicts_with_all = ["output", "json", "shell_on_failure"], help_heading = "Debugging")]
    pub watch: bool,
    /// Open a shell in the sandbox where the plugin fails
    #[arg(long, help_heading = "Debugging")]
    pub shell_on_failure: bool,

    /// An empty directory for the reports [default: .dsh-testkit/runs/<run id>]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub output: Option<PathBuf>,
    /// Count which lines of the plugin's source run, and write lcov.info
    #[arg(long, help_heading = "Output")]
    pub coverage: bool,
    /// Print the report as JSON, and nothing else, on standard output
    #[arg(long, help_heading = "Output")]
    pub json: bool,
    /// Print no colours
    #[arg(long, help_heading = "Output")]
    pub no_color: bool,
    /// Trace each stage and command on standard error
    #[arg(long, global = true, help_heading = "Output")]
    pub verbose: bool,
}

impl Flags {
    /// For the places where a user writes the flags of a run inside another command.
    pub fn of_words<T: Into<OsString>>(words: impl IntoIterator<Item = T>, fix: &str) -> Result<Self, Diagnostic> {
        let line = [OsString::from("dsh-test")].into_iter().chain(words.into_iter().map(T::into));
        Self::try_parse_from(line).map_err(|error| Diagnostic::input(cause_of(&error), fix))
    }

    pub fn view(&self) -> View {
        View { json: self.json, no_color: self.no_color, verbose: self.verbose }
    }

    pub fn scenarios(&self) -> Scenarios {
        Scenarios { files: self.config.clone(), finds_all: self.all }
    }

    /// With the last `--config`.
    pub fn options(mut self) -> Options {
        Options {
            source: self.source,
            dsh: self.dsh,
            upgrade_host_from: self.upgrade_host_from,
            config: self.config.pop(),
            no_config: self.no_config,
            profile: self.profile,
            update_from: self.update_from,
            with: self.with,
            allow_mutable_source: self.allow_mutable_source,
            expect_rows: self.expect_row,
            expect_services: self.expect_service,
            expect_tools: self.expect_tool,
            skip: self.skip,
            tests: self.test,
            coverage: self.coverage,
            case: self.case,
            strict: self.strict,
            suite: self.suite,
            repeat: self.repeat,
            jobs: self.jobs,
            runner: self.runner.runner,
            unsafe_local: self.unsafe_local,
            unsafe_calls: self.unsafe_calls,
            no_cache: self.no_cache,
            allow_private_hosts: self.allow_private_hosts,
            output: self.output,
            purpose: if self.shell_on_failure { Purpose::Debug(shell::visit) } else { Purpose::Test },
            ..self.sandbox.options()
        }
    }
}

pub fn profile_name(name: &str) -> Result<String, String> {
    validate_profile(name).map(|()| name.to_owned())
}

/// What is wrong with a command line, without the usage that follows it.
pub fn cause_of(error: &clap::Error) -> String {
    if error.kind() == ErrorKind::DisplayHelp {
        return "--help runs no test".to_owned();
    }
    error.to_string().trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().to_owned()
}
