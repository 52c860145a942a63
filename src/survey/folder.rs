//! A survey's folder. `survey.json` and the journal are its state; the other files are made from them.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::definition::difference;
use super::journal::Journal;
use super::{Cell, Definition, Record, bad_input, read_versioned, unreadable};
use crate::support::diagnostic::{Code, Diagnostic};

pub const DEFINITION_FILE: &str = "survey.json";
const JOURNAL_FILE: &str = "journal.jsonl";
/// Never removed, since a survey that had opened it would then hold a lock that nobody else sees.
const LOCK_FILE: &str = "survey.lock";
const PARTIAL_FILE: &str = "survey.partial";

/// A survey to read, finished or not.
pub struct Survey {
    pub path: PathBuf,
    pub definition: Definition,
    journal: Journal,
}

/// A survey that this process alone may write.
pub struct Folder {
    pub survey: Survey,
    _lock: File,
}

impl Survey {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let definition = read_definition(path)?;
        let file = path.join(JOURNAL_FILE);
        let journal = Journal::read(&file).map_err(|error| unreadable(&file, error))?;
        Ok(Self { path: path.to_owned(), definition, journal })
    }

    pub fn get(&self, cell: Cell<'_>) -> Result<Option<Record>, Diagnostic> {
        self.journal.get(cell).map_err(|error| unreadable(&self.path.join(JOURNAL_FILE), error))
    }

    /// Each cell in the list's order, with its result if it has one.
    pub fn rows(&self) -> impl Iterator<Item = io::Result<(Cell<'_>, Option<Record>)>> {
        self.definition.cells().map(|cell| Ok((cell, self.journal.get(cell)?)))
    }

    /// Says which lines of the journal were passed over.
    pub fn damage(&self) -> Option<String> {
        let (first, more) = self.journal.damaged.split_first()?;
        let more = if more.is_empty() { String::new() } else { format!(", as are {} more", more.len()) };
        Some(format!("line {first} of {} is damaged and is ignored{more}", self.path.join(JOURNAL_FILE).display()))
    }

    /// Refuses to mix the results that are here with ones that would mean something else.
    fn check_resumable(&self, new: &Definition) -> Result<(), Diagnostic> {
        let old = &self.definition;
        let worked_on: Vec<_> = old.hosts.iter().filter(|host| self.journal.has_work_on(host)).collect();
        let mut changes = old.settings.differences(&new.settings);
        if worked_on.iter().any(|host| !new.hosts.contains(host)) {
            changes.push(difference("--dsh", Some(old.hosts.join(", ")), Some(new.hosts.join(", "))));
        }
        if old.shard != new.shard {
            changes.push(difference("--shard", old.shard.map(String::from), new.shard.map(String::from)));
        }
        if changes.is_empty() || worked_on.is_empty() {
            return Ok(());
        }
        Err(bad_input(
            format!("{} holds a survey with other settings: {}", self.path.display(), changes.join("; ")),
            "repeat its settings to resume it, or name another folder with --output",
        ))
    }
}

impl Folder {
    /// Starts a survey in an empty or absent folder, or resumes the one that is there.
    pub fn claim(path: &Path, definition: Definition) -> Result<Self, Diagnostic> {
        check_is_ours(path)?;
        let lock = lock(path)?;
        let earlier = path.join(DEFINITION_FILE).exists().then(|| read_definition(path)).transpose()?;
        let file = path.join(JOURNAL_FILE);
        let journal = Journal::open_to_write(&file).map_err(|error| Diagnostic::no_storage(&file, &error))?;
        let found = Survey { path: path.to_owned(), definition: earlier.unwrap_or(definition.clone()), journal };
        found.check_resumable(&definition)?;
        let folder = Self { survey: Survey { definition, ..found }, _lock: lock };
        folder.write(DEFINITION_FILE, |out| {
            serde_json::to_writer_pretty(&mut *out, &folder.survey.definition)?;
            writeln!(out)
        })?;
        Ok(folder)
    }

    /// Once this returns, no crash loses them.
    pub fn record(&mut self, records: impl IntoIterator<Item = Result<Record, Diagnostic>>) -> Result<(), Diagnostic> {
        let Survey { path, journal, .. } = &mut self.survey;
        let failed = |error| Diagnostic::no_storage(&path.join(JOURNAL_FILE), &error);
        records.into_iter().try_for_each(|record| journal.append(&record?).map_err(failed))?;
        journal.sync().map_err(failed)
    }

    pub fn forget(&mut self, cell: Cell<'_>) {
        self.survey.journal.forget(cell);
    }

    /// Writes whole or not at all, without holding the text in memory.
    pub fn write(&self, name: &str, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Diagnostic> {
        let (path, partial) = (self.survey.path.join(name), self.survey.path.join(PARTIAL_FILE));
        let write = || {
            let mut out = BufWriter::new(File::create(&partial)?);
            fill(&mut out)?;
            out.into_inner()?.sync_data()?;
            fs::rename(&partial, &path)
        };
        write().map_err(|error| {
            let _ = fs::remove_file(&partial);
            Diagnostic::no_storage(&path, &error)
        })
    }
}

fn read_definition(folder: &Path) -> Result<Definition, Diagnostic> {
    read_versioned(&folder.join(DEFINITION_FILE), "the definition of a survey")
}

/// A survey that was killed as it started leaves only its lock, an empty journal and half a definition.
fn check_is_ours(path: &Path) -> Result<(), Diagnostic> {
    let is_leftover = |entry: fs::DirEntry| {
        let name = entry.file_name();
        name == LOCK_FILE
            || name == PARTIAL_FILE
            || (name == JOURNAL_FILE && entry.metadata().is_ok_and(|it| it.len() == 0))
    };
    let cause = match fs::read_dir(path).map(|entries| entries.flatten().all(is_leftover)) {
        Ok(false) if !path.join(DEFINITION_FILE).exists() => "is not empty, and holds no survey".to_owned(),
        Err(error) if error.kind() != io::ErrorKind::NotFound => format!("cannot be used: {error}"),
        _ => return Ok(()),
    };
    Err(bad_input(
        format!("the output directory {} {cause}", path.display()),
        "give --output a directory that is empty or absent, or that of the survey to resume",
    ))
}

/// The system frees the lock when this process ends, however it ends.
fn lock(folder: &Path) -> Result<File, Diagnostic> {
    let path = folder.join(LOCK_FILE);
    let file = fs::create_dir_all(folder).and_then(|()| File::create(&path));
    let file = file.map_err(|error| Diagnostic::no_storage(&path, &error))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(error)) => Err(Diagnostic::no_storage(&path, &error)),
        Err(TryLockError::WouldBlock) => Err(Code::RunStorage
            .because(format!("another survey is using {}", folder.display()))
            .with_fix("let it end, or name another folder with --output")),
    }
}
