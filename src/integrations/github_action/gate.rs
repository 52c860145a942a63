//! The step that checks an MCP server and its contract.

use std::path::Path;

use clap::ValueEnum;

use super::job::Job;
use crate::mcp::contract::lint::Waiver;
use crate::mcp::contract::{DEFAULT_FILE, FailOn, Snapshot, Tier, lint};
use crate::mcp::{Peer, output, parse_command};
use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::support::files;
use crate::support::text::inline;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    Check,
    Snapshot,
    Both,
}

pub fn run(job: &Job) -> Result<Verdict, Diagnostic> {
    let (mode, fail_on, lint_fail_on): (Mode, Tier, FailOn) =
        (choice(job, "mode")?, choice(job, "fail-on")?, choice(job, "lint-fail-on")?);
    let target = parse_command(job.input("server-command"))
        .map_err(|fix| Diagnostic::input("the input server-command cannot be split into words", fix))?;
    let waivers = job.input("waive").lines().filter(|line| !line.trim().is_empty()).map(Waiver::parse);
    let waivers = waivers
        .collect::<Result<Vec<_>, _>>()
        .map_err(|fix| Diagnostic::input("a line of the input waive cannot be read", fix))?;
    let file = Path::new(Some(job.input("snapshot-file")).filter(|it| !it.is_empty()).unwrap_or(DEFAULT_FILE));
    let saved = (mode != Mode::Check).then(|| Snapshot::read(file)).transpose()?;

    let catalog = Peer::new(target).catalog(mode != Mode::Snapshot)?;
    let (changes, warning) = saved.map(|saved| saved.changes_to(&catalog)).transpose()?.unzip();
    let mut remarks = (mode != Mode::Snapshot).then(|| lint::of_catalog(&catalog));
    let unused = remarks.iter_mut().flat_map(|remarks| Waiver::apply_all(&waivers, remarks));
    unused.chain(warning.flatten().map(str::to_owned)).for_each(|text| job.say(&format!("warning: {}", inline(&text))));
    let is_broken = changes.as_ref().is_some_and(|changes| fail_on.stops(changes));
    let is_unsound = remarks.as_ref().is_some_and(|remarks| FailOn::Error.stops(lint_fail_on, remarks));

    changes.iter().for_each(|changes| job.say(&output::changes(changes, is_broken)));
    remarks.iter().for_each(|remarks| job.say(&output::remarks(&output::catalog(&catalog), remarks, is_unsound)));
    job.summarise(&output::gate_summary(&catalog, changes.as_deref(), remarks.as_deref(), is_broken || is_unsound));
    if let Some(remarks) = remarks.filter(|_| !job.input("sarif-file").is_empty()) {
        files::write(Path::new(job.input("sarif-file")), &output::sarif_at(&remarks, file))?;
    }
    Ok(if is_broken || is_unsound { Verdict::Failed } else { Verdict::Passed })
}

fn choice<T: ValueEnum>(job: &Job, name: &str) -> Result<T, Diagnostic> {
    T::from_str(job.input(name), false).map_err(|_| {
        let names = T::value_variants().iter().filter_map(|it| Some(it.to_possible_value()?.get_name().to_owned()));
        let fix = format!("write one of {}", names.collect::<Vec<_>>().join(", "));
        Diagnostic::input(format!("the input {name} cannot be {:?}", job.input(name)), fix)
    })
}
