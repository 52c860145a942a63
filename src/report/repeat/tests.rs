use chrono::TimeDelta;
use proptest::prelude::*;

use super::*;
use crate::report::output::samples::{self, failed, failed_at, host_fault, passed, repeated, warning};
use crate::support::diagnostic::{FailureKind, Verdict};

fn with_tools(tools: &[&str]) -> Outcome {
    let mut outcome = passed();
    outcome.report.environment.inventory.as_mut().unwrap().tools = tools.iter().map(|&tool| tool.into()).collect();
    outcome
}

fn failures(outcome: &Outcome) -> Vec<(StageId, &str)> {
    let failed = outcome.report.stages.iter().filter(|stage| stage.status == StageStatus::Failed);
    failed.map(|stage| (stage.id, stage.summary.as_str())).collect()
}

#[test]
fn no_attempt_gives_nothing_and_one_gives_no_repeatability() {
    assert_eq!(aggregate("run", 5, &[]), None);
    assert_eq!(repeated(&[passed()]).report.repeatability, None);
}

#[test]
fn attempts_that_agree_keep_their_verdict() {
    let mut later = failed();
    later.report.ended_at += TimeDelta::seconds(60);
    let whole = repeated(&[failed(), later.clone()]);
    let report = &whole.report;
    assert_eq!((report.verdict, report.run_id.as_str()), (Verdict::Failed, "run-all"));
    assert_eq!((report.started_at, report.ended_at), (failed().report.started_at, later.report.ended_at));
    assert!(report.repeatability.as_ref().unwrap().consistent);
    assert_eq!(whole.findings.len(), failed().findings.len());
    assert_eq!(report.artifacts.len(), 4);
    assert!(report.artifacts.contains(&"attempts/02/evidence/files.json".to_owned()));
}

#[test]
fn a_split_is_named_on_the_first_stage_that_differs() {
    let whole = repeated(&[passed(), failed(), failed()]);
    assert_eq!(whole.report.verdict, Verdict::Flaky);
    let summary = "failed in 2 of 3 attempts: ~/.dsh-notes/index.db, first seen during boot";
    assert_eq!(failures(&whole), [(StageId::Uninstall, summary)]);

    let stage = whole.report.stage(StageId::Uninstall).unwrap();
    assert_eq!(stage.artifacts, ["attempts/02/evidence/uninstall.log"]);
    assert_eq!(stage.assertions[0].evidence, stage.artifacts);
    assert_eq!((&*stage.assertions[1].id, stage.assertions[1].status), ("repeat.consistent", AssertionStatus::Failed));
    let codes: Vec<_> = whole.findings.iter().map(|finding| finding.code).collect();
    assert_eq!(codes, [Code::RunFlaky, Code::ResidueFile, Code::ResidueTemporary]);
    assert_eq!(whole.findings[0].evidence, ["attempts/01/report.json", "attempts/02/report.json"]);
    assert_eq!(whole.findings[1].evidence, ["attempts/02/evidence/files.json"]);
}

#[test]
fn the_cause_comes_from_the_attempt_that_failed_that_stage() {
    let whole = repeated(&[failed(), failed_at(StageId::Register, "no tool", "lost the coin toss")]);
    assert_eq!(failures(&whole)[0], (StageId::Register, "failed in 1 of 2 attempts: lost the coin toss"));
    assert_eq!(whole.findings[1].message, "lost the coin toss");
}

#[test]
fn passes_with_different_inventories_are_flaky() {
    let whole = repeated(&[with_tools(&["a", "b"]), with_tools(&["a", "c"]), with_tools(&["a", "b"])]);
    assert_eq!(whole.report.verdict, Verdict::Flaky);
    assert_eq!(failures(&whole), [(StageId::Register, "the attempts registered tool b in 2 of 3, tool c in 1 of 3")]);
}

#[test]
fn a_stage_that_the_representative_lacks_is_added() {
    let mut shorter = passed();
    shorter.report.stages.remove(1);
    let whole = repeated(&[shorter, passed()]);
    assert_eq!(failures(&whole), [(StageId::Register, "the attempts passed register.outcome in 1 of 2")]);
    assert!(whole.report.stages.is_sorted_by_key(|stage| stage.id));
}

#[test]
fn a_fault_of_the_machine_is_not_flakiness() {
    let whole = repeated(&[passed(), failed(), host_fault()]);
    assert_eq!(whole.report.verdict, Verdict::InfrastructureError);
    assert_eq!(failures(&whole), [(StageId::InstallDsh, "the control failed")]);
    assert!(whole.findings.iter().all(|finding| finding.code != Code::RunFlaky));
}

#[test]
fn warnings_from_any_attempt_are_kept_once() {
    let warned = |messages: &[&str]| Outcome { findings: messages.iter().map(|m| warning(m)).collect(), ..passed() };
    let whole = repeated(&[passed(), warned(&["x.0a1b2c3d"]), warned(&["x.9f8e7d6c", "y"])]);
    assert_eq!(whole.report.verdict, Verdict::Passed);
    assert_eq!(whole.findings, [warning("x.0a1b2c3d"), warning("y")]);
}

#[test]
fn every_part_of_the_meaning_changes_the_digest() {
    let changes: [fn(&mut Outcome); 8] = [
        |_| {},
        |outcome| outcome.report.verdict = Verdict::Unsupported,
        |outcome| outcome.report.stages[0].status = StageStatus::Skipped,
        |outcome| outcome.report.stages[3].failure_kind = Some(FailureKind::Timeout),
        |outcome| outcome.report.stages[0].assertions[0].id.push('x'),
        |outcome| outcome.report.stages[0].assertions[0].status = AssertionStatus::Unsupported,
        |outcome| outcome.findings[0].code = Code::ResidueTemporary,
        |outcome| outcome.report.environment.inventory.as_mut().unwrap().skills.push("notes".into()),
    ];
    let digests = changes.map(|change| {
        let mut outcome = failed();
        change(&mut outcome);
        semantic_digest(&outcome)
    });
    assert_eq!(BTreeSet::from(digests).len(), changes.len());
}

proptest! {
    #![proptest_config(crate::support::seeded())]

    #[test]
    fn the_digest_ignores_circumstance(text in ".*", number in 0..100_000i32) {
        let mut outcome = failed();
        outcome.report.run_id.clone_from(&text);
        outcome.report.ended_at += TimeDelta::seconds(number.into());
        outcome.report.environment.facts.insert("pid".into(), number.into());
        for stage in &mut outcome.report.stages {
            stage.duration_ms = number.unsigned_abs().into();
            stage.summary.clone_from(&text);
            stage.artifacts.push(text.clone());
            stage.assertions[0].message.clone_from(&text);
            stage.assertions[0].actual = Some(number.into());
        }
        outcome.findings.extend([warning(&text), samples::error(StageId::Uninstall, &text)]);
        prop_assert_eq!(semantic_digest(&outcome), semantic_digest(&failed()));
    }

    #[test]
    fn the_digest_ignores_order(names in Just(vec!["a", "b", "c", "d"]).prop_shuffle()) {
        let digest = |names: &[&str]| {
            let mut outcome = with_tools(names);
            let assertions = &mut outcome.report.stages[1].assertions;
            *assertions = names.iter().map(|&id| Assertion { id: id.into(), ..assertions[0].clone() }).collect();
            semantic_digest(&outcome)
        };
        prop_assert_eq!(digest(&names), digest(&["a", "b", "c", "d"]));
    }

    #[test]
    fn only_the_random_part_of_a_name_is_masked(
        stem in "[a-zé]{1,6}",
        random in prop::array::uniform2("[0-9a-f]{8,40}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    ) {
        let digest = |stem: &str, random: &str| semantic_digest(&with_tools(&[&format!("{stem}_{random}")]));
        prop_assert_eq!(digest(&stem, &random[0]), digest(&stem, &random[1]));
        prop_assert_ne!(digest(&stem, &random[0]), digest(&format!("x{stem}"), &random[0]));
    }
}
