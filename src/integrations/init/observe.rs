//! Learns a plugin's expectations from a real run.

use std::fs;
use std::path::Path;

use super::scenario_file::Draft;
use crate::integrations::terminal::{self, View};
use crate::lifecycle::{Completed, Options};
use crate::plugin::{Bundle, Source};
use crate::report::{Inventory, Outcome};
use crate::scenario::{Check, Expect, FILE_NAME};
use crate::support::diagnostic::{Code, Diagnostic, Severity, TopicKind, Verdict};
use crate::support::process::{environment, say};

/// The findings that `expect.keeps` answers.
const DECLARABLE: [Code; 4] = [Code::ResidueFile, Code::ResidueChanged, Code::ResidueDirectory, Code::ResidueTemporary];

/// Expectations that the plugin has been seen to meet. Any failure that they cannot answer is refused.
pub fn expectations(bundle: &Bundle, draft: &Draft) -> Result<Expect, Diagnostic> {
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
    let mut second = run(bundle, &Draft { expect: expect.clone(), ..draft.clone() })?;
    let wider = widened(&expect.keeps, &keeps(&second.outcome));
    if wider != expect.keeps {
        say("Some files had other names this time. Running again with their folders declared.");
        expect.keeps = wider;
        second = run(bundle, &Draft { expect: expect.clone(), ..draft.clone() })?;
    }
    let fix = "the second run differed from the first, so write the expectations by hand, with * where names change";
    refuse_errors_except(&second.outcome, &[Code::ExpectMissing], fix)?;
    let missing = second.outcome.findings.iter().filter(|finding| finding.code == Code::ExpectMissing);
    for (kind, names) in [
        (TopicKind::Service, &mut expect.services),
        (TopicKind::Tool, &mut expect.tools),
        (TopicKind::Skill, &mut expect.skills),
    ] {
        names.retain(|name| {
            let is_missed = missing.clone().any(|finding| finding.names(kind).any(|missed| missed == name));
            if is_missed {
                say(format!("The {kind} {name} is not there at every boot, so it is not expected."));
            }
            !is_missed
        });
    }
    Ok(expect)
}

/// The scenario and the reports are outside the project. They stay, since the summary points at them.
fn run(bundle: &Bundle, draft: &Draft) -> Result<Completed, Diagnostic> {
    let no_room = |error| Diagnostic::no_storage(&std::env::temp_dir(), &error).with_fix("set TMPDIR");
    let folder = tempfile::Builder::new().prefix("dsh-test-observe-").tempdir().map_err(no_room)?.keep();
    let (config, output) = (folder.join(FILE_NAME), folder.join("run"));
    fs::write(&config, draft.text(&Source::Directory(bundle.directory.clone()).spec())?).map_err(no_room)?;
    // What a plugin registers and keeps does not show on copies of the home.
    let skip = Check::ON_COPIES.into();
    let options = Options { config: Some(config), output: Some(output), skip, ..Options::new(&environment()) };
    let completed = terminal::run(options, View::default())?;
    say("");
    Ok(completed)
}

fn refuse_errors_except(outcome: &Outcome, answered: &[Code], fix: &str) -> Result<(), Diagnostic> {
    let verdict = outcome.report.verdict;
    let mut errors = outcome.findings.iter().filter(|finding| finding.is_error());
    match errors.find(|finding| !answered.contains(&finding.code)) {
        None if matches!(verdict, Verdict::Passed | Verdict::Failed) => Ok(()),
        error => {
            let named = error.map(|finding| format!(": {}", finding.code.as_str())).unwrap_or_default();
            let fix = if verdict == Verdict::Failed { fix } else { "see to what is reported above" };
            // The code gives `init` the run's exit code.
            let mut codes = outcome.findings.iter().map(|finding| finding.code);
            let code = codes.find(|code| code.verdict() == verdict).unwrap_or(Code::MachineFailed);
            Err(code
                .because(format!("nothing was written, because the run did not pass{named}"))
                .with_severity(Severity::Error)
                .with_fix(format!("{fix}; or run init without --observe")))
        }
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
    residue
        .min_by_key(|finding| finding.severity)
        .map(|finding| finding.details.suggested_keeps.clone())
        .unwrap_or_default()
}

/// `known` with the folders in which it and `later` name different files. A whole root is never declared.
fn widened<'a>(known: &[String], later: &'a [String]) -> Vec<String> {
    let shared_folder = |new: &'a String| {
        let mut folders = new.rmatch_indices('/').filter_map(|(end, _)| new.get(..=end));
        folders.find(|folder| folder.matches('/').count() > 1 && known.iter().any(|it| it.starts_with(folder)))
    };
    let folders: Vec<_> = later.iter().filter(|it| !known.contains(it)).filter_map(shared_folder).collect();
    let widen = |pattern: &String| {
        let folder = folders.iter().filter(|folder| pattern.starts_with(**folder)).min();
        folder.map_or_else(|| pattern.clone(), |folder| format!("{folder}**"))
    };
    let mut patterns: Vec<_> = known.iter().map(widen).collect();
    patterns.dedup();
    patterns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_whose_names_change_is_declared_whole() {
        let patterns = |text: &str| Vec::from_iter(text.split(' ').map(str::to_owned));
        let known = patterns("~/a1 ~/notes/index ~/notes/runs/Ab/log ~/notes/runs/Cd/log");
        let later = [known.clone(), patterns("~/a2 ~/notes/runs/Ef/log")].concat();
        assert_eq!(widened(&known, &later), patterns("~/a1 ~/notes/index ~/notes/runs/**"));
        assert_eq!(widened(&known, &[]), known);
    }
}
