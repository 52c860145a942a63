//! One call of the `dsh_test` tool, for the DSH bundle.
//!
//! The arguments are one line of JSON on standard input. Closing that input cancels the run, which works on every
//! platform, and also when the host dies. The answer is one line of JSON on standard output.

use std::io::{self, Write};

use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::cli::agent_call::{self, Runner};
use crate::cli::{Refusal, runtime, signals};
use crate::report::Verdict;
use crate::tool::Answer;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    settings: agent_call::Settings,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Refusal> {
        let answer = self.call().map_err(|refusal| Refusal { text: Answer::fit(&refusal.text), ..refusal })?;
        writeln!(io::stdout(), "{}", json!(answer)).map_err(Refusal::machine)?;
        Ok(answer.verdict)
    }

    fn call(self) -> Result<Answer, Refusal> {
        let mut line = String::new();
        io::stdin().read_line(&mut line).map_err(Refusal::invalid)?;
        let arguments = serde_json::from_str(&line).map_err(|error| {
            Refusal::input(format!("the arguments are not JSON: {error}"), "write them on one line of standard input")
        })?;

        let cancel = CancellationToken::new();
        let watcher = runtime()?;
        watcher.block_on(async { signals::watch(cancel.clone()) }).map_err(Refusal::machine)?;
        let on_close = cancel.clone();
        std::thread::spawn(move || {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            on_close.cancel();
        });
        Runner::enter(self.settings)?.call(&arguments, &|_| {}, &cancel)
    }
}
