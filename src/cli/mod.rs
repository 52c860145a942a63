//! The command line: arguments in, reports and an exit code out.

mod agent_call;
mod args;
mod commands;
mod output;
mod request;
mod run;
mod shell;
mod signals;
mod watch;

use std::collections::BTreeMap;
use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use crate::finding::Trouble;
use crate::render::plain_lines;
use crate::report::Verdict;

/// Why nothing was run, with the fix.
struct Refusal {
    text: String,
    verdict: Verdict,
}

impl Refusal {
    fn invalid(error: impl ToString) -> Self {
        Self { text: error.to_string(), verdict: Verdict::Invalid }
    }

    fn input(cause: impl std::fmt::Display, fix: impl std::fmt::Display) -> Self {
        Trouble::new(cause, fix).into()
    }

    fn machine(error: impl ToString) -> Self {
        Self { text: error.to_string(), verdict: Verdict::InfrastructureError }
    }

    fn show(self) -> Verdict {
        let _ = writeln!(std::io::stderr(), "error: {}", plain_lines(&self.text).trim_end());
        self.verdict
    }
}

impl From<Trouble> for Refusal {
    fn from(trouble: Trouble) -> Self {
        Self::invalid(trouble)
    }
}

/// This process's variables, less any that are not Unicode.
fn environment() -> BTreeMap<String, String> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

fn runtime() -> Result<tokio::runtime::Runtime, Refusal> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().map_err(Refusal::machine)
}

/// Runs the `dsh-test` command with this process's arguments.
pub fn main() -> ExitCode {
    let args::CommandLine { command, run } = match args::CommandLine::try_parse() {
        Ok(line) => line,
        Err(error) if error.use_stderr() && std::env::args_os().nth(1).is_some_and(|word| word == "parity") => {
            return commands::parity::refuse_usage(&error).into();
        }
        Err(error) => error.exit(),
    };
    let outcome = match command {
        Some(command) => command.run(),
        None if run.watch => watch::watch(&run).map(Verdict::exit_code),
        None => run::run(&run).map(Verdict::exit_code),
    };
    ExitCode::from(outcome.unwrap_or_else(|refusal| refusal.show().exit_code()))
}
