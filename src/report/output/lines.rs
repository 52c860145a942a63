//! The lines of the terminal display, as pure functions.

use console::{Style, measure_text_width};

use super::wording::{duration, errors_first, more_findings, verdict_name};
use crate::report::{Finding, Stage, StageStatus, TestResult};
use crate::support::diagnostic::{Drawing, Verdict};
use crate::support::text::{counted, headline_and_detail, inline, plain_lines};

const WIDTH: usize = 80;
/// Fits `install-plugin`, the longest stage name.
pub const NAME_WIDTH: usize = 14;
/// Where a row's name starts, and so where its findings do.
pub const INDENT: &str = "        ";
const FINDINGS_PER_STAGE: usize = 10;

#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Bad,
    Wary,
    Quiet,
    Strong,
}

impl Tone {
    pub fn of(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Passed => Self::Good,
            Verdict::Unsupported => Self::Wary,
            Verdict::Failed | Verdict::Flaky | Verdict::Invalid | Verdict::InfrastructureError => Self::Bad,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Painter {
    pub color: bool,
}

impl Painter {
    pub fn paint(self, tone: Tone, text: &str) -> String {
        let style = match tone {
            Tone::Good => Style::new().green().bold(),
            Tone::Bad => Style::new().red().bold(),
            Tone::Wary => Style::new().yellow().bold(),
            Tone::Quiet => Style::new().dim(),
            Tone::Strong => Style::new().bold(),
        };
        style.force_styling(self.color).apply_to(text).to_string()
    }

    /// Follows a verb, such as "Testing".
    pub fn heading(self, scenario: &str, source: &str, host: &str, attempts: u32) -> String {
        let repeats = if attempts > 1 { format!(", {attempts} attempts") } else { String::new() };
        let scenario = self.paint(Tone::Strong, &inline(scenario));
        format!("{scenario} ({}) on {}{repeats}\n", inline(source), inline(host))
    }

    pub fn caution(self, text: &str) -> String {
        let (headline, detail) = headline_and_detail(text);
        let lines = [format!("CAUTION: {headline}")].into_iter().chain(detail);
        let loud: String = lines.map(|line| self.paint(Tone::Bad, &format!("  !!!!  {line}")) + "\n").collect();
        format!("\n{loud}")
    }

    pub fn shell(self, stage: crate::report::StageId, places: &[(&str, String)]) -> String {
        let heading = format!("A shell in the sandbox as it stood when {} failed. Leave it with exit.", stage.as_str());
        let places: String = places.iter().map(|(name, place)| format!("  {name:<9}{}\n", inline(place))).collect();
        format!("\n{}\n{places}", self.paint(Tone::Strong, &heading))
    }

    pub fn activity(self, name: &str, text: &str) -> String {
        self.row(("...", Tone::Quiet), name, text, None)
    }

    /// The stage's row, and its findings below.
    pub fn stage(self, stage: &Stage, findings: &[Finding]) -> String {
        let has_warned = stage.status == StageStatus::Passed && !findings.is_empty();
        let label = if has_warned { ("warn", Tone::Wary) } else { status_label(stage.status) };
        let duration_ms = (stage.status != StageStatus::Skipped).then_some(stage.duration_ms);
        // A failed stage's summary is its first cause, which the findings below say in full.
        let errors = findings.iter().filter(|finding| finding.is_error()).count();
        let text = if errors == 0 { stage.summary.clone() } else { counted(errors, "problem") };
        let mut lines = vec![self.row(label, stage.id.as_str(), &text, duration_ms)];
        lines.extend(errors_first(findings).into_iter().take(FINDINGS_PER_STAGE).map(|found| self.finding(found)));
        let more = more_findings(findings.len().saturating_sub(FINDINGS_PER_STAGE));
        lines.extend(more.map(|more| format!("{INDENT}{more}")));
        lines.join("\n")
    }

    /// If it failed, the cause follows with the stage's findings.
    pub fn test(self, TestResult { name, status, duration_ms, summary, .. }: &TestResult) -> String {
        match status {
            StageStatus::Skipped => self.row(status_label(*status), "test", &format!("{name} ({summary})"), None),
            _ => self.row(status_label(*status), "test", name, Some(*duration_ms)),
        }
    }

    pub fn attempt(self, name: &str, verdict: Verdict, cause: Option<&Stage>, duration_ms: u64) -> String {
        let mut text = verdict_name(verdict).to_owned();
        text.extend(cause.map(|stage| format!(" at {}: {}", stage.id.as_str(), stage.summary)));
        self.row(verdict_label(verdict), name, &text, Some(duration_ms))
    }

    pub fn finding(self, finding: &Finding) -> String {
        let drawn = finding.draw(Drawing { has_color: self.color, has_code: true });
        drawn.lines().map(|line| format!("{INDENT}{line}")).collect::<Vec<_>>().join("\n")
    }

    /// Long text pushes the duration to the right rather than being cut.
    pub fn row(self, (label, tone): (&str, Tone), name: &str, text: &str, duration_ms: Option<u64>) -> String {
        let label = self.paint(tone, &format!("{label:<4}"));
        let start = format!("  {label}  {name:<NAME_WIDTH$}  {}", inline(text));
        let Some(time) = duration_ms.map(duration) else { return start.trim_end().to_owned() };
        let gap = WIDTH.saturating_sub(measure_text_width(&start) + time.len()).max(2);
        format!("{start}{}{}", " ".repeat(gap), self.paint(Tone::Quiet, &time))
    }
}

fn status_label(status: StageStatus) -> (&'static str, Tone) {
    match status {
        StageStatus::Passed => ("ok", Tone::Good),
        StageStatus::Failed => ("FAIL", Tone::Bad),
        StageStatus::Skipped => ("skip", Tone::Quiet),
        StageStatus::Unsupported => ("n/a", Tone::Wary),
    }
}

pub fn verdict_label(verdict: Verdict) -> (&'static str, Tone) {
    let label = match verdict {
        Verdict::Passed => "ok",
        Verdict::Unsupported => "n/a",
        Verdict::Failed | Verdict::Flaky | Verdict::Invalid | Verdict::InfrastructureError => "FAIL",
    };
    (label, Tone::of(verdict))
}

/// Pads names to the longest, so that the column after them is straight.
pub fn aligned<'a>(names: impl Iterator<Item = &'a String> + Clone) -> Vec<String> {
    // A name may come first in its line.
    let names = names.map(|name| plain_lines(&inline(name)));
    let width = names.clone().map(|name| name.chars().count()).max().unwrap_or(0);
    names.map(|name| format!("{name:<width$}")).collect()
}

pub fn attempt_name(number: u32) -> String {
    format!("attempt {number:02}")
}

#[cfg(test)]
mod tests {
    use super::super::samples;
    use super::*;
    use crate::report::StageId;

    const PLAIN: Painter = Painter { color: false };

    #[test]
    fn a_long_list_of_findings_keeps_its_errors() {
        let mut findings = vec![samples::warning("a temporary file"); 12];
        findings.push(samples::error(StageId::Uninstall, &"long cause ".repeat(100)));
        let shown = PLAIN.stage(&samples::stage(StageId::Uninstall, StageStatus::Failed, "residue"), &findings);
        assert_eq!(shown.matches("long cause").count(), 100);
        assert_eq!(shown.matches("fix:").count(), 10);
        assert!(shown.ends_with("\n        and 3 more in findings.json"));
    }

    #[test]
    fn colour_and_wide_characters_leave_the_columns_alone() {
        let stage = samples::stage(StageId::Boot, StageStatus::Passed, "我的插件");
        let coloured = Painter { color: true }.stage(&stage, &[]);
        assert!(coloured.contains("\x1b[32m"));
        assert_eq!(console::strip_ansi_codes(&coloured), PLAIN.stage(&stage, &[]));
        assert_eq!(measure_text_width(&coloured), WIDTH);
    }
}
