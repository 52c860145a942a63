//! The flags of a run.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Parser, value_parser};

use super::commands::Command;
use crate::integrations::terminal::{Scenarios, View, shell};
use crate::lifecycle::{DEFAULT_MEMORY_MIB, Options, Purpose};
use crate::report::StageId;
use crate::sandbox::Runner;
use crate::sandbox::backend::docker::DEFAULT_BASE_IMAGE;
use crate::scenario::{Check, Dsh, Suite, validate_profile};
use crate::support::diagnostic::Diagnostic;

const AFTER_HELP: &str = "\
Examples:
  dsh-test                                     test the plugin in this directory
  dsh-test . --dsh pypi:0.2.1-rc.2             on a host from the makers' wheel
  dsh-test my-plugin@1.2.0 --dsh latest        test a published version
  dsh-test --config dsh-testkit.yaml --suite full
  dsh-test --all --test 'rate limit'           run one test, whichever scenario has it
  dsh-test init                                write a scenario, a workflow and an agent skill
  dsh-test --watch                             run again after each edit
  dsh-test --shell-on-failure                  look around in the sandbox where it failed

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
    /// A directory, a tarball, an exact npm spec or a Git spec with a full commit [default: the scenario's, or .]
    pub source: Option<String>,

    /// The host: an exact version, a dist-tag, or pypi:VERSION; repeat it to test several side by side
    /// [default: the scenario's, or the newest release that the plugin declares]
    #[arg(long, value_name = "VERSION", value_parser = Dsh::parse)]
    pub dsh: Vec<Dsh>,
    /// An older host to install and use the plugin on first, then upgrade from
    #[arg(long, value_name = "VERSION", value_parser = Dsh::parse)]
    pub upgrade_host_from: Option<Dsh>,
    /// The scenario; repeat it to run each [default: dsh-testkit.yaml or .yml here, or else in the source directory]
    #[arg(long, value_name = "FILE")]
    pub config: Vec<PathBuf>,
    /// Run dsh-testkit.yaml and every *.dsh-test.yaml, here or in the source directory and below
    #[arg(long)]
    pub all: bool,
    /// Read no scenario, even if there is a dsh-testkit.yaml
    #[arg(long, conflicts_with_all = ["config", "all"])]
    pub no_config: bool,
    /// The profile to install into [default: web if the plugin needs it, or else dsh-testkit]
    #[arg(long, value_name = "NAME", value_parser = |name: &str| validate_profile(name).map(|()| name.to_owned()))]
    pub profile: Option<String>,
    /// An older version to install and use first, then update from
    #[arg(long, value_name = "SOURCE")]
    pub update_from: Option<String>,
    /// Another plugin to install first, besides those that the scenario names; repeatable
    #[arg(long, value_name = "SOURCE")]
    pub with: Vec<String>,
    /// Accept a source that can change; the verdict is then at best unsupported
    #[arg(long)]
    pub allow_mutable_source: bool,

    /// A row that must be in the configuration; replaces the scenario's list
    #[arg(long, value_name = "ID", help_heading = "Checks")]
    pub expect_row: Vec<String>,
    /// A service that must be provided; replaces the scenario's list
    #[arg(long, value_name = "NAME", help_heading = "Checks")]
    pub expect_service: Vec<String>,
    /// A tool that must be registered; replaces the scenario's list
    #[arg(long, value_name = "NAME", help_heading = "Checks")]
    pub expect_tool: Vec<String>,
    /// Turn a check off, besides those that the scenario does
    #[arg(long, value_name = "CHECK", value_delimiter = ',', help_heading = "Checks")]
    pub skip: Vec<Check>,
    /// Of the scenario's tests, run only those whose names hold this text or match it as a regular expression
    #[arg(long, value_name = "PATTERN", help_heading = "Checks")]
    pub test: Vec<String>,
    /// Stop after this stage, and clean up
    #[arg(long, value_name = "STAGE", help_heading = "Checks")]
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
    pub sandbox: SandboxFlags,
    /// Confirm that the local runner may run the plugin as you, with no sandbox
    #[arg(long, help_heading = "Sandbox")]
    pub unsafe_local: bool,
    /// Let the local runner call the plugin's tools and commands with made-up arguments
    #[arg(long, requires = "unsafe_local", help_heading = "Sandbox")]
    pub unsafe_calls: bool,
    /// Build and pack the plugin afresh, and keep nothing of that for later runs
    #[arg(long, help_heading = "Sandbox")]
    pub no_cache: bool,
    /// Let exact names in network.allow lead to this machine or a private network
    #[arg(long, help_heading = "Sandbox")]
    pub allow_private_hosts: bool,

    /// Run again whenever the plugin or its scenario changes
    #[arg(long, conflicts_with_all = ["output", "json", "shell_on_failure"], help_heading = "Debugging")]
    pub watch: bool,
    /// Stop at the first stage that the plugin fails, and open a shell in the sandbox
    #[arg(long, help_heading = "Debugging")]
    pub shell_on_failure: bool,

    /// An empty or absent directory for the reports [default: .dsh-testkit/runs/<run id>]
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

// A doc comment would become the description of each command that has these.
#[derive(clap::Args)]
pub struct SandboxFlags {
    /// What confines the plugin [default: docker, or namespaces on Linux with no engine]
    #[arg(long, help_heading = "Sandbox")]
    pub runner: Option<Runner>,
    /// A Debian image with Node, npm, git and a compiler
    #[arg(long, value_name = "IMAGE", env = "DSH_TEST_BASE_IMAGE", default_value = DEFAULT_BASE_IMAGE, help_heading = "Sandbox")]
    pub base_image: String,
    /// The sandbox's memory, which its disk shares
    #[arg(long, value_name = "MIB", default_value_t = DEFAULT_MEMORY_MIB, value_parser = value_parser!(u32).range(512..=1_048_576), help_heading = "Sandbox")]
    pub memory: u32,
    /// Use only cached hosts and packages
    #[arg(long, help_heading = "Sandbox")]
    pub offline: bool,
}

impl SandboxFlags {
    pub fn over(self, options: Options) -> Options {
        let Self { runner, base_image, memory, offline } = self;
        Options { runner, base_image, memory_mib: memory, offline, ..options }
    }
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
            runner: self.sandbox.runner,
            unsafe_local: self.unsafe_local,
            unsafe_calls: self.unsafe_calls,
            base_image: self.sandbox.base_image,
            offline: self.sandbox.offline,
            no_cache: self.no_cache,
            allow_private_hosts: self.allow_private_hosts,
            output: self.output,
            memory_mib: self.sandbox.memory,
            anonymous: false,
            purpose: if self.shell_on_failure { Purpose::Debug(shell::visit) } else { Purpose::Test },
        }
    }
}

/// What is wrong with a command line, without the usage that follows it.
pub fn cause_of(error: &clap::Error) -> String {
    if error.kind() == ErrorKind::DisplayHelp {
        return "--help runs no test".to_owned();
    }
    error.to_string().trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().to_owned()
}
