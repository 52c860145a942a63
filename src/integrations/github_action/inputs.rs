//! Reads and checks the action's inputs.

use std::path::{Component, Path};

use crate::integrations::terminal::View;
use crate::lifecycle::Options;
use crate::support::diagnostic::Diagnostic;

/// The upload takes its path as a pattern, and would then match other files.
const PATTERN_CHARACTERS: [char; 5] = ['*', '?', '[', ']', '\\'];
const NOT_IN_ARTIFACT_NAMES: [char; 9] = ['"', ':', '<', '>', '|', '*', '?', '/', '\\'];
const LONGEST_NAME: usize = 255;

/// Reads the flags of a run.
pub type ParseFlags = fn(&[String]) -> Result<(Options, View), Diagnostic>;

pub struct Inputs {
    pub options: Options,
    pub view: View,
    /// The inputs as a command line, which names the check.
    pub words: Vec<String>,
    pub output: Option<String>,
    pub artifact_name: Option<String>,
    pub check_name: Option<String>,
}

impl Inputs {
    /// `input` gives the value of an input by its name, or nothing but an empty string.
    pub fn read<'a>(input: impl Fn(&str) -> &'a str, parse: ParseFlags) -> Result<Self, Diagnostic> {
        let checked = |name: &str, is_valid: &dyn Fn(&str) -> bool, fix: &str| match input(name) {
            "" => Ok(None),
            value if is_valid(value) && !value.contains(char::is_control) => Ok(Some(value.to_owned())),
            value => Err(Diagnostic::input(format!("the input {name} cannot be {value:?}"), fix)),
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
        let (options, view) = parse(&words)?;
        if options.output.is_some() {
            return Err(Diagnostic::input(
                "--output cannot be passed in args or args-json",
                "use the input named output",
            ));
        }
        Ok(Self { options, view, words, output, artifact_name, check_name })
    }
}

fn json_words(text: &str) -> Result<Vec<String>, Diagnostic> {
    if text.is_empty() {
        return Ok(Vec::new());
    }
    serde_json::from_str(text).map_err(|error| {
        Diagnostic::input(
            format!("the input args-json is not a JSON array of strings: {error}"),
            r#"write it as in  args-json: '["--repeat", "3"]'"#,
        )
    })
}

fn is_plain_path(path: &str) -> bool {
    !path.contains(PATTERN_CHARACTERS) && Path::new(path).components().all(|part| part != Component::ParentDir)
}
