//! One call of a tool, for the DSH bundle.
//!
//! The arguments are one line of JSON on standard input. Closing that input cancels the run, which works on every
//! platform, and also when the host dies. The answer is one line of JSON on standard output.

use std::io::{self, Write};

use tokio_util::sync::CancellationToken;

use crate::cli::agent_call::{self, Reply, Runner};
use crate::cli::{Refusal, runtime, signals};
use crate::report::Verdict;
use crate::tool::{Answer, Name};

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value = Name::Test.as_str(), value_parser = Name::parse)]
    name: Name,
    #[command(flatten)]
    settings: agent_call::Settings,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Refusal> {
        let answer = self.call().map_err(|refusal| Refusal { text: Answer::fit(&refusal.text), ..refusal })?;
        writeln!(io::stdout(), "{}", answer.value).map_err(Refusal::machine)?;
        Ok(Verdict::Passed)
    }

    fn call(self) -> Result<Reply, Refusal> {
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
        Runner::enter(self.settings)?.call(self.name, &arguments, &|_| {}, &cancel)
    }
}
