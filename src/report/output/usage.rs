//! Says what a run has proved, in the same words in every format.

use super::coverage;
use super::wording::{duration, status_name};
use crate::report::{Costs, Report, Share, StageStatus, TestResult, Unsuccessful, Usage};
use crate::support::text::{counted, plural};

const UNSUCCESSFUL_SHOWN: usize = 10;

/// Each line with its label. The text is not yet safe to show.
pub fn proved(report: &Report) -> Vec<(&'static str, String)> {
    let (usage, costs) = (report.environment.usage.as_ref(), report.environment.costs.as_ref());
    let unsuccessful = usage.into_iter().flat_map(|usage| &usage.never_succeeded).take(UNSUCCESSFUL_SHOWN);
    let unsuccessful = unsuccessful.map(|Unsuccessful { name, error }| ("no success", format!("{name}: {error}")));
    let covered = report.environment.coverage.as_deref().map(|files| ("coverage", coverage::total(files)));
    let lines = [("tests", tests(&report.environment.tests))].into_iter().chain(covered);
    let lines = lines.chain(usage.map(|usage| ("used", used(usage)))).chain(unsuccessful);
    lines.chain(costs.map(|costs| ("costs", cost(costs)))).filter(|(_, text)| !text.is_empty()).collect()
}

fn tests(tests: &[TestResult]) -> String {
    let statuses = [StageStatus::Passed, StageStatus::Failed, StageStatus::Unsupported, StageStatus::Skipped];
    let counts =
        statuses.map(|status| (tests.iter().filter(|test| test.status == status).count(), status_name(status)));
    let parts = counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, name)| format!("{count} {name}"));
    parts.collect::<Vec<_>>().join(", ")
}

fn used(Usage { tools, commands, routes, settings_pages, tabs, never_succeeded }: &Usage) -> String {
    let failed_commands = never_succeeded.iter().filter(|it| it.name.starts_with('/')).count();
    let kinds = [
        (tools, "tool", "called", never_succeeded.len() - failed_commands),
        (commands, "command", "run", failed_commands),
        (routes, "route", "requested", 0),
        (settings_pages, "settings page", "opened", 0),
        (tabs, "tab", "opened", 0),
    ];
    let part = |(Share { added, used }, noun, verb, failed): (&Share, &str, &str, usize)| {
        let failed = if failed > 0 { format!(", {failed} never succeeded") } else { String::new() };
        format!("{used} of {added} {noun}s {verb}{failed}")
    };
    kinds.into_iter().filter(|(share, ..)| share.added > 0).map(part).collect::<Vec<_>>().join("; ")
}

fn cost(Costs { prompt_characters, boot_ms, bare_boot_ms }: &Costs) -> String {
    let prompt = prompt_characters.map(|more| {
        let size = more.unsigned_abs() as usize;
        match more {
            0 => "nothing added to each request".to_owned(),
            1.. => format!("{} added to each request", counted(size, "character")),
            _ => format!("{size} {} taken from each request", plural(size, "character")),
        }
    });
    let boot = boot_ms.zip(*bare_boot_ms).map(|(with, without)| {
        format!(
            "{} more to boot ({} against {})",
            duration(with.saturating_sub(without)),
            duration(with),
            duration(without)
        )
    });
    prompt.into_iter().chain(boot).collect::<Vec<_>>().join("; ")
}

#[cfg(test)]
mod tests {
    use super::super::samples;
    use super::*;

    #[test]
    fn only_what_the_plugin_adds_and_what_was_measured_is_said() {
        let mut report = samples::passed().report;
        assert_eq!(proved(&report), []);
        let never_succeeded = vec![Unsuccessful { name: "notes_sync".into(), error: "not signed in".into() }];
        let (tools, settings_pages) = (Share { added: 4, used: 4 }, Share { added: 1, used: 1 });
        report.environment.usage = Some(Usage { tools, settings_pages, never_succeeded, ..Usage::default() });
        report.environment.costs =
            Some(Costs { prompt_characters: Some(412), boot_ms: Some(1500), bare_boot_ms: Some(1200) });
        let lines = proved(&report).into_iter().map(|(label, text)| format!("{label}: {text}\n")).collect::<String>();
        insta::assert_snapshot!(lines, @r"
        used: 4 of 4 tools called, 1 never succeeded; 1 of 1 settings pages opened
        no success: notes_sync: not signed in
        costs: 412 characters added to each request; 0.3s more to boot (1.5s against 1.2s)
        ");
    }
}
