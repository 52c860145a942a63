//! `dsh-test mcp inspect`.

use std::path::PathBuf;

use super::{read_cassette, warn_of};
use crate::cassette::log::{self, Event, Log};
use crate::cli::commands::printing::{say, warn};
use crate::contract::{Catalog, Snapshot, diff, lint};
use crate::files;
use crate::finding::Trouble;
use crate::render::mcp::{Inspection, page};

#[derive(clap::Args)]
pub struct Options {
    /// A cassette, or the file of `mcp replay --log`
    file: PathBuf,
    /// Show how the cassette's tools differ from this contract
    #[arg(long, value_name = "FILE")]
    snapshot: Option<PathBuf>,
    /// The page [default: FILE with .html added]
    #[arg(short, long, visible_alias = "output", value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Options {
    pub fn run(self) -> Result<(), Trouble> {
        let out = self.out.unwrap_or_else(|| self.file.with_added_extension("html"));
        [&self.file].into_iter().chain(&self.snapshot).try_for_each(|input| files::keep_apart(&out, input))?;
        let is_replay = log::is_log(&self.file);
        let (cassette, events) = if is_replay {
            let Log { cassette, events, warnings } = Log::read(&self.file)?;
            warn_of(&self.file, &warnings);
            // The log stands alone, and may have come from another machine.
            (read_cassette(&cassette).inspect_err(|trouble| warn(&trouble.cause)).ok(), events)
        } else {
            let cassette = read_cassette(&self.file)?;
            let events = cassette.calls().map(|(request, response)| Event::recorded(request, response)).collect();
            (Some(cassette), events)
        };
        let catalog = cassette.as_ref().map(Catalog::of_cassette).filter(|catalog| catalog.list("tools").is_some());
        let drift = match (self.snapshot.as_deref().map(Snapshot::read).transpose()?, &catalog) {
            (Some(saved), Some(catalog)) => Some(diff(&saved.tools, &Snapshot::of(catalog).tools)),
            (Some(_), None) => {
                return Err(Trouble::new(
                    "there is no recorded tools/list to compare",
                    "leave out --snapshot, or record one",
                ));
            }
            (None, _) => None,
        };
        let remarks = cassette.as_ref().map(lint::of_cassette).unwrap_or_default();
        let name = self.file.file_name().unwrap_or_default().to_string_lossy();
        let inspection = Inspection { name: &name, is_replay, cassette: cassette.as_ref(), events, drift, remarks };
        files::write(&out, &page(&inspection)).map(|()| say(format!("wrote {}", out.display())))
    }
}
