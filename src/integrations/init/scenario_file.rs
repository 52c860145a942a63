//! The text of a first scenario.

use std::path::{Path, PathBuf};

use super::drafts::TestDraft;
use super::yaml::scalar;
use crate::scenario::{self, Dsh, Expect, SCHEMA_VERSION};
use crate::support::diagnostic::Diagnostic;

pub const SCHEMA_FILE: &str = "dsh-testkit.schema.json";
/// Takes what is observed when the plugin's own scenario must stay as it is.
pub const OBSERVED_FILE: &str = "observed.dsh-test.yaml";
const OBSERVED: &str = "# What `dsh-test init --observe` saw the plugin register and keep.";

#[derive(Clone)]
pub struct Draft {
    pub name: String,
    pub dsh: Dsh,
    pub expect: Expect,
    pub tests: Vec<TestDraft>,
    pub is_observed: bool,
    /// The scenario that this one extends.
    pub base: Option<PathBuf>,
}

pub fn was_observed(text: &str) -> bool {
    text.contains(OBSERVED)
}

impl Draft {
    /// As it is to be saved at `path`. Refused unless it loads.
    pub fn text(&self, path: &Path, source: &str) -> Result<String, Diagnostic> {
        let text = [self.head(path, source), self.expectations(), self.tests()].concat().join("\n") + "\n";
        scenario::parse(text.as_bytes(), path)
            .map_err(|error| error.after("the scenario would not load, so nothing was written: "))?;
        Ok(text)
    }

    /// Up to its expectations.
    pub fn head(&self, path: &Path, source: &str) -> Vec<String> {
        let (editor, name) = (format!("# yaml-language-server: $schema=./{SCHEMA_FILE}"), scalar(&self.name));
        let Some(base) = &self.base else {
            let (source, version) = (scalar(source), scalar(&self.dsh.to_string()));
            return vec![
                editor,
                format!(
                    "schemaVersion: {SCHEMA_VERSION}\nname: {name}\nsubject:\n  source: {source}\ndsh:\n  version: {version}"
                ),
            ];
        };
        let seen_from_here = path.parent().and_then(|folder| base.strip_prefix(folder).ok()).unwrap_or(base);
        let mut lines = vec![editor, format!("extends: {}\nname: observed", scalar(&seen_from_here.to_string_lossy()))];
        if scenario::load(base).is_ok_and(|base| base.dsh != self.dsh) {
            lines.push(format!("dsh: {{ version: {}, from: {} }}", scalar(&self.dsh.version), self.dsh.from));
        }
        lines
    }

    fn expectations(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.is_observed.then(|| OBSERVED.to_owned()));
        lines.push("expect:\n  boot: success".to_owned());
        let Expect { rows, services, tools, commands, skills, keeps, .. } = &self.expect;
        let lists =
            [("rows", rows), ("services", services), ("tools", tools), ("commands", commands), ("skills", skills)];
        let lists = lists.map(|(key, names)| (key, names.iter().map(|it| it.name.clone()).collect()));
        for (key, names) in lists.into_iter().chain([("keeps", keeps.clone())]).filter(|(_, names)| !names.is_empty()) {
            if key == "keeps" {
                lines.push("  # These outlive the plugin. Delete any that it should clean up instead.".to_owned());
            }
            lines.push(format!("  {key}:"));
            lines.extend(names.iter().map(|name| format!("    - {}", scalar(name))));
        }
        lines
    }

    fn tests(&self) -> Vec<String> {
        const EXAMPLE: &str = "# A test calls the plugin as you choose, and says what must come of it:\n\
            # tests:\n#   - name: greets\n#     steps:\n#       - tool: my_tool\n\
            #         arguments: { text: hello }\n#         expect: { contains: [hello] }";
        const DRAFTED: &str =
            "# Drafts, with arguments made up from each tool's schema. Give them real ones, and expect more.\ntests:";
        if self.tests.is_empty() {
            return vec![EXAMPLE.to_owned()];
        }
        std::iter::once(DRAFTED.to_owned()).chain(self.tests.iter().flat_map(|test| test.lines(""))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::{Expected, FILE_NAME};

    #[test]
    fn odd_names_load_as_they_were_seen() {
        let odd = ["a\nskip: [turn]", "#x", "null", "*a", "\u{85}\u{2028}\u{feff}😀", "1e3"].map(String::from).to_vec();
        let keeps = vec!["$WORKSPACE/[[]draft[]] *.txt".to_owned(), "~/我的/**".to_owned()];
        let expect =
            Expect { rows: Expected::always(odd.clone()), tools: Expected::always(odd), keeps, ..Expect::default() };
        let dsh = Dsh::parse("pypi:0.2.1rc2").unwrap();
        let draft = Draft {
            name: "@scope/notes".into(),
            dsh: dsh.clone(),
            expect: expect.clone(),
            tests: Vec::new(),
            is_observed: true,
            base: None,
        };
        let text = draft.text(Path::new(FILE_NAME), ".").ok().unwrap();
        let loaded = scenario::parse(text.as_bytes(), FILE_NAME).unwrap();
        assert_eq!((loaded.name.as_str(), loaded.dsh, loaded.expect), ("@scope/notes", dsh, expect));
        assert!(loaded.skip.is_empty() && loaded.exercise.is_empty());
    }
}
