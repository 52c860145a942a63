//! The step that checks an MCP server and its contract.

use std::path::Path;

use clap::ValueEnum;

use super::job::Job;
use crate::cli::Refusal;
use crate::cli::commands::mcp::{FailOn, Peer, parse_command, sarif};
use crate::contract::{DEFAULT_FILE, Snapshot, Tier, diff, lint};
use crate::files;
use crate::render::mcp as render;
use crate::report::Verdict;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    Check,
    Snapshot,
    Both,
}

pub fn run(job: &Job) -> Result<Verdict, Refusal> {
    let (mode, fail_on, lint_fail_on): (Mode, Tier, FailOn) =
        (choice(job, "mode")?, choice(job, "fail-on")?, choice(job, "lint-fail-on")?);
    let target = parse_command(job.input("server-command"))
        .map_err(|fix| Refusal::input("the input server-command cannot be split into words", fix))?;
    let file = Path::new(Some(job.input("snapshot-file")).filter(|it| !it.is_empty()).unwrap_or(DEFAULT_FILE));
    let saved = (mode != Mode::Check).then(|| Snapshot::read(file)).transpose()?;

    let catalog = Peer::of(target).catalog(mode != Mode::Snapshot)?;
    let changes = saved.map(|saved| diff(&saved.tools, &Snapshot::of(&catalog).tools));
    let remarks = (mode != Mode::Snapshot).then(|| lint::of_catalog(&catalog));
    let is_broken = changes.as_ref().is_some_and(|changes| fail_on.stops(changes));
    let is_unsound = remarks.as_ref().is_some_and(|remarks| FailOn::Error.stops(lint_fail_on, remarks));

    changes.iter().for_each(|changes| job.say(&render::changes(changes, is_broken)));
    remarks.iter().for_each(|remarks| job.say(&render::remarks(&render::catalog(&catalog), remarks, is_unsound)));
    job.summarise(&render::gate_summary(&catalog, changes.as_deref(), remarks.as_deref(), is_broken || is_unsound));
    if let Some(remarks) = remarks.filter(|_| !job.input("sarif-file").is_empty()) {
        files::write(Path::new(job.input("sarif-file")), &sarif(&remarks, file))?;
    }
    Ok(if is_broken || is_unsound { Verdict::Failed } else { Verdict::Passed })
}

fn choice<T: ValueEnum>(job: &Job, name: &str) -> Result<T, Refusal> {
    T::from_str(job.input(name), false).map_err(|_| {
        let names = T::value_variants().iter().filter_map(|it| Some(it.to_possible_value()?.get_name().to_owned()));
        let fix = format!("write one of {}", names.collect::<Vec<_>>().join(", "));
        Refusal::input(format!("the input {name} cannot be {:?}", job.input(name)), fix)
    })
}
