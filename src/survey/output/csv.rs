//! `results.csv`, in which no cell can act as a formula.

use std::io::{self, Write};

use crate::support::diagnostic::Severity;
use crate::support::text::inline;
use crate::survey::{Cell, Record, Survey};

const HEADER: [&str; 12] = [
    "source",
    "host",
    "verdict",
    "package",
    "version",
    "stage",
    "cause",
    "fix",
    "errors",
    "warnings",
    "durationMs",
    "run",
];
/// Spreadsheets in East Asian locales take the full-width forms too.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub fn csv(survey: &Survey, out: &mut dyn Write) -> io::Result<()> {
    // Without a byte order mark, Excel reads the file in a legacy encoding.
    write!(out, "\u{feff}{}\r\n", HEADER.join(","))?;
    for row in survey.rows() {
        let (cell, record) = row?;
        write!(out, "{}\r\n", fields(cell, record.as_ref()).map(|text| field(&text)).join(","))?;
    }
    Ok(())
}

fn fields(cell: Cell<'_>, record: Option<&Record>) -> [String; HEADER.len()] {
    let cause = record.and_then(Record::cause);
    let verdict = record.and_then(|record| Some(serde_json::to_value(record.verdict).ok()?.as_str()?.to_owned()));
    [
        Some(cell.source.to_owned()),
        Some(cell.host.to_owned()),
        verdict.or_else(|| Some("untested".to_owned())),
        record.and_then(|record| record.package_name.clone()),
        record.and_then(|record| record.package_version.clone()),
        cause.map(|note| note.stage.as_str().to_owned()),
        cause.map(|note| note.message.clone()),
        cause.map(|note| note.fix.clone()),
        record.map(|record| record.codes(Severity::Error).join(" ")),
        record.map(|record| record.codes(Severity::Warning).join(" ")),
        record.map(|record| record.duration_ms.to_string()),
        record.and_then(|record| record.run.clone()),
    ]
    .map(Option::unwrap_or_default)
}

/// One line, with an apostrophe wherever a formula could start.
pub(super) fn field(text: &str) -> String {
    let (mut safe, mut may_start_cell) = (String::new(), true);
    for letter in inline(text).chars() {
        if may_start_cell && FORMULA_STARTS.contains(&letter) {
            safe.push('\'');
        }
        // Where the list separator is a semicolon, a spreadsheet splits at it whatever our quotes say.
        may_start_cell = letter == ';' || (may_start_cell && (letter.is_whitespace() || letter == '"'));
        safe.push(letter);
    }
    if safe.contains([',', ';', '"']) { format!("\"{}\"", safe.replace('"', "\"\"")) } else { safe }
}
