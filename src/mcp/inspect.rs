//! Turns a cassette or a replay's log into a page.

use std::path::Path;

use super::cassette::Redaction;
use super::cassette::log::{self, Event, Log};
use super::contract::{Catalog, Snapshot, lint};
use super::output::{Inspection, page};
use super::{read_cassette, warn_of};
use crate::support::diagnostic::Diagnostic;
use crate::support::files;
use crate::support::process::warn;

/// With `snapshot`, the page also shows how the recorded tools differ from that contract.
pub fn write_page(file: &Path, snapshot: Option<&Path>, out: &Path, redaction: Redaction) -> Result<(), Diagnostic> {
    [file].into_iter().chain(snapshot).try_for_each(|input| files::keep_apart(out, input))?;
    let is_replay = log::is_log(file);
    let (cassette, logged) = if is_replay {
        let Log { cassette, events, warnings } = Log::read(file)?;
        warn_of(file, &warnings);
        // The log stands alone, and may have come from another machine.
        (read_cassette(&cassette).inspect_err(|error| warn(&error.message)).ok(), Some(events))
    } else {
        (Some(read_cassette(file)?), None)
    };
    let mut redaction = cassette.iter().fold(redaction, |redaction, cassette| cassette.taught(redaction));
    let mut events = logged.or_else(|| Some(Event::recorded(cassette.as_ref()?, &mut redaction))).unwrap_or_default();
    Event::redact_all(&mut events, &mut redaction);
    let catalog = || cassette.as_ref().map(Catalog::of_cassette).unwrap_or_default();
    let compared = snapshot.map(|file| Snapshot::read(file)?.changes_to(&catalog())).transpose()?;
    let drift = compared.map(|(changes, warning)| {
        warning.into_iter().for_each(warn);
        changes
    });
    let mut remarks = cassette.as_ref().map(lint::of_cassette).unwrap_or_default();
    remarks.iter_mut().flat_map(|remark| &mut remark.excerpt).for_each(|text| *text = redaction.argument(text));
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let inspection = Inspection { name: &name, is_replay, cassette: cassette.as_ref(), events, drift, remarks };
    files::write(out, &page(&inspection))
}
