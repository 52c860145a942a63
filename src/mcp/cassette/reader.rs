//! Reads a cassette of format 1 or 2, and pairs its requests with their answers.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::header::VERSION;
use super::{Cassette, Direction, Exchange, Frame, Header, Kind, Message, Noise, Stream, id_key};
use crate::mcp::over;
use crate::support::diagnostic::Diagnostic;
use crate::support::text::{decode_and_check, excerpt};

/// Keeps a device or a huge file that is no cassette from filling the memory.
const MAX_LINE_BYTES: u64 = 1 << 30;
const MAX_HEADER_BYTES: u64 = 4 << 20;
const MAX_WARNINGS: usize = 20;
const RECORD_AGAIN: &str = "mend or delete that line, or record the session again";

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(borrow, rename = "type")]
    kind: Cow<'a, str>,
    #[serde(default)]
    t: f64,
    dir: Direction,
    #[serde(borrow)]
    frame: Option<&'a RawValue>,
    http: Option<Http>,
    origin: Option<String>,
    data: Option<String>,
    #[serde(borrow, default)]
    chunks: Vec<Chunk<'a>>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Chunk<'a> {
    t: Option<f64>,
    #[serde(borrow)]
    frame: &'a RawValue,
}

#[derive(Deserialize)]
struct Http {
    status: Option<u16>,
}

struct Reading {
    cassette: Cassette,
    /// The latest exchange with each id, since a client may use an id again once it is answered.
    by_id: HashMap<String, usize>,
}

impl Cassette {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        Self::read_from(File::open(path).map_err(|error| Diagnostic::unreadable(path, error))?, path)
    }

    /// Errors call the source `path`.
    pub fn read_from(source: impl Read, path: &Path) -> Result<Self, Diagnostic> {
        let mut source = BufReader::with_capacity(1 << 16, source);
        let (mut reading, mut bytes, mut offset) = (None::<Reading>, Vec::new(), 0);
        for number in 1_usize.. {
            offset += bytes.len() as u64;
            bytes.clear();
            let limit = if reading.is_some() { MAX_LINE_BYTES } else { MAX_HEADER_BYTES };
            let read = source.by_ref().take(limit).read_until(b'\n', &mut bytes);
            let at_line =
                |cause: &str, fix: &str| Diagnostic::input(format!("{}:{number}: {cause}", path.display()), fix);
            match read.map_err(|error| Diagnostic::unreadable(path, error))? as u64 {
                0 => break,
                length if length == limit => {
                    return Err(at_line(&over("the line", limit as usize), "check that this is a cassette"));
                }
                _ => {}
            }
            // A damaged line stays as it is, so that it is refused and never replayed with other characters.
            let (text, is_whole) = decode_and_check(&bytes);
            let line = if is_whole { text.as_bytes() } else { &bytes }.trim_ascii();
            match &mut reading {
                _ if line.is_empty() => {}
                None => reading = Some(Reading::new(header(line).map_err(|(cause, fix)| at_line(&cause, fix))?)),
                Some(reading) => match reading.take_line(line, number) {
                    Ok(()) => {}
                    Err(error) if error.is_data() => return Err(at_line(&format!("bad entry: {error}"), RECORD_AGAIN)),
                    // An editor may have ended the torn line since.
                    Err(error) if (error.is_eof() || !bytes.ends_with(b"\n")) && is_blank(&mut source) => {
                        reading.warn(format!("line {number} was cut short, and is ignored"));
                        reading.cassette.torn_at = Some(offset);
                        break;
                    }
                    Err(error) => return Err(at_line(&format!("the line is not JSON: {error}"), RECORD_AGAIN)),
                },
            }
        }
        let empty =
            || Diagnostic::input(format!("{} is empty", path.display()), "record a session with `dsh-test mcp record`");
        Ok(reading.ok_or_else(empty)?.cassette)
    }
}

pub(super) fn is_blank(rest: &mut impl BufRead) -> bool {
    rest.bytes().all(|byte| byte.is_ok_and(|byte| byte.is_ascii_whitespace()))
}

/// The error is a cause and a fix.
fn header(line: &[u8]) -> Result<Header, (String, &'static str)> {
    if line.starts_with(b"\xff\xfe") || line.starts_with(b"\xfe\xff") || line.contains(&0) {
        return Err(("the file is not UTF-8".to_owned(), "save it as UTF-8"));
    }
    const FIX: &str = "name a file that `dsh-test mcp record` wrote, with one JSON object on each line";
    let json = serde_json::from_slice::<Value>(line).ok().filter(|json| json["type"] == "header");
    let json = json.ok_or(("the first line is not a cassette's header".to_owned(), FIX))?;
    match json["cassetteVersion"].as_u64() {
        Some(version) if (1..=VERSION.into()).contains(&version) => {
            serde_path_to_error::deserialize(json).map_err(|error| (format!("bad header: {error}"), RECORD_AGAIN))
        }
        _ => Err((
            format!("cassetteVersion is {}, and this dsh-test reads 1 and 2", json["cassetteVersion"]),
            "use the recorder that wrote it, or a later dsh-test",
        )),
    }
}

/// Nearly every line has just this form, in which its frame need not be scanned twice.
fn plain_message(bytes: &[u8], line: usize) -> Option<Message> {
    let (t, rest) = str::from_utf8(bytes).ok()?.strip_prefix(r#"{"type":"frame","t":"#)?.split_once(',')?;
    let (direction, frame) = match rest.strip_prefix(r#""dir":"c2s","frame":"#) {
        Some(frame) => (Direction::ToServer, frame),
        None => (Direction::ToClient, rest.strip_prefix(r#""dir":"s2c","frame":"#)?),
    };
    let (t, frame) = (t.parse().ok()?, Frame::parse(frame.strip_suffix('}')?)?);
    Some(Message { line, t, direction, frame, status: None, is_live: false, stream: None })
}

impl Reading {
    fn new(header: Header) -> Self {
        let (warnings, messages, exchanges, noise) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        Self {
            cassette: Cassette { header, messages, exchanges, noise, warnings, torn_at: None },
            by_id: HashMap::new(),
        }
    }

    fn warn(&mut self, text: String) {
        if self.cassette.warnings.len() < MAX_WARNINGS {
            self.cassette.warnings.push(text);
        }
    }

    fn take_line(&mut self, bytes: &[u8], line: usize) -> serde_json::Result<()> {
        if let Some(message) = plain_message(bytes, line) {
            self.add(message);
            return Ok(());
        }
        let is_known = |kind: &str| ["frame", "chunks", "raw"].contains(&kind);
        let entry = match serde_json::from_slice::<Entry<'_>>(bytes) {
            Ok(entry) if is_known(&entry.kind) => entry,
            other => {
                let json: Value = serde_json::from_slice(bytes)?;
                let Some(kind) = json["type"].as_str().filter(|kind| !is_known(kind)) else { return other.map(drop) };
                self.warn(format!("line {line} has the unknown type {:?}, and is ignored", excerpt(kind, 40)));
                return Ok(());
            }
        };
        let Entry { t, dir: direction, .. } = entry;
        let (status, is_live) = (entry.http.and_then(|it| it.status), entry.origin.as_deref() == Some("live"));
        let (frames, stream) = match (&*entry.kind, entry.frame) {
            ("raw", _) => {
                self.cassette.noise.push(Noise { line, direction, text: entry.data.unwrap_or_default() });
                return Ok(());
            }
            ("frame", Some(frame)) => (&[Chunk { t: None, frame }][..], None),
            ("frame", None) => return Err(serde::de::Error::missing_field("frame")),
            _ => {
                let exchange = entry.id.and_then(|id| self.by_id.get(&id_key(id.get())));
                (&entry.chunks[..], Some(exchange.copied().map_or(Stream::Standalone, Stream::Of)))
            }
        };
        for chunk in frames {
            let t = chunk.t.unwrap_or(t) as u64;
            match Frame::parse(chunk.frame.get()) {
                Some(frame) => self.add(Message { line, t, direction, frame, status, is_live, stream }),
                None => {
                    self.warn(format!("line {line} holds a frame that is not JSON-RPC 2.0, which is ignored"));
                    self.cassette.noise.push(Noise { line, direction, text: chunk.frame.get().to_owned() });
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, message: Message) {
        let Cassette { messages, exchanges, .. } = &mut self.cassette;
        match (message.direction, message.frame.kind()) {
            (Direction::ToServer, Kind::Request) => {
                self.by_id.insert(id_key(message.frame.id()), exchanges.len());
                exchanges.push(Exchange { request: messages.len(), response: None });
            }
            (Direction::ToClient, Kind::Response) => {
                if let Some(index) = self.by_id.get(&id_key(message.frame.id())) {
                    exchanges[*index].response = Some(messages.len());
                }
            }
            _ => {}
        }
        messages.push(message);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::cassette::testing::{HEADER, call, text_of};

    fn read(bytes: impl AsRef<[u8]>) -> Result<Cassette, String> {
        Cassette::read_from(bytes.as_ref(), Path::new("c")).map_err(|error| error.message)
    }

    fn answered(cassette: &Cassette) -> usize {
        cassette.calls().filter(|(_, response)| response.is_some()).count()
    }

    #[test]
    fn a_byte_order_mark_crlf_blank_lines_and_format_1_change_nothing() {
        let text = text_of(&call(1, "echo", "{}", "hi")).replace(r#""cassetteVersion":2"#, r#""cassetteVersion":1"#);
        let cassette = read(format!("\u{feff}{}", text.replace('\n', "\r\n\r\n").trim_end())).unwrap();
        assert_eq!((answered(&cassette), cassette.warnings.len()), (1, 0));
    }

    #[test]
    fn a_file_cut_at_any_byte_keeps_every_whole_line() {
        let text =
            text_of(&[call(1, "echo", "{}", "世界"), call(2, "echo", r#"{"n":-1.5e3,"b":true}"#, "é\n")].concat());
        for end in HEADER.len()..=text.len() {
            let cassette = read(&text.as_bytes()[..end]).unwrap();
            let whole_lines = text.match_indices('\n').filter(|(place, _)| *place <= end).count();
            assert_eq!(cassette.messages.len(), whole_lines - 1, "cut at {end}");
        }
    }

    #[test]
    fn damage_elsewhere_is_refused_at_its_line() {
        let lines = call(1, "echo", "{}", "hi").join("\n");
        for (text, cause) in [
            (format!("{HEADER}\n{{\"type\":\"fra\n{lines}"), "c:2: the line is not JSON"),
            (format!("{HEADER}\n{{\"type\":\"frame\",\"dir\":\"up\"}}"), "c:2: bad entry"),
            (format!("{HEADER}\n{{\"type\":\"frame\",\"dir\":\"c2s\"}}"), "c:2: bad entry: missing field `frame`"),
            (lines.clone(), "c:1: the first line is not a cassette's header"),
            (HEADER.replace(":2,", ":3,"), "c:1: cassetteVersion is 3"),
            ("\n".to_owned(), "c is empty"),
        ] {
            assert!(read(&text).err().unwrap().starts_with(cause), "{text}");
        }
    }

    #[test]
    fn an_unknown_entry_is_passed_over_and_an_id_may_be_used_again() {
        let unknown = [r#"{"type":"state","t":"late","dir":7}"#.to_owned()];
        let cassette =
            read(text_of(&[&call(1, "a", "{}", "1")[..], &unknown, &call(1, "b", "{}", "2")].concat())).unwrap();
        assert_eq!(cassette.calls().map(|(_, response)| response.unwrap().line).collect::<Vec<_>>(), [3, 6]);
        assert_eq!(cassette.warnings, [r#"line 4 has the unknown type "state", and is ignored"#]);
    }
}
