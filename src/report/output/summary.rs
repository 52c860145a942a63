//! The closing text for the terminal.

use std::path::Path;

use strum::IntoEnumIterator;

use super::coverage::{COLUMNS, LCOV_FILE, rows};
use super::lines::{Painter, Tone, aligned, attempt_name};
use super::wording::{
    companions, decisive_stage, elapsed_ms, errors_first, observers, other_culprit, tally, verdict_name,
};
use crate::report::{FileCoverage, Inventory, Outcome, Report, StageId, StageStatus};
use crate::support::diagnostic::Verdict;
use crate::support::text::{counted, excerpt, headline_and_detail, inline, list, plural};

const NAME_CHARS: usize = 60;

/// Starts with an empty line, to stand apart from the progress, and ends with a newline.
pub fn summary(outcome: &Outcome, run_dir: &Path, color: bool) -> String {
    let painter = Painter { color };
    let report = &outcome.report;
    if report.is_matrix() {
        return super::matrix::terminal(outcome, run_dir, painter);
    }
    if let Some(rehearsed) = report.rehearsed() {
        return super::rehearsal::terminal(outcome, rehearsed, run_dir, painter);
    }
    let mut blocks = Vec::new();
    if is_aggregate(report) {
        blocks.push(attempts(report, painter));
        blocks.push(findings(outcome, painter));
    }
    blocks.extend(report.environment.coverage.as_deref().map(coverage));
    blocks.push(closing(outcome, notes(outcome, run_dir), painter));
    paragraphs(&blocks)
}

/// A row for each scenario's file and outcome, and the verdict on them all.
pub fn summary_of_scenarios(outcomes: &[(String, Outcome)], color: bool) -> String {
    let painter = Painter { color };
    let rows = aligned(outcomes.iter().map(|(file, _)| file)).into_iter().zip(outcomes).map(
        |(file, (_, Outcome { report, .. }))| {
            painter.attempt(&file, report.verdict, decisive_stage(&report.stages, report.verdict), elapsed_ms(report))
        },
    );
    let verdict = Verdict::worst(outcomes.iter().map(|(_, outcome)| outcome.report.verdict));
    let passed = outcomes.iter().filter(|(_, outcome)| outcome.report.verdict == Verdict::Passed).count();
    let verdict = painter.paint(Tone::of(verdict), &verdict_name(verdict).to_uppercase());
    let rows = rows.collect::<Vec<_>>().join("\n");
    format!("Scenarios\n{rows}\n\n{verdict}  {passed} of {} passed\n", counted(outcomes.len(), "scenario"))
}

pub(super) fn closing(outcome: &Outcome, notes: Vec<(&str, String)>, painter: Painter) -> Vec<String> {
    let verdict = outcome.report.verdict;
    let verdict = painter.paint(Tone::of(verdict), &verdict_name(verdict).to_uppercase());
    let mut closing = vec![format!("{verdict}  {}", tally(outcome))];
    for (label, text) in notes {
        closing.push(format!("  {} {text}", painter.paint(Tone::Strong, &format!("{:<12}", format!("{label}:")))));
    }
    closing
}

pub(super) fn paragraphs(blocks: &[Vec<String>]) -> String {
    blocks.iter().filter(|lines| !lines.is_empty()).map(|lines| format!("\n{}\n", lines.join("\n"))).collect()
}

/// A repeated run cut short after one attempt has no `repeatability`, yet its findings have not been shown.
fn is_aggregate(report: &Report) -> bool {
    report.repeatability.is_some() || report.artifacts.iter().any(|path| path.starts_with("attempts/"))
}

fn attempts(report: &Report, painter: Painter) -> Vec<String> {
    let Some(repeat) = &report.repeatability else { return Vec::new() };
    let rows = (1..)
        .zip(&repeat.attempts)
        .map(|(number, attempt)| painter.attempt(&attempt_name(number), attempt.verdict, None, attempt.duration_ms));
    ["Attempts".to_owned()].into_iter().chain(rows).collect()
}

fn coverage(files: &[FileCoverage]) -> Vec<String> {
    let rows: Vec<_> = std::iter::once(COLUMNS.map(str::to_owned)).chain(rows(files)).collect();
    let names = aligned(rows.iter().map(|[file, ..]| file));
    let line = |(name, [_, lines, share, missed]): (String, &[String; 4])| {
        format!("  {name}  {lines:>9}  {share:>7}  {missed}").trim_end().to_owned()
    };
    names.into_iter().zip(&rows).map(line).collect()
}

fn findings(outcome: &Outcome, painter: Painter) -> Vec<String> {
    let mut lines = Vec::new();
    for id in StageId::iter() {
        let found = errors_first(outcome.findings.iter().filter(|finding| finding.stage == id));
        let stage = outcome.report.stage(id);
        match stage {
            Some(stage) if stage.status == StageStatus::Failed => {
                lines.push(painter.row(("FAIL", Tone::Bad), id.as_str(), &stage.summary, None));
            }
            _ if found.is_empty() => {}
            _ => lines.push(painter.row(("warn", Tone::Wary), id.as_str(), "", None)),
        }
        lines.extend(found.into_iter().map(|finding| painter.finding(finding)));
    }
    lines
}

pub(super) fn notes(outcome: &Outcome, run_dir: &Path) -> Vec<(&'static str, String)> {
    let report = &outcome.report;
    let mut notes = Vec::new();
    notes.extend(first_cause(outcome).map(|cause| ("cause", cause)));
    if !report.environment.companions.is_empty() {
        notes.push(("with", inline(&companions(report).join(", "))));
    }
    notes.extend(report.environment.inventory.as_ref().map(|inventory| ("adds", additions(inventory))));
    notes.extend(super::usage::proved(report).into_iter().map(|(label, text)| (label, inline(&text))));
    if !report.environment.host_changes.is_empty() {
        let changes = inline(&report.environment.host_changes.join("; "));
        notes.push(("host", format!("not as its users have it: {changes}")));
    }
    if !report.environment.reused.is_empty() {
        notes.push(("reused", inline(&report.environment.reused.join(", "))));
    }
    if !report.environment.skipped_checks.is_empty() {
        notes.push(("not checked", inline(&report.environment.skipped_checks.join(", "))));
    }
    let blind: Vec<_> = observers(report).iter().filter(|(_, seen)| !seen.available).map(|(name, _)| *name).collect();
    if !blind.is_empty() && report.environment.rehearsal.is_none() {
        notes.push(("unobserved", blind.join(", ")));
    }
    if report.verdict != Verdict::Passed && !report.reproduction_command.is_empty() {
        notes.push(("reproduce", inline(&report.reproduction_command)));
    }
    let lcov = report.artifacts.iter().find(|path| path.ends_with(LCOV_FILE));
    notes.extend(lcov.map(|path| ("lcov", inline(&run_dir.join(path).to_string_lossy()))));
    notes.push(("web page", inline(&run_dir.join("report.html").to_string_lossy())));
    notes.push(("report", inline(&run_dir.join("report.md").to_string_lossy())));
    notes
}

fn first_cause(outcome: &Outcome) -> Option<String> {
    let stage = decisive_stage(&outcome.report.stages, outcome.report.verdict)?;
    let found = errors_first(outcome.findings.iter().filter(|finding| finding.stage == stage.id));
    let cause = match found.first() {
        Some(finding) if stage.status == StageStatus::Failed => headline_and_detail(&finding.message).0,
        _ => inline(&stage.summary),
    };
    let blame = other_culprit(stage).map(|culprit| format!(" ({culprit} is at fault, not the plugin)"));
    Some(format!("{}: {cause}{}", stage.id.as_str(), blame.unwrap_or_default()))
}

fn additions(inventory: &Inventory) -> String {
    let kinds = inventory.kinds().into_iter().filter(|(_, names)| !names.is_empty()).map(|(kind, names)| {
        format!("{} {}", plural(names.len(), kind), inline(&list(names.iter().map(|name| excerpt(name, NAME_CHARS)))))
    });
    let listed = kinds.collect::<Vec<_>>().join("; ");
    if listed.is_empty() { "nothing".to_owned() } else { listed }
}

#[cfg(all(test, unix))]
mod tests {
    use super::super::samples;
    use super::*;

    fn shown(outcome: &Outcome) -> String {
        summary(outcome, Path::new("runs/1"), false)
    }

    #[test]
    fn a_pass_says_what_the_plugin_adds() {
        insta::assert_snapshot!(shown(&samples::passed()), @r"

        PASSED  4 stages passed, 1 skipped, in 5.0s
          adds:        row notes; tools notes_add, notes_find
          web page:    runs/1/report.html
          report:      runs/1/report.md
        ");
    }

    #[test]
    fn a_failure_repeats_only_its_first_cause() {
        insta::assert_snapshot!(shown(&samples::failed()), @r"

        FAILED  3 stages passed, 1 failed, 1 unsupported, 1 skipped, 1 warning, in 5.0s
          cause:       uninstall: ~/.dsh-notes/index.db, first seen during boot
          adds:        row notes; tools notes_add, notes_find
          not checked: toggle
          unobserved:  network
          reproduce:   dsh-test . --dsh 0.1.0
          web page:    runs/1/report.html
          report:      runs/1/report.md
        ");
    }

    #[test]
    fn a_host_fault_clears_the_plugin() {
        assert!(shown(&samples::host_fault()).contains("does not boot (the host is at fault, not the plugin)"));
    }

    #[test]
    fn several_attempts_show_their_findings() {
        insta::assert_snapshot!(shown(&samples::repeated(&[samples::passed(), samples::failed()])), @r#"

        Attempts
          ok    attempt 01      passed                                              5.0s
          FAIL  attempt 02      failed                                              5.0s

          FAIL  uninstall       failed in 1 of 2 attempts: ~/.dsh-notes/index.db, first seen during boot
                error[run.flaky]: failed in 1 of 2 attempts: ~/.dsh-notes/index.db, first seen during boot
                 |
                 = fix: compare a passing and a failing attempt under attempts/, and remove the race or the randomness
                 = evidence: attempts/01/report.json, attempts/02/report.json
                error[residue.file]: ~/.dsh-notes/index.db, first seen during boot
                 |
                 = detail: 4 KiB, mode 644
                 = fix: if it is meant to stay, declare it:  expect: { keeps: ["~/.dsh-notes/**"] }
                 = evidence: attempts/02/evidence/files.json
          warn  cleanup
                warning[residue.temporary]: /tmp/notes.lock is left
                 |
                 = fix: remove it once it has served

        FLAKY  3 stages passed, 1 failed, 1 unsupported, 1 skipped, 1 warning, 2 attempts, in 5.0s
          cause:       uninstall: failed in 1 of 2 attempts: ~/.dsh-notes/index.db, first seen during boot
          adds:        row notes; tools notes_add, notes_find
          not checked: toggle
          unobserved:  network
          reproduce:   dsh-test . --dsh 0.1.0
          web page:    runs/1/report.html
          report:      runs/1/report.md
        "#);
    }

    #[test]
    fn a_repeated_run_cut_short_still_shows_its_findings() {
        assert!(shown(&samples::repeated(&[samples::failed()])).contains("fix: remove it"));
    }
}
