//! Where a recording goes, and what becomes of a cassette that is there already.

use std::path::{Path, PathBuf};

use crate::mcp::DISCOVER;
use crate::mcp::cassette::{Cassette, Frame, Header, Locked, Redaction, Writer};
use crate::support::diagnostic::Diagnostic;
use crate::support::files;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// Refuse to replace a cassette
    Once,
    /// Replace it, once the new session has gone well
    All,
    /// Add to it
    Append,
}

pub struct Output {
    pub writer: Writer,
    /// A client that negotiates starts a server once to probe it, and again for the session, which needs that answer.
    pub probe: Option<[Frame; 2]>,
    pub draft: Option<Draft>,
}

/// A recording that is made beside the cassette which it is to replace.
pub struct Draft {
    pub path: PathBuf,
    pub cassette: PathBuf,
    lock: Locked,
}

impl Output {
    pub fn open(path: &Path, mode: Mode, header: Header, redaction: Option<Redaction>) -> Result<Self, Diagnostic> {
        let (mut file, mut draft) = (Locked::open(path)?, None);
        let mut earlier = file.cassette();
        let is_vacant = earlier.as_ref().is_ok_and(|it| it.as_ref().is_none_or(holds_no_session));
        match mode {
            Mode::Append => {
                let writer = Writer::new(file, earlier?, header.clone(), redaction);
                let Some(setting) = writer.header.first_difference(&header) else {
                    return Ok(Self { writer, probe: None, draft });
                };
                let cause = format!("{} was recorded with another {setting}", path.display());
                return Err(Diagnostic::input(cause, "append with the same one, or record to another file"));
            }
            _ if is_vacant => {}
            Mode::Once => {
                let fix = "pass --mode all to replace it or --mode append to add to it, or name another file";
                return Err(Diagnostic::input(format!("{} already exists", path.display()), fix));
            }
            Mode::All => {
                let beside = path.with_added_extension("partial");
                let lock = std::mem::replace(&mut file, Locked::open(&beside)?);
                (earlier, draft) = (file.cassette(), Some(Draft { path: beside, cassette: path.to_owned(), lock }));
            }
        }
        let probed =
            earlier.ok().flatten().filter(|it| holds_no_session(it) && it.header.first_difference(&header).is_none());
        let probe = probed.iter().flat_map(Cassette::calls).find_map(|(request, response)| {
            Some([request.frame.clone(), response.filter(|it| !it.frame.is_error())?.frame.clone()])
        });
        Ok(Self { writer: Writer::new(file, None, header, redaction), probe, draft })
    }
}

impl Draft {
    pub fn replace_cassette(self, text: &str) -> Result<(), Diagnostic> {
        // Windows replaces no file that is open.
        let _lock = cfg!(unix).then_some(self.lock);
        files::write(&self.cassette, text).map(|()| drop(std::fs::remove_file(&self.path)))
    }
}

fn holds_no_session(cassette: &Cassette) -> bool {
    cassette.calls().all(|(request, _)| request.frame.method() == DISCOVER)
}
