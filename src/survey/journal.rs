//! `journal.jsonl`: every result as it came. Lines are only added, and a cell's last one counts.
//!
//! Only the place of each line stays in memory.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::{Cell, Record};

#[derive(Default)]
pub struct Journal {
    /// `None` if there is no file yet.
    file: Option<File>,
    /// By host, then by source.
    lines: HashMap<String, HashMap<String, Line>>,
    /// Where the last whole line ends.
    end: u64,
    /// The numbers of lines that could not be read. Their cells count as untested.
    pub damaged: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Line {
    start: u64,
    length: u64,
    /// Whether a run answered, so that there is work to lose.
    is_settled: bool,
}

impl Journal {
    /// Changes nothing, and so may read a journal that is being written.
    pub fn read(path: &Path) -> io::Result<Self> {
        match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            file => Self::scan(file?),
        }
    }

    /// The caller must hold the folder's lock.
    pub fn open_to_write(path: &Path) -> io::Result<Self> {
        Self::scan(File::options().read(true).write(true).create(true).truncate(false).open(path)?)
    }

    fn scan(file: File) -> io::Result<Self> {
        let (mut journal, mut reader, mut bytes) = (Self::default(), BufReader::new(&file), Vec::new());
        for number in 1.. {
            bytes.clear();
            reader.read_until(b'\n', &mut bytes)?;
            // A line without its end is one whose writing was cut short.
            if !bytes.ends_with(b"\n") {
                break;
            }
            match serde_json::from_slice(&bytes) {
                Ok(record) => journal.note(&record, bytes.len() as u64),
                Err(_) if bytes.trim_ascii().is_empty() => {}
                Err(_) => journal.damaged.push(number),
            }
            journal.end += bytes.len() as u64;
        }
        Ok(Self { file: Some(file), ..journal })
    }

    fn note(&mut self, record: &Record, length: u64) {
        let line = Line { start: self.end, length, is_settled: record.is_answer() && record.run.is_some() };
        self.lines.entry(record.host.clone()).or_default().insert(record.source.clone(), line);
    }

    /// Takes the place of a line that was cut short.
    pub fn append(&mut self, record: &Record) -> io::Result<()> {
        let mut file = self.file.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let line = serde_json::to_string(record)? + "\n";
        file.set_len(self.end)?;
        file.seek(SeekFrom::Start(self.end))?;
        file.write_all(line.as_bytes())?;
        self.note(record, line.len() as u64);
        self.end += line.len() as u64;
        Ok(())
    }

    /// Makes what was appended outlast a loss of power.
    pub fn sync(&self) -> io::Result<()> {
        self.file.as_ref().map_or(Ok(()), File::sync_data)
    }

    pub fn get(&self, cell: Cell<'_>) -> io::Result<Option<Record>> {
        let (Some(mut file), Some(line)) = (self.file.as_ref(), self.line(cell)) else { return Ok(None) };
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(line.start))?;
        file.take(line.length).read_to_end(&mut bytes)?;
        Ok(Some(serde_json::from_slice(&bytes)?))
    }

    /// Leaves a result out until the cell has another.
    pub fn forget(&mut self, cell: Cell<'_>) {
        self.lines.get_mut(cell.host).and_then(|sources| sources.remove(cell.source));
    }

    pub fn has_work_on(&self, host: &str) -> bool {
        self.lines.get(host).is_some_and(|sources| sources.values().any(|line| line.is_settled))
    }

    fn line(&self, cell: Cell<'_>) -> Option<Line> {
        self.lines.get(cell.host)?.get(cell.source).copied()
    }
}
