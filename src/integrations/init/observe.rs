//! Learns a plugin's expectations from a real run.

use std::fs;
use std::path::{Path, PathBuf};

use super::drafts::{MAX_TRIED, TestDraft, drafts};
use super::scenario_file::Draft;
use crate::integrations::terminal::{self, View};
use crate::lifecycle::{Completed, Options, Plan, complete};
use crate::mcp::contract::Snapshot;
use crate::plugin::{Bundle, Source};
use crate::report::{Inventory, Outcome, StageId};
use crate::scenario::{self, Check, Expect, Expected, FILE_NAME};
use crate::support::diagnostic::{Code, Diagnostic, Severity, TopicKind, Verdict};
use crate::support::process::{block_on_interruptible, environment, say};
use crate::support::text::counted;

/// The findings that `expect.keeps` answers.
const DECLARABLE: [Code; 4] = [Code::ResidueFile, Code::ResidueChanged, Code::ResidueDirectory, Code::ResidueTemporary];
const KINDS: [TopicKind; 4] = [TopicKind::Service, TopicKind::Tool, TopicKind::Command, TopicKind::Skill];

/// The draft with expectations and tests that the plugin has been seen to meet.
pub fn observed(bundle: &Bundle, draft: &Draft) -> Result<Draft, Diagnostic> {
    let (expect, first_run) = expectations(bundle, draft)?;
    let draft = Draft { expect, ..draft.clone() };
    Ok(Draft { tests: tried_tests(bundle, &draft, &first_run)?, ..draft })
}

/// Also returns the directory of the first run. Any failure that expectations cannot answer is refused.
fn expectations(bundle: &Bundle, draft: &Draft) -> Result<(Expect, PathBuf), Diagnostic> {
    let first = run(bundle, draft)?;
    refuse_errors_except(&first.outcome, &DECLARABLE, "mend what is reported above")?;
    let seen = first.outcome.report.environment.inventory.clone().unwrap_or_default();
    let is_settled = registered_at_boot(&first.directory)
        .is_some_and(|early| KINDS.into_iter().all(|kind| early.of(kind) == seen.of(kind)));
    let mut expect = Expect {
        services: Expected::always(seen.services),
        tools: Expected::always(seen.tools),
        commands: Expected::always(seen.commands),
        skills: Expected::always(seen.skills),
        keeps: keeps(&first.outcome),
        ..draft.expect.clone()
    };
    if is_settled && expect.keeps.is_empty() {
        return Ok((expect, first.directory));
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
    let lists = [&mut expect.services, &mut expect.tools, &mut expect.commands, &mut expect.skills];
    for (kind, names) in KINDS.into_iter().zip(lists) {
        names.retain(|Expected { name, .. }| {
            let is_missed = missing.clone().any(|finding| finding.names(kind).any(|missed| missed == name));
            if is_missed {
                say(format!("The {kind} {name} is not there at every boot, so it is not expected."));
            }
            !is_missed
        });
    }
    Ok((expect, first.directory))
}

/// Each draft is run twice, to tell what stays the same in its result. One that fails is kept as a comment.
fn tried_tests(bundle: &Bundle, draft: &Draft, first_run: &Path) -> Result<Vec<TestDraft>, Diagnostic> {
    let base = draft.base.as_deref().map(scenario::load).transpose()?;
    let tools = Snapshot::read(&first_run.join("evidence/register-contract.json"))?;
    let commands: Vec<_> = draft.expect.commands.iter().map(|it| it.name.clone()).collect();
    let mut tests = drafts(&tools, &commands, &base.as_ref().map(|it| it.calls.clone()).unwrap_or_default());
    let (room, reason) = match base.is_some_and(|base| !base.network.allow.is_empty()) {
        true => (0, "It was not tried, since made-up arguments could reach a host of `network.allow`."),
        false => (MAX_TRIED, "It was not tried, as there are many."),
    };
    let open = |test: &&mut TestDraft| test.obstacle.is_none();
    tests.iter_mut().filter(open).skip(room).for_each(|test| test.obstacle = Some(reason.to_owned()));
    let tried: Vec<_> = tests.iter_mut().filter(open).collect();
    if tried.is_empty() {
        return Ok(tests);
    }

    say(format!("Trying {}, with arguments made up from the schemas.\n", counted(tried.len(), "drafted test")));
    let twice: Vec<_> = tried.iter().flat_map(|test| [test.lines(""), test.lines(" again")]).flatten().collect();
    // With a deadline, a failure is not tried again on a plainer machine.
    let rest = format!("timeouts: {{ overallMs: 7200000 }}\ntests:\n{}\n", twice.join("\n"));
    let mut options =
        options_for(bundle, |path, source| Ok(format!("{}\n{rest}", draft.head(path, source).join("\n"))))?;
    options.skip.extend([Check::Linger, Check::Toggle, Check::Restart, Check::Browser, Check::Parity]);
    options.case = Some(StageId::Exercise);
    let plan = Plan::new(options, environment())?;
    let trial = block_on_interruptible(async |interrupted| Box::pin(complete(&plan, &|_| {}, interrupted)).await)?;
    let stopped =
        trial.outcome.findings.iter().find(|it| it.is_error() && it.code.verdict() == Verdict::InfrastructureError);
    stopped.map_or(Ok(()), |finding| Err(finding.diagnostic.clone().after("nothing was written: ")))?;
    for (test, trials) in tried.into_iter().zip(trial.outcome.report.environment.tests.chunks(2)) {
        test.learn(trials, &trial.directory);
    }
    Ok(tests)
}

fn run(bundle: &Bundle, draft: &Draft) -> Result<Completed, Diagnostic> {
    let mut options = options_for(bundle, |path, source| draft.text(path, source))?;
    options.skip.extend(draft.base.is_some().then_some(Check::Tests));
    let completed = terminal::run(options, View::default())?;
    say("");
    Ok(completed)
}

/// The scenario and the reports are outside the project. They stay, since the summary points at them.
///
/// `text` gives the scenario, from its path and the plugin's source.
fn options_for(
    bundle: &Bundle,
    text: impl Fn(&Path, &str) -> Result<String, Diagnostic>,
) -> Result<Options, Diagnostic> {
    let folder = tempfile::Builder::new()
        .prefix("dsh-test-observe-")
        .tempdir()
        .map_err(Diagnostic::no_temporary_storage)?
        .keep();
    let [observed, config, output] = ["observed.yaml", FILE_NAME, "run"].map(|name| folder.join(name));
    fs::write(&observed, text(&observed, &Source::Directory(bundle.directory.clone()).spec())?)
        .map_err(Diagnostic::no_temporary_storage)?;
    // Only this version is observed, on one host and once.
    let narrowed = "extends: observed.yaml\nsuite: quick\nupgradeHostFrom: null\nsubject: { updateFrom: null }\n";
    fs::write(&config, narrowed).map_err(Diagnostic::no_temporary_storage)?;
    let dsh = vec![scenario::load(&config)?.dsh];
    // What a plugin registers and keeps does not show on copies of the home.
    let skip = Check::ON_COPIES.into();
    Ok(Options { config: Some(config), output: Some(output), dsh, skip, ..Options::new(&environment()) })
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
