//! Reads and checks the action's inputs.

use std::path::{Component, Path};

use clap::Parser;
use clap::error::ErrorKind;

use crate::cli::Refusal;
use crate::cli::args::Arguments;

/// The upload takes its path as a pattern, and would then match other files.
const PATTERN_CHARACTERS: [char; 5] = ['*', '?', '[', ']', '\\'];
const NOT_IN_ARTIFACT_NAMES: [char; 9] = ['"', ':', '<', '>', '|', '*', '?', '/', '\\'];
const LONGEST_NAME: usize = 255;

pub struct Inputs {
    /// The command line, without the program and `--output`.
    pub words: Vec<String>,
    pub output: Option<String>,
    pub artifact_name: Option<String>,
    pub check_name: Option<String>,
}

impl Inputs {
    /// `input` gives the value of an input by its name, or nothing but an empty string.
    pub fn read<'a>(input: impl Fn(&str) -> &'a str) -> Result<Self, Refusal> {
        let checked = |name: &str, is_valid: &dyn Fn(&str) -> bool, fix: &str| match input(name) {
            "" => Ok(None),
            value if is_valid(value) && !value.contains(char::is_control) => Ok(Some(value.to_owned())),
            value => Err(Refusal::input(format!("the input {name} cannot be {value:?}"), fix)),
        };
        checked("artifact-retention-days", &|days| days.parse::<u16>().is_ok(), "give a whole number of days")?;
        checked("publish-junit-check", &|value| ["true", "false"].contains(&value), "write true or false")?;
        let output =
            checked("output", &is_plain_path, r"name a directory on one line, without .. or any of * ? [ ] \")?;
        let artifact_name = checked(
            "artifact-name",
            &|name| name.len() <= LONGEST_NAME && !name.contains(NOT_IN_ARTIFACT_NAMES),
            r#"use one line of at most 255 bytes, without any of " : < > | * ? / \"#,
        )?;
        let check_name =
            checked("check-name", &|name| name.len() <= LONGEST_NAME, "use one line of at most 255 bytes")?;

        // Joined with `=`, and after `--`, no value can be taken for a flag.
        let mut words = Vec::new();
        for (flag, name) in [("--dsh", "dsh-version"), ("--config", "config")] {
            words.extend((!input(name).is_empty()).then(|| format!("{flag}={}", input(name))));
        }
        words.extend(input("args").split_whitespace().map(str::to_owned));
        words.extend(json_words(input("args-json"))?);
        if !input("plugin").is_empty() {
            words.extend(["--", input("plugin")].map(str::to_owned));
        }
        let flags = arguments(&words)?;
        if flags.watch || flags.shell_on_failure {
            return Err(Refusal::input(
                "--watch and --shell-on-failure need a person",
                "remove them from args and args-json",
            ));
        }
        if flags.output.is_some() {
            return Err(Refusal::input("--output cannot be passed in args or args-json", "use the input named output"));
        }
        Ok(Self { words, output, artifact_name, check_name })
    }
}

pub fn arguments(words: &[String]) -> Result<Arguments, Refusal> {
    Arguments::try_parse_from(["dsh-test"].into_iter().chain(words.iter().map(String::as_str))).map_err(|error| {
        let text = error.to_string();
        let cause = match error.kind() {
            ErrorKind::DisplayHelp => "--help runs no test",
            _ => text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "),
        };
        Refusal::input(cause, "mend the input dsh-version, args or args-json; dsh-test --help lists the flags")
    })
}

fn json_words(text: &str) -> Result<Vec<String>, Refusal> {
    if text.is_empty() {
        return Ok(Vec::new());
    }
    serde_json::from_str(text).map_err(|error| {
        Refusal::input(
            format!("the input args-json is not a JSON array of strings: {error}"),
            r#"write it as in  args-json: '["--repeat", "3"]'"#,
        )
    })
}

fn is_plain_path(path: &str) -> bool {
    !path.contains(PATTERN_CHARACTERS) && Path::new(path).components().all(|part| part != Component::ParentDir)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(given: &[(&str, &'static str)]) -> Result<Inputs, String> {
        Inputs::read(|name| given.iter().find(|(key, _)| *key == name).map_or("", |(_, value)| value))
            .map_err(|refusal| refusal.text)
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
        let arguments = arguments(&inputs.unwrap().words).ok().unwrap();
        assert_eq!(arguments.source.as_deref(), Some("--strict"));
        assert_eq!(arguments.config.as_deref(), Some(Path::new("--offline")));
        assert_eq!(arguments.dsh[0].to_string(), "pypi:0.2.1-rc.2");
        assert_eq!((arguments.repeat, arguments.strict, arguments.offline), (Some(3), false, false));
        assert_eq!(arguments.expect_row, ["a", "b c"]);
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
