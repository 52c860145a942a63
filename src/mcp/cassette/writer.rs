//! Adds to a cassette. Each line is redacted first and reaches the file in one write, so a kill loses at most one.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::Instant;

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::{Cassette, Direction, Era, Header, Locked, Redaction, id_key};
use crate::support::diagnostic::Diagnostic;

const LIVE_PREFIX: &str = "live-";
/// Earlier lines lose a new secret at once, until this many bytes have been read again. The rest waits for `finish`.
const MAX_REREAD: u64 = 2 << 20;

pub struct Writer {
    file: File,
    path: PathBuf,
    pub header: Header,
    /// Marks each frame as a passthrough's.
    pub is_live: bool,
    /// The file held a cassette, whose header stays as it is.
    is_continued: bool,
    torn_at: Option<u64>,
    opened: Instant,
    /// The cassette's time at that moment.
    opened_t: u64,
    /// Other readers pair by id across the whole file, so no two requests may share one.
    ids: HashSet<String>,
    last_live: u64,
    pub redaction: Option<Redaction>,
    /// The count of known secrets that no line of the file holds.
    known_throughout: usize,
    reread: u64,
}

impl Writer {
    /// Changes nothing that the file holds until `begin`. It adds to `earlier`, or else starts anew with `header`.
    pub fn new(
        Locked { file, path }: Locked,
        earlier: Option<Cassette>,
        header: Header,
        redaction: Option<Redaction>,
    ) -> Self {
        let ids: HashSet<_> = earlier.iter().flat_map(Cassette::calls).map(|(it, _)| id_key(it.frame.id())).collect();
        Self {
            last_live: ids
                .iter()
                .filter_map(|id| id.strip_prefix(LIVE_PREFIX)?.parse::<u32>().ok())
                .max()
                .unwrap_or(0)
                .into(),
            opened_t: earlier.as_ref().map_or(0, time_now),
            torn_at: earlier.as_ref().and_then(|it| it.torn_at),
            is_continued: earlier.is_some(),
            redaction: redaction.map(|it| earlier.iter().fold(it, |it, cassette| cassette.taught(it))),
            known_throughout: 0,
            reread: 0,
            header: earlier.map_or(header, |it| it.header),
            path,
            opened: Instant::now(),
            is_live: false,
            file,
            ids,
        }
    }

    /// Writes the header, or makes the end of an earlier recording fit to be added to.
    pub fn begin(&mut self) -> Result<(), Diagnostic> {
        if !self.is_continued {
            return self.file.set_len(0).map_err(|error| self.failed(error)).and_then(|()| self.write_header(&[]));
        }
        let end = self.read_from(self.torn_at.map_or(SeekFrom::End(-1), SeekFrom::Start))?;
        let Some(start) = self.torn_at.take() else { return if end == b"\n" { Ok(()) } else { self.write("") } };
        // Left as it is, the torn line would be damage in the middle of the file.
        let cut = self.file.set_len(start).and_then(|()| self.file.seek(SeekFrom::Start(start)));
        cut.map_err(|error| self.failed(error))?;
        self.noise(Direction::ToClient, String::from_utf8_lossy(&end).trim_end())
    }

    pub fn awaits_era(&self) -> bool {
        self.header.era.is_none() && !self.is_continued
    }

    /// The header is written before the era shows, so that a recorder which is killed at once leaves a cassette.
    pub fn settle(&mut self, era: Era, sessioned: bool) -> Result<(), Diagnostic> {
        (self.header.era, self.header.sessioned) = (Some(era), sessioned && era == Era::Legacy);
        let whole = self.read_from(SeekFrom::Start(0))?;
        self.write_header(whole.splitn(2, |byte| *byte == b'\n').nth(1).unwrap_or_default())
    }

    pub fn now(&self) -> u64 {
        self.opened_t.saturating_add(self.opened.elapsed().as_millis() as u64)
    }

    /// The id, as JSON, to record a request under, if it cannot keep its own.
    pub fn alias(&mut self, id: &str) -> Option<String> {
        if !self.is_continued && self.ids.insert(id_key(id)) {
            return None;
        }
        loop {
            self.last_live += 1;
            let alias = format!("{LIVE_PREFIX}{}", self.last_live);
            if self.ids.insert(alias.clone()) {
                return Some(Value::from(alias).to_string());
            }
        }
    }

    pub fn frame(&mut self, t: u64, direction: Direction, frame: &str, status: Option<u16>) -> Result<(), Diagnostic> {
        let members = format!(r#""frame":{}"#, self.redacted(frame));
        self.entry("frame", t, direction, &members, status)
    }

    /// Frames of an event stream, each with its time. `id` is that of the request which opened it, as JSON.
    pub fn stream(&mut self, t: u64, id: Option<&str>, frames: &[(u64, String)]) -> Result<(), Diagnostic> {
        let owner = id.map_or_else(|| r#""via":"get""#.to_owned(), |id| format!(r#""id":{id}"#));
        let chunk = |(t, frame): &(u64, String)| format!(r#"{{"t":{t},"frame":{}}}"#, self.redacted(frame));
        let members = format!(r#"{owner},"chunks":[{}]"#, frames.iter().map(chunk).collect::<Vec<_>>().join(","));
        self.entry("chunks", t, Direction::ToClient, &members, None)
    }

    pub fn noise(&mut self, direction: Direction, line: &str) -> Result<(), Diagnostic> {
        let line = self.redaction.as_mut().map_or(line.into(), |it| it.line(line));
        self.entry("raw", self.now(), direction, &format!(r#""data":{}"#, json!(line)), None)
    }

    /// Takes each secret that is known by now out of the lines that were written before it was.
    pub fn finish(&mut self) -> Result<(), Diagnostic> {
        let known = self.redaction.as_ref().map_or(0, Redaction::known_count);
        if std::mem::replace(&mut self.known_throughout, known) == known {
            return Ok(());
        }
        let text = self.text()?;
        self.reread += text.len() as u64;
        let Some(redaction) = &mut self.redaction else { return Ok(()) };
        let after: String = text.split_inclusive('\n').map(|line| redaction.known_line(line)).collect();
        if after == text {
            return Ok(());
        }
        let written = self.file.rewind().and_then(|()| self.file.write_all(after.as_bytes()));
        written.and_then(|()| self.file.set_len(after.len() as u64)).map_err(|error| self.failed(error))
    }

    /// All that the file holds.
    pub fn text(&mut self) -> Result<String, Diagnostic> {
        Ok(String::from_utf8_lossy(&self.read_from(SeekFrom::Start(0))?).into_owned())
    }

    fn redacted<'a>(&mut self, json: &'a str) -> Cow<'a, str> {
        self.redaction.as_mut().map_or(json.into(), |it| it.json(json))
    }

    fn entry(
        &mut self,
        kind: &str,
        t: u64,
        to: Direction,
        members: &str,
        status: Option<u16>,
    ) -> Result<(), Diagnostic> {
        let status = status.map(|status| format!(r#","http":{{"status":{status}}}"#)).unwrap_or_default();
        let origin = if self.is_live { r#","origin":"live""# } else { "" };
        self.write(&format!(r#"{{"type":"{kind}","t":{t},"dir":{},{members}{status}{origin}}}"#, json!(to)))?;
        let is_behind = self.redaction.as_ref().is_some_and(|it| it.known_count() > self.known_throughout);
        let is_due = is_behind && self.file.stream_position().is_ok_and(|end| self.reread + end <= MAX_REREAD);
        if is_due { self.finish() } else { Ok(()) }
    }

    fn write(&mut self, line: &str) -> Result<(), Diagnostic> {
        self.file.write_all([line, "\n"].concat().as_bytes()).map_err(|error| self.failed(error))
    }

    fn write_header(&mut self, rest: &[u8]) -> Result<(), Diagnostic> {
        let whole = [json!(self.header).to_string().as_bytes(), b"\n", rest].concat();
        self.file.rewind().and_then(|()| self.file.write_all(&whole)).map_err(|error| self.failed(error))
    }

    fn read_from(&mut self, start: SeekFrom) -> Result<Vec<u8>, Diagnostic> {
        let mut bytes = Vec::new();
        self.file.seek(start).and_then(|_| self.file.read_to_end(&mut bytes)).map_err(|error| self.failed(error))?;
        Ok(bytes)
    }

    fn failed(&self, error: io::Error) -> Diagnostic {
        Diagnostic::unwritable(&self.path, error)
    }
}

/// Never before the cassette's last frame, whatever the clocks say.
fn time_now(cassette: &Cassette) -> u64 {
    let started = DateTime::parse_from_rfc3339(&cassette.header.started_at).ok();
    let elapsed = started.and_then(|started| u64::try_from((Utc::now() - started.to_utc()).num_milliseconds()).ok());
    cassette.messages.iter().map(|message| message.t).chain(elapsed).max().unwrap_or(0)
}
