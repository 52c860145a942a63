//! `dsh-test action`.

use crate::cli::flags::Flags;
use crate::integrations::github_action::Step;
use crate::integrations::terminal::View;
use crate::lifecycle::Options;
use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::support::process::warn;

pub fn run(step: Step) -> Result<Verdict, Diagnostic> {
    step.run(parse)
}

/// The action's inputs `args` and `args-json` hold flags.
fn parse(words: &[String]) -> Result<(Options, View), Diagnostic> {
    let flags =
        Flags::of_words(words, "mend the input dsh-version, args or args-json; dsh-test --help lists the flags")?;
    if flags.watch || flags.shell_on_failure {
        return Err(Diagnostic::input(
            "--watch and --shell-on-failure need a person",
            "remove them from args and args-json",
        ));
    }
    if flags.all {
        let fix = "give each scenario a job of its own, with a matrix over the input config";
        return Err(Diagnostic::input("the action runs one scenario, so it takes no --all", fix));
    }
    if let [_, .., last] = flags.config.as_slice() {
        warn(format!("the action runs one scenario, which is the last that is named: {}", last.display()));
    }
    let view = flags.view();
    // What a plugin built must not reach the next job, even on a runner that keeps its disk.
    Ok((Flags { no_cache: true, ..flags }.options(), view))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::integrations::github_action::Inputs;

    fn read(given: &[(&str, &'static str)]) -> Result<Inputs, String> {
        Inputs::read(|name| given.iter().find(|(key, _)| *key == name).map_or("", |(_, value)| value), parse)
            .map_err(|error| error.to_string())
    }

    #[test]
    fn inputs_become_flags_and_stay_values() {
        let inputs = read(&[
            ("plugin", "--strict"),
            ("config", "--offline"),
            ("dsh-version", "pypi:0.2.1rc2"),
            ("args", "--repeat  3\n--expect-row a"),
            ("args-json", r#"["--expect-row", "b c"]"#),
        ]);
        let options = inputs.unwrap().options;
        assert_eq!(options.source.as_deref(), Some("--strict"));
        assert_eq!(options.config.as_deref(), Some(Path::new("--offline")));
        assert_eq!(options.dsh[0].to_string(), "pypi:0.2.1-rc.2");
        assert_eq!((options.repeat, options.strict, options.offline), (Some(3), false, false));
        assert_eq!(options.expect_rows, ["a", "b c"]);
    }

    #[test]
    fn no_input_is_required() {
        assert_eq!(read(&[]).unwrap().words, [""; 0]);
    }

    #[test]
    fn a_bad_input_is_named_with_its_fix() {
        for (name, value, cause) in [
            ("args-json", "--strict", "args-json is not a JSON array"),
            ("args-json", "[3]", "args-json is not a JSON array"),
            ("args", "--output elsewhere", "--output cannot be passed"),
            ("args", "--watch", "need a person"),
            ("args", "--nonsense", "'--nonsense'"),
            ("args", "--help", "runs no test"),
            ("dsh-version", "^1.0.0", "not an exact version"),
            ("output", "*", "input output"),
            ("output", "a/../..", "input output"),
            ("output", "a\nb", "input output"),
            ("artifact-name", "pypi:1", "input artifact-name"),
            ("check-name", "a\nb", "input check-name"),
            ("artifact-retention-days", "-1", "input artifact-retention-days"),
            ("publish-junit-check", "yes", "input publish-junit-check"),
        ] {
            let text = read(&[(name, value)]).err().unwrap();
            assert!(text.contains(cause) && text.contains("\nfix: "), "{name}: {text}");
        }
    }
}
