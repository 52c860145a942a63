//! The command line: arguments in, reports and an exit code out.

mod args;
mod output;
mod request;
mod run;
mod signals;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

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
        Self::invalid(format!("{cause}\nfix: {fix}"))
    }

    fn machine(error: impl ToString) -> Self {
        Self { text: error.to_string(), verdict: Verdict::InfrastructureError }
    }
}

/// Runs the `dsh-test` command with this process's arguments.
pub fn main() -> ExitCode {
    let verdict = run::run(args::Arguments::parse()).unwrap_or_else(|Refusal { text, verdict }| {
        let _ = writeln!(std::io::stderr(), "error: {}", plain_lines(&text).trim_end());
        verdict
    });
    ExitCode::from(verdict.exit_code())
}
