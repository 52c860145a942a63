//! The command line. It parses arguments, calls the module that does the work, and gives the exit code.

mod commands;
mod flags;
#[cfg(test)]
mod generated;
mod sandbox_flags;

use std::process::ExitCode;

use clap::Parser;

use self::flags::CommandLine;
use crate::integrations::terminal;
use crate::support::diagnostic::Verdict;
use crate::support::process::{show_error, show_traces, with_large_stack};

/// Runs the `dsh-test` command with this process's arguments.
pub fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    if let Some(code) = crate::sandbox::backend::namespaces::enter() {
        return code;
    }
    let CommandLine { command, run } = match CommandLine::try_parse() {
        Ok(line) => line,
        Err(error) if error.use_stderr() && std::env::args_os().nth(1).is_some_and(|word| word == "parity") => {
            return commands::parity::refuse_usage(&error).into();
        }
        Err(error) => error.exit(),
    };
    let (view, scenarios) = (run.view(), run.scenarios());
    if view.verbose {
        show_traces();
    }
    let outcome = with_large_stack(|| match command {
        Some(command) => command.run(),
        None if run.watch => terminal::watch(&scenarios, &run.options(), view).map(Verdict::exit_code),
        None => terminal::run_all(&scenarios, &run.options(), view).map(Verdict::exit_code),
    });
    ExitCode::from(outcome.flatten().unwrap_or_else(|error| show_error(&error).exit_code()))
}
