//! Learns a plugin's expectations from a real run.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use clap::Parser;

use super::scenario_file::Draft;
use crate::cli::Refusal;
use crate::cli::args::Arguments;
use crate::cli::commands::printing::say;
use crate::cli::run::{Completed, once};
use crate::evidence::unwritable;
use crate::finding::{Code, Severity};
use crate::lifecycle::suggested_keeps;
use crate::report::{AssertionStatus, Inventory, Outcome, Verdict};
use crate::scenario::{Expect, FILE_NAME};
use crate::subject::{Bundle, Source};

/// The findings that `expect.keeps` answers.
const DECLARABLE: [Code; 4] = [Code::ResidueFile, Code::ResidueChanged, Code::ResidueDirectory, Code::ResidueTemporary];

/// Expectations that the plugin has been seen to meet. Any failure that they cannot answer is refused.
pub fn expectations(bundle: &Bundle, draft: &Draft) -> Result<Expect, Refusal> {
    let first = run(bundle, draft)?;
    refuse_errors_except(&first.outcome, &DECLARABLE, "mend what is reported above")?;
    let seen = first.outcome.report.environment.inventory.clone().unwrap_or_default();
    let is_settled = registered_at_boot(&first.directory).is_some_and(|early| {
        (&early.services, &early.tools, &early.skills) == (&seen.services, &seen.tools, &seen.skills)
    });
    let mut expect = Expect {
        services: seen.services,
        tools: seen.tools,
        skills: seen.skills,
        keeps: keeps(&first.outcome),
        ..draft.expect.clone()
    };
    if is_settled && expect.keeps.is_empty() {
        return Ok(expect);
    }

    // A file's name may be random, and a late registration may depend on use. Only another run can tell.
    say("Running again with what was seen, to be sure that it holds.");
    let second = run(bundle, &Draft { expect: expect.clone(), ..draft.clone() })?;
    let fix = "the second run differed from the first, so write the expectations by hand, with * where names change";
    refuse_errors_except(&second.outcome, &[Code::ExpectMissing], fix)?;
    let assertions = second.outcome.report.stages.iter().flat_map(|stage| &stage.assertions);
    let failed: Vec<_> = assertions.filter(|it| it.status != AssertionStatus::Passed).map(|it| &it.id).collect();
    for (kind, names) in [("service", &mut expect.services), ("tool", &mut expect.tools), ("skill", &mut expect.skills)]
    {
        names.retain(|name| {
            let is_missed = failed.contains(&&format!("{kind}.{name}"));
            if is_missed {
                say(format!("The {kind} {name} is not there at every boot, so it is not expected."));
            }
            !is_missed
        });
    }
    Ok(expect)
}

/// The scenario and the reports are outside the project. They stay, since the summary points at them.
fn run(bundle: &Bundle, draft: &Draft) -> Result<Completed, Refusal> {
    let no_room = |error| Refusal::machine(unwritable(&std::env::temp_dir(), &error).with_fix("set TMPDIR"));
    let folder = tempfile::Builder::new().prefix("dsh-test-observe-").tempdir().map_err(no_room)?.keep();
    let (config, output) = (folder.join(FILE_NAME), folder.join("run"));
    fs::write(&config, draft.text(&Source::Directory(bundle.directory.clone()).spec())?).map_err(no_room)?;
    let words: [&OsStr; 5] =
        ["dsh-test".as_ref(), "--config".as_ref(), config.as_ref(), "--output".as_ref(), output.as_ref()];
    let completed = once(&Arguments::try_parse_from(words).map_err(Refusal::invalid)?)?;
    say("");
    Ok(completed)
}

fn refuse_errors_except(outcome: &Outcome, answered: &[Code], fix: &str) -> Result<(), Refusal> {
    let verdict = outcome.report.verdict;
    let mut errors = outcome.findings.iter().filter(|finding| finding.severity == Severity::Error);
    match errors.find(|finding| !answered.contains(&finding.code)) {
        None if matches!(verdict, Verdict::Passed | Verdict::Failed) => Ok(()),
        error => Err(Refusal {
            text: format!(
                "nothing was written, because the run did not pass{}\nfix: {}; or run init without --observe",
                error.map(|finding| format!(": {}", finding.code.as_str())).unwrap_or_default(),
                if verdict == Verdict::Failed { fix } else { "see to what is reported above" },
            ),
            verdict,
        }),
    }
}

/// The report's inventory also holds what came after the `register` stage, which is where expectations are judged.
fn registered_at_boot(run_directory: &Path) -> Option<Inventory> {
    let evidence = fs::read(run_directory.join("evidence/register-inventory.json")).ok()?;
    serde_json::from_value(serde_json::from_slice::<serde_json::Value>(&evidence).ok()?.get("added")?.clone()).ok()
}

/// A warning's suggestion covers the errors' files too, and an error's only those.
fn keeps(outcome: &Outcome) -> Vec<String> {
    let residue = outcome.findings.iter().filter(|finding| DECLARABLE.contains(&finding.code));
    residue.min_by_key(|finding| finding.severity).and_then(|finding| suggested_keeps(&finding.fix)).unwrap_or_default()
}
