//! Turns a cassette or a replay's log into a page.

use std::path::Path;

use super::cassette::log::{self, Event, Log};
use super::contract::{Catalog, Snapshot, diff, lint};
use super::output::{Inspection, page};
use super::{read_cassette, warn_of};
use crate::support::diagnostic::Diagnostic;
use crate::support::files;
use crate::support::process::warn;

/// With `snapshot`, the page also shows how the recorded tools differ from that contract.
pub fn write_page(file: &Path, snapshot: Option<&Path>, out: &Path) -> Result<(), Diagnostic> {
    [file].into_iter().chain(snapshot).try_for_each(|input| files::keep_apart(out, input))?;
    let is_replay = log::is_log(file);
    let (cassette, events) = if is_replay {
        let Log { cassette, events, warnings } = Log::read(file)?;
        warn_of(file, &warnings);
        // The log stands alone, and may have come from another machine.
        (read_cassette(&cassette).inspect_err(|error| warn(&error.message)).ok(), events)
    } else {
        let cassette = read_cassette(file)?;
        let events = cassette.calls().map(|(request, response)| Event::recorded(request, response)).collect();
        (Some(cassette), events)
    };
    let catalog = cassette.as_ref().map(Catalog::of_cassette).filter(|catalog| catalog.list("tools").is_some());
    let drift = match (snapshot.map(Snapshot::read).transpose()?, &catalog) {
        (Some(saved), Some(catalog)) => Some(diff(&saved.tools, &Snapshot::of(catalog).tools)),
        (Some(_), None) => {
            return Err(Diagnostic::input(
                "there is no recorded tools/list to compare",
                "leave out --snapshot, or record one",
            ));
        }
        (None, _) => None,
    };
    let remarks = cassette.as_ref().map(lint::of_cassette).unwrap_or_default();
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let inspection = Inspection { name: &name, is_replay, cassette: cassette.as_ref(), events, drift, remarks };
    files::write(out, &page(&inspection))
}
