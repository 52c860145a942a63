//! Line coverage, as a table and as lcov.

use std::collections::BTreeMap;

use crate::report::FileCoverage;
use crate::support::text::{inline, list};

pub const LCOV_FILE: &str = "lcov.info";
pub(super) const COLUMNS: [&str; 4] = ["File", "Lines", "Covered", "Never ran"];

/// `files` has the hits of each file, by line.
pub fn lcov(files: &BTreeMap<String, BTreeMap<u32, u64>>) -> String {
    let record = |(file, hits): (&String, &BTreeMap<u32, u64>)| {
        let FileCoverage { lines, covered, .. } = FileCoverage::new(file, hits);
        let data: String = hits.iter().map(|(line, count)| format!("DA:{line},{count}\n")).collect();
        format!("TN:\nSF:{}\n{data}LF:{lines}\nLH:{covered}\nend_of_record\n", inline(file))
    };
    files.iter().map(record).collect()
}

/// One for each file. The text is not yet safe to show.
pub(super) fn rows(files: &[FileCoverage]) -> impl Iterator<Item = [String; 4]> {
    let stretch = |[first, last]: &[u32; 2]| if first == last { first.to_string() } else { format!("{first}-{last}") };
    files.iter().map(move |FileCoverage { file, lines, covered, missed }| {
        [file.clone(), format!("{covered}/{lines}"), percent(*covered, *lines), list(missed.iter().map(stretch))]
    })
}

pub(super) fn total(files: &[FileCoverage]) -> String {
    let (covered, lines) = files.iter().fold((0, 0), |(covered, lines), it| (covered + it.covered, lines + it.lines));
    format!("{} of lines ({covered} of {lines})", percent(covered, lines))
}

/// Rounded down, so that only all of them are 100%.
fn percent(covered: usize, lines: usize) -> String {
    format!("{}%", (100 * covered).checked_div(lines).unwrap_or(0))
}
