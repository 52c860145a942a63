//! Files that are generated from the code. Each test fails on drift; `UPDATE_GENERATED=1 cargo test --lib` rewrites them.

use std::path::Path;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use crate::integrations::agent_tool::Name;
use crate::report::output::wording::severity_name;
use crate::report::{Findings, Report};
use crate::support::diagnostic::Code;

const CHECKS_INTRODUCTION: &str = "\
# Finding codes

<!-- Generated from src/support/diagnostic/codes.rs. Run `UPDATE_GENERATED=1 cargo test --lib` after changing it. -->

Each finding in `findings.json` has one of these codes. [The lifecycle](lifecycle.md) says when each check runs.

*Exit* is the exit code that the finding causes as an error. A warning leaves the exit code alone, except under
`--strict`. The severity shown is the usual one: a `tarball.*` defect that may not affect users is only a warning.
A finding's own fix is often more exact than the one here.
";

fn assert_current(path: &str, expected: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::write(&file, expected).unwrap();
    }
    let actual = std::fs::read_to_string(&file).unwrap_or_default().replace("\r\n", "\n");
    assert!(actual == expected, "{path} is out of date: run UPDATE_GENERATED=1 cargo test --lib");
}

fn schema_of<T: JsonSchema>() -> String {
    let schema = SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<T>();
    format!("{:#}\n", schema.as_value())
}

#[test]
fn the_schemas_are_current() {
    assert_current("schemas/scenario-v1.json", &format!("{:#}\n", crate::scenario::schema()));
    assert_current("schemas/report-v1.json", &schema_of::<Report>());
    assert_current("schemas/findings-v1.json", &schema_of::<Findings>());
}

#[test]
fn the_bundles_tool_definitions_are_current() {
    assert_current(
        "npm/bundle/tools.json",
        &format!("{:#}\n", serde_json::json!(Name::ALL.map(Name::definition)[..3])),
    );
}

#[test]
fn the_list_of_codes_is_current() {
    let mut page =
        format!("{CHECKS_INTRODUCTION}\n| Code | Severity | Exit | Meaning | Fix |\n|---|---|---|---|---|\n");
    let mut codes = Code::ALL.to_vec();
    codes.sort_by_key(|code| code.as_str());
    for code in codes {
        let entry = code.entry();
        let severity = severity_name(entry.severity);
        let exit = code.verdict().exit_code();
        let fix = entry.fix.replace('$', "\\$");
        page += &format!("| `{}` | {severity} | {exit} | {} | {fix} |\n", code.as_str(), entry.meaning);
    }
    assert_current("docs/checks.md", &page);
}
