//! One call of a tool, for the DSH bundle.
//!
//! The arguments are one line of JSON on standard input. Closing that input cancels the run, which works on every
//! platform, and also when the host dies. The answer is one line of JSON on standard output.

use std::io::{self, Write};

use super::{Answer, Name, Reply, Tools};
use crate::support::diagnostic::{Diagnostic, Drawing, Verdict};
use crate::support::process::{block_on_one_thread, note};

/// An error is written for the model to read, and so is no longer than an answer.
pub fn answer_one_call(tools: Result<Tools, Diagnostic>, name: Name) -> Verdict {
    let written = tools
        .and_then(|tools| call(tools, name))
        .and_then(|reply| writeln!(io::stdout(), "{}", reply.value).map_err(Diagnostic::machine));
    let Err(error) = written else { return Verdict::Passed };
    note(Answer::fit(&error.draw(Drawing::default())));
    error.code.verdict()
}

fn call(tools: Tools, name: Name) -> Result<Reply, Diagnostic> {
    let fix = "write them on one line of standard input";
    let mut line = String::new();
    io::stdin()
        .read_line(&mut line)
        .map_err(|error| Diagnostic::input(format!("cannot read the arguments: {error}"), fix))?;
    let arguments = serde_json::from_str(&line)
        .map_err(|error| Diagnostic::input(format!("the arguments are not JSON: {error}"), fix))?;

    block_on_one_thread(async |cancel| {
        let (cancel, on_close) = (cancel.clone(), cancel.clone());
        std::thread::spawn(move || {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            on_close.cancel();
        });
        let call = tokio::task::spawn_blocking(move || tools.call(name, &arguments, &|_| {}, &cancel));
        call.await.map_err(Diagnostic::machine)?
    })
}
