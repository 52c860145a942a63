use super::Change::{Fixed, Inconclusive, Regressed, Same};
use super::*;
use crate::report::output::samples::{failed, failed_at, host_fault, passed, repeated};
use crate::report::{Outcome, RESIDUE_ASSERTION, StageId, StageStatus};
use crate::support::diagnostic::Code;
use crate::survey::Note;
use crate::survey::compare::output;

fn side(outcome: &Outcome) -> Side {
    Side::of_run(&outcome.report, outcome.findings.iter().map(Note::from).collect())
}

fn run(outcome: &Outcome) -> Results {
    Results { sides: vec![side(outcome)], is_one_plugin: true, damage: None }
}

fn change(before: &Outcome, after: &Outcome) -> Change {
    compare(&run(before), &run(after))[0].change
}

fn edited(mut outcome: Outcome, edit: impl FnOnce(&mut Outcome)) -> Outcome {
    edit(&mut outcome);
    outcome
}

fn without(outcome: Outcome, stage: StageId) -> Outcome {
    edited(outcome, |it| it.report.stages.iter_mut().find(|it| it.id == stage).unwrap().status = StageStatus::Skipped)
}

fn fails(stage: StageId) -> Outcome {
    failed_at(stage, "it broke", "it broke")
}

#[test]
fn a_change_needs_a_verdict_on_the_plugin_from_both_sides() {
    let broken = fails(StageId::Register);
    assert_eq!(change(&passed(), &broken), Regressed);
    assert_eq!(change(&broken, &passed()), Fixed);
    assert_eq!([change(&passed(), &passed()), change(&broken, &broken)], [Same; 2]);
    for other in [passed(), broken, host_fault()] {
        assert_eq!([change(&other, &host_fault()), change(&host_fault(), &other)], [Inconclusive; 2]);
    }
    assert_eq!(verdict(&compare(&run(&passed()), &run(&host_fault()))), Verdict::Unsupported);
}

#[test]
fn a_failing_plugin_regresses_if_it_fails_where_it_passed() {
    let early = without(fails(StageId::Register), StageId::Uninstall);
    assert_eq!(change(&fails(StageId::Uninstall), &early), Regressed);
    assert_eq!(change(&early, &fails(StageId::Uninstall)), Inconclusive);
    assert_eq!(change(&early, &fails(StageId::Cleanup)), Inconclusive);
}

#[test]
fn a_failing_plugin_regresses_if_it_has_a_new_error() {
    let before = fails(StageId::Uninstall);
    let with =
        |code: Code| edited(before.clone(), |it| it.findings.push(code.because("new").in_stage(StageId::Uninstall)));
    let (old, new) = (run(&before), run(&with(Code::ResidueChanged)));
    let pairs = compare(&old, &new);
    assert_eq!(
        (verdict(&pairs), pairs[0].reason.as_deref()),
        (Verdict::Failed, Some("residue.changed in uninstall: new"))
    );
    assert_eq!(change(&with(Code::ResidueChanged), &before), Same);
    assert_eq!(change(&before, &with(Code::RunFlaky)), Same);
    assert_eq!(
        change(&before, &edited(with(Code::ResidueChanged), |it| it.report.environment.strict = true)),
        Inconclusive
    );
}

#[test]
fn another_assertion_or_another_file_is_a_new_error_under_the_same_code() {
    let failing = |id: &str, actual: Option<&[&str]>| {
        let assertion = serde_json::json!({ "id": id, "status": "failed", "message": "no", "actual": actual });
        edited(fails(StageId::Uninstall), |it| {
            let stage = it.report.stages.iter_mut().find(|stage| stage.id == StageId::Uninstall).unwrap();
            stage.assertions = vec![serde_json::from_value(assertion).unwrap()];
        })
    };
    assert_eq!(change(&failing("tool.a", None), &failing("tool.b", None)), Regressed);
    let leaving = |files| failing(RESIDUE_ASSERTION, files);
    let before = leaving(Some(&["added:home/a", "added:home/2026-01-01.log"]));
    assert_eq!(change(&before, &leaving(Some(&["added:home/a", "added:home/b"]))), Regressed);
    assert_eq!(change(&before, &leaving(Some(&["added:home/2026-01-02.log"]))), Same);
    assert_eq!(change(&leaving(None), &before), Same, "an older report lists no files");
}

#[test]
fn a_pass_that_looked_less_hard_proves_nothing() {
    let broken = fails(StageId::Uninstall);
    let strict = edited(broken.clone(), |it| it.report.environment.strict = true);
    let skipping = edited(passed(), |it| it.report.environment.skipped_checks = vec!["toggle".into()]);
    for (lax, keen) in [(without(passed(), StageId::Uninstall), &broken), (skipping, &broken), (passed(), &strict)] {
        assert_eq!([change(&lax, keen), change(keen, &lax)], [Inconclusive; 2]);
    }
    let flaky = repeated(&[passed(), broken]);
    assert_eq!(change(&flaky, &passed()), Inconclusive);
    assert_eq!(change(&repeated(&[passed(), passed()]), &flaky), Regressed);
}

#[test]
fn a_mutable_source_whose_checks_held_can_regress() {
    let mutable = edited(passed(), |it| {
        it.report.verdict = Verdict::Unsupported;
        it.findings.push(Code::SourceMutable.because("it is mutable").in_stage(StageId::Resolve));
    });
    assert_eq!(change(&mutable, &fails(StageId::Register)), Regressed);
}

/// Each row is a source, a package and a host. Returns each pair as `source host`.
fn paired(before: &[[&str; 3]], after: &[[&str; 3]]) -> Vec<String> {
    let survey = |rows: &[[&str; 3]]| {
        let sides = rows.iter().map(|[source, package, host]| {
            side(&edited(passed(), |Outcome { report, .. }| {
                (report.subject.input, report.subject.package_name) = (source.to_string(), package.to_string());
                report.dsh.version = host.to_string();
            }))
        });
        Results { sides: sides.collect(), is_one_plugin: false, damage: None }
    };
    let name = |side: Option<&Side>| side.map_or("-".to_owned(), |side| format!("{} {}", side.source, side.host));
    let (before, after) = (survey(before), survey(after));
    compare(&before, &after).iter().map(|pair| format!("{}, {}", name(pair.before), name(pair.after))).collect()
}

#[test]
fn results_pair_by_source_then_by_package_and_never_by_guess() {
    let before = [["a@1", "a", "h"], ["b@1", "b", "h"], ["b@2", "b", "h"], ["gone", "g", "h"]];
    let after = [["new", "n", "h"], ["b@2", "b", "h"], ["a@2", "a", "h"]];
    assert_eq!(paired(&before, &after), ["a@1 h, a@2 h", "b@1 h, -", "b@2 h, b@2 h", "gone h, -", "-, new h"]);

    let on = |host| ["a", "a", host];
    assert_eq!(paired(&[on("1")], &[on("2")]), ["a 1, a 2"]);
    assert_eq!(paired(&[on("1"), on("2")], &[on("3"), on("1")]), ["a 1, a 1", "a 2, a 3"]);
    assert_eq!(paired(&[on("1"), on("2")], &[on("3")]), ["a 1, -", "a 2, -", "-, a 3"]);
}

#[test]
fn the_text_gives_the_cause_and_what_vanished() {
    let after = edited(failed(), |Outcome { report, .. }| {
        report.dsh.version = "0.2.0".into();
        report.environment.facts.insert("dshFrom".into(), "pypi".into());
        report.environment.inventory.as_mut().unwrap().tools = vec!["notes_add".into(), "x\n::error::y".into()];
    });
    insta::assert_snapshot!(output::text(&compare(&run(&passed()), &run(&after))), @r"
    Regressed (1)
      . (@acme/notes@1.2.0) on 0.1.0 -> pypi:0.2.0: passed -> failed
          residue.file in uninstall: ~/.dsh-notes/index.db, first seen during boot
          vanished: tool notes_find
          appeared: tool x ::error::y
          appeared: error residue.file
          appeared: warning residue.temporary

    1 regressed, 0 fixed, 0 inconclusive, 0 the same
    ");
    let unseen = edited(fails(StageId::Register), |it| it.report.environment.inventory = None);
    assert!(!output::text(&compare(&run(&passed()), &run(&unseen))).contains("vanished"));
}
