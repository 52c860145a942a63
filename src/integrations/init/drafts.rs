//! Drafts a test for each of a plugin's tools and commands, and learns from a trial what it may expect.

use std::path::Path;

use serde_json::{Map, Value};

use super::yaml::{flow, scalar};
use crate::lifecycle::made_up;
use crate::mcp::contract::Snapshot;
use crate::report::{StageStatus, TestLog, TestResult};
use crate::scenario::Calls;
use crate::support::text::{excerpt, inline};

/// Each takes two boots to try.
pub const MAX_TRIED: usize = 10;
const SHORTEST_EXPECTED: usize = 4;
const LONGEST_EXPECTED: usize = 120;
const REASON_CHARACTERS: usize = 160;

#[derive(Clone)]
pub struct TestDraft {
    /// A tool, or a command with its slash.
    target: String,
    arguments: Map<String, Value>,
    /// A matcher with its text.
    expect: Option<(&'static str, String)>,
    /// Why it is written as a comment.
    pub obstacle: Option<String>,
}

/// `tools` has the schemas that the host was given.
pub fn drafts(tools: &Snapshot, commands: &[String], calls: &Calls) -> Vec<TestDraft> {
    let draft = |target: String, arguments: Option<Map<String, Value>>| {
        let obstacle = match &arguments {
            _ if calls.excludes(&target) => Some("It was not tried, since `calls.exclude` names it."),
            None => Some("No arguments that its schema accepts could be made up."),
            Some(_) => None,
        };
        TestDraft {
            target,
            arguments: arguments.unwrap_or_default(),
            expect: None,
            obstacle: obstacle.map(str::to_owned),
        }
    };
    let of_tools =
        tools.tools.iter().map(|tool| draft(tool.name.clone(), made_up(&tool.input_schema).into_iter().next()));
    of_tools.chain(commands.iter().map(|name| draft(format!("/{name}"), Some(Map::new())))).collect()
}

impl TestDraft {
    /// As an item of `tests`. `ending` goes after its name.
    pub fn lines(&self, ending: &str) -> Vec<String> {
        let plain = |text: &str| text.replace("${", "$${");
        let key = if self.target.starts_with('/') { "command" } else { "tool" };
        let mut lines = vec![
            format!("- name: {}", scalar(&format!("{} answers{ending}", self.target))),
            "  steps:".to_owned(),
            format!("    - {key}: {}", scalar(&plain(&self.target))),
        ];
        lines.extend(
            (!self.arguments.is_empty())
                .then(|| format!("      arguments: {}", plain(&flow(&self.arguments.clone().into())))),
        );
        lines.extend(
            self.expect
                .iter()
                .map(|(matcher, text)| format!("      expect: {{ {matcher}: {} }}", scalar(&plain(text)))),
        );
        match &self.obstacle {
            Some(reason) => std::iter::once(reason.clone()).chain(lines).map(|line| format!("  # {line}")).collect(),
            None => lines.into_iter().map(|line| format!("  {line}")).collect(),
        }
    }

    /// `trials` are two runs of it, whose logs are in `run_directory`.
    pub fn learn(&mut self, trials: &[TestResult], run_directory: &Path) {
        if let Some(failed) = trials.iter().find(|trial| trial.status != StageStatus::Passed) {
            self.obstacle =
                Some(format!("Mend this one first: {}", inline(&excerpt(&failed.summary, REASON_CHARACTERS))));
            return;
        }
        let result = |trial: &TestResult| {
            let log: TestLog =
                serde_json::from_slice(&std::fs::read(run_directory.join(trial.log.as_ref()?)).ok()?).ok()?;
            Some(log.steps.into_iter().next()?.result)
        };
        if let [first, second] = trials.iter().filter_map(result).collect::<Vec<_>>().as_slice() {
            self.expect = expectation(first, second);
        }
    }
}

/// Takes the start that both results share, up to a word that may differ on another day or machine.
fn expectation(first: &str, second: &str) -> Option<(&'static str, String)> {
    let is_steady = |word: &str| {
        let has_long_number = word.split(|it: char| !it.is_ascii_digit()).any(|digits| digits.len() > 1);
        !has_long_number && !word.contains(['/', '…']) && !word.contains("[REDACTED")
    };
    let pairs = first.split_inclusive(char::is_whitespace).zip(second.split_inclusive(char::is_whitespace));
    let shared = pairs.take_while(|(word, other)| word == other && is_steady(word)).map(|(word, _)| word);
    let start = shared.fold(String::new(), |start, word| start + word);
    if start == first && first == second && (1..=LONGEST_EXPECTED).contains(&start.len()) {
        return Some(("equals", start));
    }
    let start = start[..start.floor_char_boundary(LONGEST_EXPECTED)].trim().lines().next()?;
    (start.len() >= SHORTEST_EXPECTED).then(|| ("contains", start.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_stays_the_same_is_expected() {
        assert_eq!(expectation("No notes.", "No notes."), Some(("equals", "No notes.".into())));
        assert_eq!(expectation("Saved as n_ab", "Saved as n_cd"), Some(("contains", "Saved as".into())));
        assert_eq!(expectation("Today is 2026-01-02", "Today is 2026-01-02"), Some(("contains", "Today is".into())));
        assert_eq!(expectation("/work/notes", "/work/notes"), None);
        assert_eq!(expectation("", ""), None);
    }
}
