//! Turns V8's counts for the packed code into hits for each line of the source.
//!
//! A line counts if a statement starts on it, and its hits are those of the statement that ran most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Deserialize;

use super::{MAX_MAP_BYTES, SourceMaps};
use crate::plugin::package::statement_starts;
use crate::support::diagnostic::Location;

/// One run of one script.
#[derive(Deserialize)]
pub struct ScriptCounts {
    url: String,
    /// Start, end and count. Offsets are in UTF-16 units, and an inner range overrides those around it.
    ranges: Vec<(usize, usize, u64)>,
}

#[derive(Default)]
pub struct LineHits {
    /// By file, and then by line.
    pub files: BTreeMap<String, BTreeMap<u32, u64>>,
    /// Scripts that are too large or too dense to parse.
    pub unmeasured: Vec<String>,
}

/// The start of a statement, as V8 and source maps count it.
struct Start {
    offset: usize,
    line: usize,
    column: usize,
}

impl SourceMaps {
    /// A script that the plugin can load and never did has no hits.
    pub fn line_hits(&self, counts: &[ScriptCounts]) -> LineHits {
        let mut runs: BTreeMap<_, Vec<_>> = self.package.own_scripts().map(|it| (it.to_owned(), Vec::new())).collect();
        for (script, run) in counts.iter().filter_map(|run| Some((self.installed_file(&run.url)?, run))) {
            runs.entry(script).or_default().push(run);
        }
        let mut hits = LineHits::default();
        for (script, runs) in runs.into_iter().filter(|(script, _)| !script.contains("node_modules/")) {
            let text = self.package.text(&script, MAX_MAP_BYTES).unwrap_or_default();
            let Some(starts) = statement_starts(&text).map(|bytes| starts_in(&text, &bytes)) else {
                hits.unmeasured.push(script);
                continue;
            };
            let counted: Vec<_> = runs.iter().map(|run| run.counts_at(&starts)).collect();
            for (index, Start { line, column, .. }) in starts.iter().enumerate() {
                let place = self.origin(&Location::new(&script, Some(*line)).with_column(*column));
                let Some(Location { file, line: Some(line), .. }) = place else { continue };
                let total =
                    counted.iter().filter_map(|counts| counts.get(index)).fold(0, |sum, it| it.saturating_add(sum));
                let known = hits.files.entry(file).or_default().entry(line).or_default();
                *known = total.max(*known);
            }
        }
        hits
    }
}

impl ScriptCounts {
    /// `starts` are in order.
    fn counts_at(&self, starts: &[Start]) -> Vec<u64> {
        let mut ranges = self.ranges.clone();
        ranges.sort_by_key(|(start, end, _)| (*start, Reverse(*end)));
        let (mut ranges, mut open) = (ranges.into_iter().peekable(), Vec::new());
        let count_at = |Start { offset, .. }: &Start| {
            open.extend(std::iter::from_fn(|| ranges.next_if(|(start, ..)| start <= offset)));
            while open.pop_if(|(_, end, _)| *end <= *offset).is_some() {}
            open.last().map_or(0, |(.., count)| *count)
        };
        starts.iter().map(count_at).collect()
    }
}

/// `bytes` are offsets into the text, in order.
fn starts_in(text: &str, bytes: &[usize]) -> Vec<Start> {
    let (mut offset, mut line, mut line_start, mut read) = (0, 1, 0, 0);
    let start_at = |end: &usize| {
        for letter in text.get(read..*end).unwrap_or_default().chars() {
            offset += letter.len_utf16();
            if letter == '\n' {
                (line, line_start) = (line + 1, offset);
            }
        }
        read = *end;
        Start { offset, line, column: offset - line_start + 1 }
    };
    bytes.iter().map(start_at).collect()
}
