//! Reads `dsh --dump-config`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_yaml::Value;

use super::Row;
use crate::sandbox::Ran;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Dump {
    /// Rows inside groups too.
    pub rows: Vec<DumpRow>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DumpRow {
    pub id: Option<String>,
    pub name: String,
    /// False if it, or its group, is disabled outright or by an expression.
    pub surely_enabled: bool,
    /// The keys of its `config`, each with whether its value is an expression.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, bool>,
    /// Of all that the dump says of it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub digest: String,
}

impl DumpRow {
    /// A row with no id gets a random one at each boot.
    pub fn is(&self, live: &Row) -> bool {
        self.id.as_ref().map_or(self.name == live.name, |id| *id == live.id)
    }

    pub fn label(&self) -> &String {
        self.id.as_ref().unwrap_or(&self.name)
    }
}

impl Dump {
    pub fn parse(ran: &Ran) -> Result<Self, String> {
        let warnings = ran.stderr.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect();
        Ok(Self { rows: parse_rows(&ran.stdout)?, warnings })
    }

    /// The rows that a package's own patch inserts, and those that load one of its modules. `text` is the dump.
    pub fn rows_of(&self, package: &str, text: &str) -> Vec<DumpRow> {
        // Rows stand under a comment such as `# == notes, patched by other`.
        let sections = text.split("\n# == ").filter_map(|section| section.split_once('\n'));
        let own = sections.filter(|(title, _)| title.split(", ").next() == Some(package));
        let inserted: Vec<_> = own.flat_map(|(_, rows)| parse_rows(rows).unwrap_or_default()).collect();
        let is_own = |row: &&DumpRow| is_module_of(&row.name, package) || inserted.contains(row);
        self.rows.iter().filter(is_own).cloned().collect()
    }

    pub fn has(&self, id: &str) -> bool {
        self.rows.iter().any(|row| row.id.as_deref() == Some(id))
    }

    pub fn has_web_server(&self) -> bool {
        self.rows.iter().any(|row| row.name == "@deepseek-ai/dsh-host-webserver")
    }

    /// Each row of `control` that has an id and differs here, with what it has become.
    pub fn changes_to<'a>(&'a self, control: &'a Self) -> impl Iterator<Item = (&'a DumpRow, &'a DumpRow)> {
        let now = |bare: &DumpRow| self.rows.iter().find(|row| row.id.is_some() && row.id == bare.id);
        control.rows.iter().filter_map(move |bare| Some((bare, now(bare).filter(|row| row.digest != bare.digest)?)))
    }

    /// The rows that `control` lacks.
    pub fn added_to(&self, control: &Self) -> Vec<DumpRow> {
        let is_known =
            |row: &DumpRow| control.rows.iter().any(|known| (&known.id, &known.name) == (&row.id, &row.name));
        self.rows.iter().filter(|row| !is_known(row)).cloned().collect()
    }
}

/// Whether a row that loads `module` runs this package's code.
pub fn is_module_of(module: &str, package: &str) -> bool {
    module.strip_prefix(package).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn parse_rows(text: &str) -> Result<Vec<DumpRow>, String> {
    // The parser drops a tag that starts with two marks.
    let document: Value = serde_yaml::from_str(&text.replace(" !!js ", " !js ")).map_err(|error| error.to_string())?;
    let mut rows = Vec::new();
    collect(document.as_sequence().ok_or("it is not a list of rows")?, true, &mut rows);
    Ok(rows)
}

fn collect(entries: &[Value], enabled: bool, rows: &mut Vec<DumpRow>) {
    for entry in entries {
        let text = |key: &str| entry.get(key).and_then(Value::as_str).map(str::to_owned);
        let surely_enabled = enabled && matches!(entry.get("disabled"), None | Some(Value::Null | Value::Bool(false)));
        let config = entry.get("config").and_then(Value::as_mapping).into_iter().flatten();
        let settings =
            config.filter_map(|(key, value)| Some((key.as_str()?.to_owned(), is_expression(value)))).collect();
        let digest = crate::support::cache::key(&[&serde_yaml::to_string(entry).unwrap_or_default()]);
        rows.push(DumpRow { id: text("id"), name: text("name").unwrap_or_default(), surely_enabled, settings, digest });
        if let (Some(Value::Bool(true)), Some(Value::Sequence(members))) = (entry.get("group"), entry.get("config")) {
            collect(members, surely_enabled, rows);
        }
    }
}

fn is_expression(value: &Value) -> bool {
    matches!(value, Value::Tagged(_))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_groups_and_expressions() {
        let yaml = "# == base\n- id: a\n  name: x\n  disabled: !!js process.platform === 'win32'\n\
                    - id: g\n  name: cordis:group\n  group: true\n  config:\n    - name: y\n";
        let dump = Dump::parse(&Ran { stdout: yaml.to_owned(), ..Ran::default() }).unwrap();
        let rows: Vec<_> = dump.rows.iter().map(|row| (row.label().as_str(), row.surely_enabled)).collect();
        assert_eq!(rows, [("a", false), ("g", true), ("y", true)]);
    }

    #[test]
    fn a_package_owns_what_it_inserts_and_what_loads_it() {
        let text = "# == base\n- { id: a, name: notes-extra }\n# == notes, patched by other\n- { id: b, name: helper }\n\
                    # == /home/cordis.patch.yml\n- { id: c, name: notes/more }\n";
        let dump = Dump::parse(&Ran { stdout: text.to_owned(), ..Ran::default() }).unwrap();
        assert_eq!(dump.rows_of("notes", text).iter().map(DumpRow::label).collect::<Vec<_>>(), ["b", "c"]);
    }
}
