//! A run of one task, which must end by itself with only the answer on standard output.

use super::Criteria;
use super::boot::ended_boot;
use crate::dsh::{CLOSING_TEXT, HeadlessRun, WEB_PROFILE, messages};
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::text::excerpt;

const LINES_QUOTED: usize = 3;
const LINE_CHARACTERS: usize = 200;

pub fn faults(
    HeadlessRun { ran, was_answered, had_to_kill }: &HeadlessRun,
    criteria: &Criteria<'_>,
) -> Vec<Diagnostic> {
    // Such a plugin cannot be installed there, as its users will know.
    if criteria.control.profile == WEB_PROFILE && !ended_boot(ran).missing_services.is_empty() {
        return Vec::new();
    }
    let ending = match (had_to_kill, was_answered) {
        (true, true) => Some(
            Code::HeadlessNoExit
                .because("a headless run has its answer, and does not exit: something keeps the process alive"),
        ),
        (true, false) => Some(Code::HeadlessFailed.because("a headless run never asks the model, and does not exit")),
        _ if ran.exit.is_success() => None,
        _ => {
            let problem = Code::HeadlessFailed.because(format!("a headless run {}", ran.exit.describe()));
            Some(messages::cause(&ran.stderr).into_iter().fold(problem, Diagnostic::quoting))
        }
    };
    // A plugin may change the answer, which then cannot be told from the rest.
    let has_answer = ran.stdout.contains(CLOSING_TEXT);
    let others = ran.stdout.lines().filter(|line| has_answer && !line.contains(CLOSING_TEXT));
    let others: Vec<_> = others
        .filter(|line| !line.trim().is_empty())
        .take(LINES_QUOTED)
        .map(|it| excerpt(it, LINE_CHARACTERS))
        .collect();
    let printed = (!others.is_empty()).then(|| {
        Code::HeadlessStdout
            .because("a headless run has more than the answer on standard output")
            .quoting(others.join("\n"))
    });
    ending.into_iter().chain(printed).map(|problem| problem.with_evidence(&ran.logs)).collect()
}
