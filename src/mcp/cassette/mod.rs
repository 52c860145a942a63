//! A recorded MCP session: the file, its frames and their redaction.

mod asides;
mod canonical;
mod difference;
mod frame;
mod header;
mod locked;
pub mod log;
mod reader;
mod scrub;
mod secrets;
#[cfg(test)]
pub(crate) mod testing;
mod tokens;
pub mod value;
mod writer;

pub use canonical::write_canonical;
pub use difference::{Difference, differences};
pub use frame::{Frame, Kind, MAX_FRAME_BYTES, VERSION_KEY, error_text, id_key, resembles_frame};
pub use header::{Era, Header, Transport};
pub use locked::Locked;
pub use scrub::{Leak, scrub};
pub use secrets::{RedactConfig, Redaction, Secret, placeholder, walk};
use serde::{Deserialize, Serialize};
pub use tokens::decode as decode_string;
pub use writer::Writer;

pub struct Cassette {
    pub header: Header,
    /// In the order of the file, which for streams is not that of the wire.
    pub messages: Vec<Message>,
    /// One for each of the client's requests.
    pub exchanges: Vec<Exchange>,
    /// Lines of standard output or input that were not JSON-RPC.
    pub noise: Vec<Noise>,
    /// What was passed over.
    pub warnings: Vec<String>,
    /// The number of bytes before a last line whose writing was cut short.
    pub torn_at: Option<u64>,
}

pub struct Message {
    /// Counted from 1.
    pub line: usize,
    /// Milliseconds since the recording began.
    pub t: u64,
    pub direction: Direction,
    pub frame: Frame,
    /// An HTTP status that was not the usual one.
    pub status: Option<u16>,
    /// Added by a passthrough.
    pub is_live: bool,
    pub stream: Option<Stream>,
}

/// Indices of messages.
#[derive(Clone, Copy)]
pub struct Exchange {
    pub request: usize,
    pub response: Option<usize>,
}

pub struct Noise {
    pub line: usize,
    pub direction: Direction,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    #[serde(rename = "c2s")]
    ToServer,
    #[serde(rename = "s2c")]
    ToClient,
}

/// The event stream that carried a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// That of the exchange with this index.
    Of(usize),
    Standalone,
}

impl Message {
    /// The server turned the request away for want of a credential.
    pub fn wants_login(&self) -> bool {
        matches!(self.status, Some(401 | 403))
    }
}

impl Cassette {
    /// A redaction that also knows each secret whose placeholder is in here, and those of the header.
    pub fn taught(&self, mut redaction: Redaction) -> Redaction {
        let server = self.header.command.iter().flatten().chain(&self.header.url).map(String::as_str);
        let frames = self.messages.iter().map(|message| message.frame.text());
        server.chain(frames).for_each(|text| redaction.learn_placeholders(text));
        self.header.command.iter().for_each(|words| drop(redaction.command(words)));
        self.header.url.iter().for_each(|url| drop(redaction.argument(url)));
        redaction
    }

    /// The indices of the messages, in the order of the wire.
    pub fn in_time(&self) -> Vec<usize> {
        let mut indices: Vec<_> = (0..self.messages.len()).collect();
        indices.sort_by_key(|index| self.messages[*index].t);
        indices
    }

    /// Each of the client's requests, with its answer if it got one.
    pub fn calls(&self) -> impl Iterator<Item = (&Message, Option<&Message>)> {
        self.exchanges.iter().map(|it| (&self.messages[it.request], it.response.map(|index| &self.messages[index])))
    }

    /// The first recorder wrote no era for standard streams, so without one the requests decide.
    pub fn era(&self) -> Era {
        let settled = || self.calls().find_map(|(request, response)| Era::shown_by(&request.frame, &response?.frame));
        self.header.era.or_else(settled).unwrap_or(Era::Legacy)
    }
}
