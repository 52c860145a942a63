//! `dsh-test mcp panel`: one request of the bundle's panels on standard input, and its answer on standard output.

use std::io;

use serde::Deserialize;

use crate::mcp::panel::Request;
use crate::support::diagnostic::Diagnostic;
use crate::support::process::{note, print_json};

/// Returns whether it failed. The error is for a page to show, so it is not drawn as for a terminal.
pub fn run() -> bool {
    answer().inspect_err(|error| note(error.to_string())).is_err()
}

fn answer() -> Result<(), Diagnostic> {
    let request =
        Request::deserialize(&mut serde_json::Deserializer::from_reader(io::stdin().lock())).map_err(|error| {
            Diagnostic::input(
                format!("the request cannot be read: {error}"),
                "use the bundle and the binary of one version",
            )
        })?;
    print_json(&request.answer()?);
    Ok(())
}
