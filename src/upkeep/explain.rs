//! `dsh-test explain`: describes finding codes in the terminal.

use crate::support::diagnostic::{Blame, Code, Diagnostic, Severity};
use crate::support::text::excerpt;

const CLOSE_ENOUGH: f64 = 0.7;
const GUESSES: usize = 5;

/// Describes a code or a family of codes, or else lists them all.
pub fn explain(wanted: Option<&str>) -> Result<String, Diagnostic> {
    let mut codes = Code::ALL.to_vec();
    codes.sort_by_key(|code| code.as_str());
    let Some(wanted) = wanted else { return Ok(list(&codes)) };
    Ok(find(&codes, wanted)?.into_iter().map(describe).collect::<Vec<_>>().join("\n\n"))
}

fn list(codes: &[Code]) -> String {
    let width = codes.iter().map(|code| code.as_str().len()).max().unwrap_or_default();
    codes.iter().map(|code| format!("{:width$}  {}\n", code.as_str(), code.entry().meaning)).collect()
}

fn find(codes: &[Code], written: &str) -> Result<Vec<Code>, Diagnostic> {
    let folded = excerpt(written.trim(), 100).to_lowercase().replace('_', "-");
    let wanted = folded.trim_end_matches(['.', '*']);
    let is_named = |code: &Code| code.as_str() == wanted || code.as_str().split('.').next() == Some(wanted);
    let found: Vec<_> = codes.iter().copied().filter(is_named).collect();
    if !found.is_empty() {
        return Ok(found);
    }
    let distance = |name: &&str| 1.0 - strsim::normalized_damerau_levenshtein(wanted, name);
    let is_near = |name: &&str| distance(name) <= 1.0 - CLOSE_ENOUGH || (wanted.len() > 2 && name.contains(wanted));
    let mut guesses: Vec<_> = codes.iter().map(|code| code.as_str()).filter(is_near).collect();
    guesses.sort_by(|first, second| distance(first).total_cmp(&distance(second)));
    guesses.truncate(GUESSES);
    let fix = if guesses.is_empty() {
        "run `dsh-test explain` to list the codes".to_owned()
    } else {
        format!("did you mean {}?", guesses.join(" or "))
    };
    Err(Diagnostic::input(format!("there is no finding code `{}`", excerpt(written, 100)), fix))
}

fn describe(code: Code) -> String {
    let (entry, exit) = (code.entry(), code.verdict().exit_code());
    let effect = match entry.severity {
        Severity::Error => format!("usually an error, which makes the run exit {exit}"),
        Severity::Warning => format!("usually a warning; under --strict the run exits {exit}"),
    };
    let culprit = match entry.blame {
        Blame::Plugin(_) => "the plugin",
        Blame::Host => "the host",
        Blame::Machine => "this machine, its engine or its network",
        Blame::Input => "a flag, the scenario or the source",
        Blame::Unsupported => "nobody: no verdict is possible",
    };
    format!("{}\n  {}\n  severity: {effect}\n  at fault: {culprit}\n  fix: {}", code.as_str(), entry.meaning, entry.fix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_finds_itself_alone() {
        for code in Code::ALL {
            assert_eq!(find(Code::ALL, code.as_str()).ok(), Some(vec![*code]));
        }
    }

    #[test]
    fn a_warning_and_a_flaky_run_give_their_own_exit_codes() {
        assert!(describe(Code::RunFlaky).contains("makes the run exit 5"));
        insta::assert_snapshot!(describe(Code::ResidueTemporary), @r"
        residue.temporary
          A temporary file outlives the plugin.
          severity: usually a warning; under --strict the run exits 1
          at fault: the plugin
          fix: remove it once it has served, or declare it in expect.keeps
        ");
    }
}
