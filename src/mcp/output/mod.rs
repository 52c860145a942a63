//! What the `mcp` commands have found, for the terminal and for a job summary.

mod html;
mod sarif;

pub use self::html::{Inspection, page};
pub use self::sarif::sarif;
use std::path::Path;

use crate::mcp::cassette::{Direction, Leak};
use crate::mcp::contract::lint::{Level, Remark};
use crate::mcp::contract::{Catalog, Change, Snapshot, Tier};
use crate::mcp::verify::{Status, Verified};
use crate::report::output::markup::{code, prose, table};
use crate::support::text::{counted, excerpt, inline};

const DIFFERENCES_SHOWN: usize = 5;
/// With cells of bounded length, two such tables fit in a pull request's comment.
const ROWS_SHOWN: usize = 40;
const CELL_CHARACTERS: usize = 200;

/// The server, its protocol and how much it lists.
pub fn catalog(catalog: &Catalog) -> String {
    let name: Vec<_> = ["name", "version"].iter().filter_map(|key| catalog.server[key].as_str()).collect();
    let count = |noun: &str| Some(counted(catalog.list(&format!("{noun}s"))?.len(), noun));
    let counts: Vec<_> = ["tool", "resource", "prompt"].into_iter().filter_map(count).collect();
    format!("{} (MCP {}): {}", name.join(" "), catalog.protocol_version, counts.join(", "))
}

pub fn remarks(heading: &str, remarks: &[Remark], has_failed: bool) -> String {
    let entry = |remark: &Remark| {
        let line = remark.line.map(|line| format!(", line {line}")).unwrap_or_default();
        let said = inline(&format!("{}{line}: {}", remark.subject, remark.message));
        let quoted = remark.excerpt.as_ref().map(|text| format!("         {}\n", inline(text))).unwrap_or_default();
        let waived = remark.waived.as_ref().map(|it| format!("         waived: {}\n", inline(it))).unwrap_or_default();
        format!("  {:5}  {}  {said}\n{quoted}{waived}", remark.level.as_str(), remark.rule())
    };
    let entries: String = remarks.iter().map(entry).collect();
    format!("{}\n{entries}{}: {}", inline(heading), outcome(has_failed), remark_counts(remarks))
}

pub fn changes(changes: &[Change], has_failed: bool) -> String {
    let entry = |it: &Change| {
        format!("  {:9}  {}: {} [{}]\n", it.tier.as_str(), inline(&it.subject), inline(&it.message), it.rule)
    };
    format!("{}{}: {}", changes.iter().map(entry).collect::<String>(), outcome(has_failed), change_counts(changes))
}

pub fn verified(results: &[Verified]) -> String {
    let mut text = String::new();
    for result in results {
        let status = match result.status {
            Status::Match => "MATCH",
            Status::Changed if result.fails => "CHANGED",
            Status::Changed => "CHANGED (allowed)",
            Status::ErrorShapeChanged => "ERROR-SHAPE-CHANGED",
            Status::Missing => "MISSING",
        };
        let request = inline(&format!("{} {}", result.method, result.name.as_deref().unwrap_or_default()));
        text += &format!("  {status:7}  {request}, line {}\n", result.line);
        let hidden = result.differences.len().checked_sub(DIFFERENCES_SHOWN).filter(|hidden| *hidden > 0);
        let shown = result.differences.iter().take(DIFFERENCES_SHOWN).map(ToString::to_string);
        let details = shown.chain(hidden.map(|hidden| format!("and {hidden} more"))).chain(result.cause.clone());
        text.extend(details.map(|detail| format!("           {}\n", inline(&detail))));
    }
    let drifted = results.iter().filter(|result| result.fails).count();
    format!("{text}{}: {drifted} of {} drifted", outcome(drifted > 0), counted(results.len(), "answer"))
}

pub fn leaks(leaks: &[Leak]) -> String {
    let entry = |Leak { line, direction, method, secret }: &Leak| {
        let direction = direction.map_or("", |it| if it == Direction::ToServer { "c2s" } else { "s2c" });
        let words = [&secret.rule, direction, method, &secret.path, &secret.mask].map(inline);
        format!("  line {line}: {}\n", words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join("  "))
    };
    leaks.iter().map(entry).collect()
}

/// Markdown. A part that was not asked for is `None`.
pub fn gate_summary(
    server: &Catalog,
    changes: Option<&[Change]>,
    remarks: Option<&[Remark]>,
    has_failed: bool,
) -> String {
    let cell = |text: &str| prose(&excerpt(text, CELL_CHARACTERS));
    let name = |text: &str| code(&excerpt(text, CELL_CHARACTERS));
    let mut parts =
        vec![format!("## MCP contract: {}", outcome(has_failed)), format!("Server {}", cell(&catalog(server)))];
    if let Some(changes) = changes {
        let row = |it: &Change| [it.tier.as_str().to_owned(), name(&it.subject), cell(&it.message), code(it.rule)];
        parts.push(format!("**Against the snapshot:** {}.", change_counts(changes)));
        parts.extend(listing(["Tier", "Tool", "Change", "Rule"], changes.iter().map(row)));
    }
    if let Some(remarks) = remarks {
        let level = |it: &Remark| {
            it.waived.as_ref().map_or(it.level.as_str().to_owned(), |why| cell(&format!("waived: {why}")))
        };
        let row = |it: &Remark| [level(it), name(&it.subject), cell(&it.message), it.rule()];
        parts.push(format!("**Checks:** {}.", remark_counts(remarks)));
        parts.extend(listing(["Level", "Subject", "Finding", "Rule"], remarks.iter().map(row)));
    }
    parts.join("\n\n") + "\n"
}

fn listing(header: [&str; 4], rows: impl ExactSizeIterator<Item = [String; 4]>) -> impl Iterator<Item = String> {
    let more = (rows.len() > ROWS_SHOWN).then(|| format!("And {} more, in the job's log.", rows.len() - ROWS_SHOWN));
    (rows.len() > 0).then(|| table(header, rows.take(ROWS_SHOWN))).into_iter().chain(more)
}

fn outcome(has_failed: bool) -> &'static str {
    if has_failed { "failed" } else { "passed" }
}

fn remark_counts(remarks: &[Remark]) -> String {
    let [errors, warnings] = [Level::Error, Level::Warn]
        .map(|level| remarks.iter().filter(|it| it.level == level && it.waived.is_none()).count());
    let waived =
        Some(remarks.len() - errors - warnings).filter(|count| *count > 0).map(|count| format!(", {count} waived"));
    format!("{}, {}{}", counted(errors, "error"), counted(warnings, "warning"), waived.unwrap_or_default())
}

pub(super) fn change_counts(changes: &[Change]) -> String {
    if changes.is_empty() {
        return "no changes".to_owned();
    }
    Tier::ALL.map(|tier| format!("{} {}", tier.count(changes), tier.as_str())).join(", ")
}

/// GitHub drops a result that has no place, so each points at its tool's line in `location`, or else at the first.
pub fn sarif_at(remarks: &[Remark], location: &Path) -> String {
    let needs_text = remarks.iter().any(|remark| remark.line.is_none());
    let text = needs_text.then(|| crate::support::files::read_text(location).ok()).flatten().unwrap_or_default();
    let relative = crate::support::files::shown(location);
    let file = relative.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    let line = |remark: &Remark| remark.line.or_else(|| Snapshot::line_of(&text, &remark.subject));
    sarif(remarks, file.trim_start_matches("./"), &line)
}
