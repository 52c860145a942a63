//! Server-sent events, of which MCP needs the data and what it takes to resume a stream.

use std::time::Duration;

use crate::mcp::cassette::MAX_FRAME_BYTES;
use crate::support::text::decode;

pub const CONTENT_TYPE: &str = "text/event-stream";
pub const LAST_EVENT_ID: &str = "last-event-id";

#[derive(Default)]
pub struct Parser {
    line: Vec<u8>,
    data: Vec<u8>,
    after_return: bool,
    is_overlong: bool,
    id: Option<String>,
    /// Of each whole event that had one, until they are taken.
    pub ids: Vec<String>,
    /// How long the server wants a client to wait before it resumes.
    pub retry: Option<Duration>,
}

/// An event that is over the limit, and was not kept.
#[derive(Debug, PartialEq)]
pub struct Overlong;

impl Parser {
    /// The data of each event that these bytes complete.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Result<String, Overlong>> {
        let mut events = Vec::new();
        for byte in bytes.iter().copied() {
            match byte {
                b'\n' if self.after_return => {}
                b'\n' | b'\r' => events.extend(self.end_line()),
                _ if self.line.len() + self.data.len() > MAX_FRAME_BYTES && !self.line.is_empty() => {
                    self.is_overlong = true;
                }
                _ => self.line.push(byte),
            }
            self.after_return = byte == b'\r';
        }
        events
    }

    fn end_line(&mut self) -> Option<Result<String, Overlong>> {
        let line = std::mem::take(&mut self.line);
        match decode(&line).split_once(':') {
            Some(("data", data)) => self.data.extend(data.bytes().chain([b'\n'])),
            Some(("id", id)) => self.id = Some(id.trim().to_owned()),
            Some(("retry", ms)) => self.retry = ms.trim().parse().ok().map(Duration::from_millis).or(self.retry),
            _ => {}
        }
        if !line.is_empty() {
            return None;
        }
        self.ids.extend(self.id.take());
        let data = decode(std::mem::take(&mut self.data).trim_ascii()).into_owned();
        if std::mem::take(&mut self.is_overlong) { Some(Err(Overlong)) } else { (!data.is_empty()).then_some(Ok(data)) }
    }
}

pub fn event(frame: &str) -> String {
    format!("event: message\ndata: {frame}\n\n")
}

pub fn is_stream(headers: &hyper::HeaderMap) -> bool {
    let content_type = headers.get(hyper::header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    content_type.is_some_and(|value| value.to_ascii_lowercase().starts_with(CONTENT_TYPE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_wherever_the_bytes_are_split() {
        let stream =
            "\u{feff}data: é\r\n\r\n: comment\n\nid: 1\ndata:\n\nevent: message\rdata:[1,\rdata:2]\r\rdata: cut"
                .as_bytes();
        for split in 0..stream.len() {
            let mut parser = Parser::default();
            let events: Vec<_> = [&stream[..split], &stream[split..]].iter().flat_map(|it| parser.feed(it)).collect();
            assert_eq!(events, [Ok("é".to_owned()), Ok("[1,\n2]".to_owned())]);
            assert_eq!(parser.ids, ["1"]);
        }
    }
}
