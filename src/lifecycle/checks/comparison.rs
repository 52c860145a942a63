//! Takes from what a branch found whatever the same branch finds without the plugin.

use super::Judgement;
use crate::support::diagnostic::{Code, Diagnostic};

/// A fault that is there without the plugin too leaves its check with no result. Such a warning is simply not the plugin's.
pub fn less(own: Vec<Judgement>, bare: &[Judgement]) -> Vec<Judgement> {
    let is_shared = |problem: &Diagnostic| bare.iter().flat_map(|it| &it.diagnostics).any(|it| it.code == problem.code);
    let compare = |judgement: Judgement| {
        let (shared, mut diagnostics): (Vec<_>, Vec<_>) = judgement.diagnostics.into_iter().partition(is_shared);
        let passed = if shared.is_empty() { judgement.passed } else { "it is the same without the plugin".to_owned() };
        let blinding = shared
            .into_iter()
            .filter(|it| it.is_error() || matches!(it.code, Code::HeadlessFailed | Code::HomesFailed));
        diagnostics.extend(blinding.map(|it| it.when("without the plugin too").recoded(Code::CheckInconclusive)));
        Judgement { passed, diagnostics, ..judgement }
    };
    own.into_iter().map(compare).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_control_shares_is_never_the_plugins() {
        let found = |codes: &[Code]| vec![Judgement::new("a", "", codes.iter().map(|code| code.because("")))];
        let own = found(&[Code::PromptBraces, Code::PromptMixed, Code::IdleBusy]);
        let left = less(own, &found(&[Code::PromptBraces, Code::PromptMixed])).remove(0).diagnostics;
        assert_eq!(left.iter().map(|it| it.code).collect::<Vec<_>>(), [Code::IdleBusy, Code::CheckInconclusive]);
    }
}
