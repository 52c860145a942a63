//! `report.md`.

use super::markup::{code, code_block, file_link, prose, table};
use super::wording::{
    companions, duration, environment_facts, errors_first, lead, more_findings, observers, severity_name, status_name,
    verdict_name,
};
use crate::report::{Finding, Outcome, Report, StageStatus};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::{headline_and_detail, plural};

/// The page is often posted as a job summary or a comment, whose size is limited.
const FINDINGS_SHOWN: usize = 100;

pub fn markdown(outcome: &Outcome) -> String {
    page(outcome, file_link)
}

/// `file` is the markup for a path in the run directory.
pub(super) fn page(outcome: &Outcome, file: fn(&str) -> String) -> String {
    let report = &outcome.report;
    if report.is_matrix() {
        return super::matrix::page(outcome, file);
    }
    let sections = [
        ("Rehearsal", report.rehearsed().map(super::rehearsal::markdown).unwrap_or_default()),
        ("Findings", findings(&outcome.findings, file)),
        ("Stages", stages(report)),
        ("What the plugin adds", inventory(report)),
        (
            "What was proved",
            bullets(super::usage::proved(report).into_iter().map(|(label, text)| (label, prose(&text)))),
        ),
        ("Skipped checks", skipped_checks(report)),
        ("Observers", coverage(report)),
        ("Attempts", attempts(report, file)),
        ("Reproduce", code_block("sh", &report.reproduction_command)),
        ("Environment", environment(report)),
    ];
    let mut page = format!("# dsh-test: {}\n\n{}\n\n{}\n", verdict_name(report.verdict), lead(outcome), tested(report));
    for (title, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
        page.push_str(&format!("\n## {title}\n\n{body}\n"));
    }
    page
}

fn tested(report: &Report) -> String {
    let Report { subject, scenario, environment, .. } = report;
    let mut source = code(&subject.input);
    source.extend(subject.git_commit.as_ref().map(|commit| format!(" at {}", code(commit))));
    source.extend(subject.mutable.then_some(" (mutable)"));
    let mut profile = code(&scenario.profile);
    profile.extend(environment.profile_reason.as_ref().map(|reason| format!(" ({})", prose(reason))));
    let mut name = code(&scenario.name);
    name.extend(scenario.case.map(|case| format!(", through {}", case.as_str())));
    name.extend(environment.strict.then_some(", with warnings as errors"));
    let plugin =
        environment.rehearsal.is_none().then(|| format!("{} {}", subject.package_name, subject.package_version));
    bullets([
        ("Plugin", plugin.as_deref().map(code).unwrap_or_default()),
        ("Source", source),
        ("With", list(&companions(report), code)),
        ("Host", format!("DSH {}", code(&report.dsh.version))),
        ("Upgraded from", report.old_host().map(|old| format!("DSH {}", code(old))).unwrap_or_default()),
        ("Profile", profile),
        ("Scenario", name),
    ])
}

pub(super) fn findings(findings: &[Finding], file: fn(&str) -> String) -> String {
    let shown = errors_first(findings).into_iter().take(FINDINGS_SHOWN).flat_map(|shown| finding(shown, file));
    shown.chain(more_findings(findings.len().saturating_sub(FINDINGS_SHOWN))).collect::<Vec<_>>().join("\n\n")
}

fn finding(finding: &Finding, file: fn(&str) -> String) -> Vec<String> {
    let Diagnostic { code, severity, message, fix, evidence, details } = &finding.diagnostic;
    let mut blocks =
        vec![format!("### `{}`: {} in {}", code.as_str(), severity_name(*severity), finding.stage.as_str())];
    blocks.extend(labelled("Cause", message));
    blocks.extend(details.location.iter().chain(&details.scenario).map(|place| code_block("text", &place.draw())));
    blocks.extend(details.expected.iter().flat_map(|text| labelled("Expected", text)));
    blocks.extend(details.actual.iter().flat_map(|text| labelled("Actual", text)));
    blocks.extend(labelled("Fix", fix));
    blocks.extend((!evidence.is_empty()).then(|| format!("**Evidence:** {}", list(evidence, file))));
    blocks
}

fn labelled(label: &str, text: &str) -> impl Iterator<Item = String> {
    let (headline, detail) = headline_and_detail(text);
    let headline = (!headline.is_empty()).then(|| format!("**{label}:** {}", prose(&headline)));
    headline.into_iter().chain((!detail.is_empty()).then(|| code_block("text", &detail.join("\n"))))
}

fn stages(report: &Report) -> String {
    let rows = report.stages.iter().map(|stage| {
        let name = status_name(stage.status);
        let status = if stage.status == StageStatus::Failed { format!("**{name}**") } else { name.to_owned() };
        let time = if stage.status == StageStatus::Skipped { String::new() } else { duration(stage.duration_ms) };
        [stage.id.as_str().to_owned(), status, time, prose(&stage.summary)]
    });
    table(["Stage", "Status", "Time", "Summary"], rows)
}

fn inventory(report: &Report) -> String {
    let Some(inventory) = &report.environment.inventory else { return String::new() };
    let listed = bullets(inventory.kinds().map(|(kind, names)| (plural(names.len(), kind), list(names, code))));
    if listed.is_empty() { "Nothing that the bare host lacks.".to_owned() } else { listed }
}

fn skipped_checks(report: &Report) -> String {
    let checks = list(&report.environment.skipped_checks, code);
    if checks.is_empty() { checks } else { format!("Turned off for this run: {checks}") }
}

fn coverage(report: &Report) -> String {
    let rows = observers(report).map(|(name, coverage)| {
        let available = if coverage.available { "yes" } else { "**no**" };
        let limitations: Vec<_> = coverage.limitations.iter().map(|limitation| prose(limitation)).collect();
        [name.to_owned(), available.to_owned(), prose(&coverage.mode), limitations.join("<br>")]
    });
    table(["Observer", "Available", "Mode", "Limitations"], rows)
}

fn attempts(report: &Report, file: fn(&str) -> String) -> String {
    let Some(repeat) = &report.repeatability else { return String::new() };
    let rows = (1u32..).zip(&repeat.attempts).map(|(number, attempt)| {
        let digest: String = attempt.semantic_digest.trim_start_matches("sha256:").chars().take(12).collect();
        let verdict = verdict_name(attempt.verdict).to_owned();
        [number.to_string(), verdict, duration(attempt.duration_ms), code(&digest), file(&attempt.report)]
    });
    let agreement = if repeat.consistent { "agree" } else { "differ" };
    format!("The attempts {agreement}.\n\n{}", table(["Attempt", "Verdict", "Time", "Digest", "Report"], rows))
}

fn environment(report: &Report) -> String {
    table(["Fact", "Value"], environment_facts(report).map(|(key, value)| [prose(key), code(&value)]))
}

fn bullets(items: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> String {
    let filled = items.into_iter().filter(|(_, value)| !value.is_empty());
    filled.map(|(label, value)| format!("- {}: {value}", label.as_ref())).collect::<Vec<_>>().join("\n")
}

fn list(items: &[String], markup: fn(&str) -> String) -> String {
    items.iter().map(|item| markup(item)).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::super::samples;
    use super::*;

    #[test]
    fn a_flaky_run_fills_every_section() {
        insta::assert_snapshot!(markdown(&samples::repeated(&[samples::passed(), samples::failed()])), @r#"
        # dsh-test: flaky

        3 stages passed, 1 failed, 1 unsupported, 1 skipped, 1 warning, 2 attempts, in 5.0s.

        - Plugin: `@acme/notes 1.2.0`
        - Source: `.`
        - Host: DSH `0.1.0`
        - Profile: `web` (the plugin serves routes)
        - Scenario: `notes`

        ## Findings

        ### `run.flaky`: error in uninstall

        **Cause:** failed in 1 of 2 attempts: `~/.dsh-notes/index.db`, first seen during boot

        **Fix:** compare a passing and a failing attempt under attempts/, and remove the race or the randomness

        **Evidence:** [`attempts/01/report.json`](attempts/01/report.json), [`attempts/02/report.json`](attempts/02/report.json)

        ### `residue.file`: error in uninstall

        **Cause:** `~/.dsh-notes/index.db`, first seen during boot

        ```text
        4 KiB, mode 644
        ```

        **Fix:** if it is meant to stay, declare it: expect: { keeps: `["~/.dsh-notes/**"]` }

        **Evidence:** [`attempts/02/evidence/files.json`](attempts/02/evidence/files.json)

        ### `residue.temporary`: warning in cleanup

        **Cause:** /tmp/notes.lock is left

        **Fix:** remove it once it has served

        ## Stages

        | Stage | Status | Time | Summary |
        | --- | --- | --- | --- |
        | install-dsh | passed | 1.3s | DSH 0.1.0 |
        | register | passed | 1.3s | 2 tools |
        | update | skipped |  | no update source |
        | uninstall | **failed** | 1.3s | failed in 1 of 2 attempts: `~/.dsh-notes/index.db`, first seen during boot |
        | reboot | unsupported | 1.3s | the host cannot restart |
        | cleanup | passed | 1.3s | no process is left |

        ## What the plugin adds

        - row: `notes`
        - tools: `notes_add`, `notes_find`

        ## Skipped checks

        Turned off for this run: `toggle`

        ## Observers

        | Observer | Available | Mode | Limitations |
        | --- | --- | --- | --- |
        | filesystem | yes | snapshot |  |
        | process | yes | snapshot |  |
        | ports | yes | snapshot |  |
        | network | **no** | snapshot | no DNS stub<br>no listeners |
        | canary | yes | snapshot |  |

        ## Attempts

        The attempts differ.

        | Attempt | Verdict | Time | Digest | Report |
        | --- | --- | --- | --- | --- |
        | 1 | passed | 5.0s | `3f61a86db784` | [`attempts/01/report.json`](attempts/01/report.json) |
        | 2 | failed | 5.0s | `6b0f9ab2aa6e` | [`attempts/02/report.json`](attempts/02/report.json) |

        ## Reproduce

        ```sh
        dsh-test . --dsh 0.1.0
        ```

        ## Environment

        | Fact | Value |
        | --- | --- |
        | run | `run-all` |
        | started | `2026-01-02T03:04:05Z` |
        | dsh-test | `0.1.0` |
        | runner | `docker` |
        | source digest | `sha256:abc` |
        | node | `24.1.0` |
        "#);
    }

    #[test]
    fn empty_sections_are_left_out() {
        let page = markdown(&samples::passed());
        assert!(["## Findings", "## Attempts", "## Skipped"].iter().all(|title| !page.contains(title)));
    }
}
