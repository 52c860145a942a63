//! The text of a first scenario.

use super::yaml::scalar;
use crate::scenario::{self, Dsh, Expect, FILE_NAME, SCHEMA_VERSION};
use crate::support::diagnostic::Diagnostic;

pub const SCHEMA_FILE: &str = "dsh-testkit.schema.json";
const OBSERVED: &str = "# What `dsh-test init --observe` saw the plugin register and keep.";

#[derive(Clone)]
pub struct Draft {
    pub name: String,
    pub dsh: Dsh,
    pub expect: Expect,
    pub is_observed: bool,
}

pub fn was_observed(text: &str) -> bool {
    text.contains(OBSERVED)
}

impl Draft {
    /// Refused unless it loads.
    pub fn text(&self, source: &str) -> Result<String, Diagnostic> {
        let mut lines = vec![
            format!("# yaml-language-server: $schema=./{SCHEMA_FILE}"),
            format!("schemaVersion: {SCHEMA_VERSION}"),
            format!("name: {}", scalar(&self.name)),
            format!("subject:\n  source: {}", scalar(source)),
            format!("dsh:\n  version: {}", scalar(&self.dsh.to_string())),
        ];
        lines.extend(self.is_observed.then(|| OBSERVED.to_owned()));
        lines.push("expect:\n  boot: success".to_owned());
        let Expect { rows, services, tools, skills, keeps, .. } = &self.expect;
        let lists = [("rows", rows), ("services", services), ("tools", tools), ("skills", skills), ("keeps", keeps)];
        for (key, names) in lists.into_iter().filter(|(_, names)| !names.is_empty()) {
            if key == "keeps" {
                lines.push("  # These outlive the plugin. Delete any that it should clean up instead.".to_owned());
            }
            lines.push(format!("  {key}:"));
            lines.extend(names.iter().map(|name| format!("    - {}", scalar(name))));
        }
        lines.push(format!(
            "# A tool is called only if it is listed here, with arguments that suit it:\n\
             # exercise:\n#   - tool: {}\n#     arguments: {{ text: hello }}\n#     expect: {{ contains: [hello] }}\n",
            scalar(tools.first().map_or("my_tool", String::as_str))
        ));
        let text = lines.join("\n");
        scenario::parse(text.as_bytes(), FILE_NAME)
            .map_err(|error| error.after("the scenario would not load, so nothing was written: "))?;
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_names_load_as_they_were_seen() {
        let odd = ["a\nskip: [turn]", "#x", "null", "*a", "\u{85}\u{2028}\u{feff}😀", "1e3"].map(String::from).to_vec();
        let keeps = vec!["$WORKSPACE/[[]draft[]] *.txt".to_owned(), "~/我的/**".to_owned()];
        let expect = Expect { rows: odd.clone(), tools: odd, keeps, ..Expect::default() };
        let dsh = Dsh::parse("pypi:0.2.1rc2").unwrap();
        let draft = Draft { name: "@scope/notes".into(), dsh: dsh.clone(), expect: expect.clone(), is_observed: true };
        let text = draft.text(".").ok().unwrap();
        let loaded = scenario::parse(text.as_bytes(), FILE_NAME).unwrap();
        assert_eq!((loaded.name.as_str(), loaded.dsh, loaded.expect), ("@scope/notes", dsh, expect));
        assert!(loaded.skip.is_empty() && loaded.exercise.is_empty());
    }
}
