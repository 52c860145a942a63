//! Tells the user of each miss, and keeps the replay's log.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use super::ReplayObserver;
use crate::mcp::cassette::log::{self, Event, State};
use crate::support::diagnostic::Diagnostic;
use crate::support::files;
use crate::support::process::{note, warn};

pub struct Reporter {
    log: Option<File>,
}

impl Reporter {
    pub fn new(log: Option<&Path>, cassette: &Path) -> Result<Self, Diagnostic> {
        Ok(Self { log: log.map(|path| open_log(path, cassette)).transpose()? })
    }
}

impl ReplayObserver for Reporter {
    fn wants_hits(&self) -> bool {
        self.log.is_some()
    }

    fn see(&mut self, event: Event) {
        if let Some(Err(error)) = self.log.as_mut().map(|file| file.write_all(event.to_line().as_bytes())) {
            warn(format!("the rest of this replay is not logged: {error}"));
            self.log = None;
        }
        let label = match event.state {
            State::Borrowed => "miss, given another request's answer",
            State::Passthrough => "miss, passed to the real server",
            _ => "miss",
        };
        event.miss.iter().for_each(|miss| note(format!("{label}: {}", miss.message)));
    }

    fn warn(&mut self, text: &str) {
        warn(text);
    }

    fn see_other_revision(&mut self, cause: &str) {
        warn(cause);
    }
}

fn open_log(path: &Path, cassette: &Path) -> Result<File, Diagnostic> {
    files::keep_apart(path, cassette)?;
    if fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() > 0) && !log::is_log(path) {
        return Err(Diagnostic::input(
            format!("{} exists, and is not a replay's log", path.display()),
            "name another file",
        ));
    }
    let header = log::header(&files::absolute(cassette)?);
    let open = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = File::options().create(true).append(true).open(path)?;
        file.write_all(header.as_bytes()).map(|()| file)
    };
    open().map_err(|error| Diagnostic::unwritable(path, error))
}
