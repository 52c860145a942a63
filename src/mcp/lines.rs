//! The lines of a standard stream, within a bound on memory.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use crate::mcp::cassette::MAX_FRAME_BYTES;

pub struct Lines<R> {
    reader: BufReader<R>,
    bytes: Vec<u8>,
    is_mid_line: bool,
}

/// The bytes are as they came, line end included.
pub enum Piece<'a> {
    Line(&'a [u8]),
    /// The start of a line that is over the limit.
    Overlong(&'a [u8]),
    /// More of that line.
    Rest(&'a [u8]),
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R) -> Self {
        Self { reader: BufReader::with_capacity(1 << 16, reader), bytes: Vec::new(), is_mid_line: false }
    }

    /// `None` at the end of the stream. To cancel it loses what it had read.
    pub async fn next(&mut self) -> io::Result<Option<Piece<'_>>> {
        self.bytes.clear();
        let length = (&mut self.reader).take(MAX_FRAME_BYTES as u64 + 1).read_until(b'\n', &mut self.bytes).await?;
        let goes_on = length > MAX_FRAME_BYTES && !self.bytes.ends_with(b"\n");
        Ok(match (std::mem::replace(&mut self.is_mid_line, goes_on), goes_on) {
            _ if length == 0 => None,
            (true, _) => Some(Piece::Rest(&self.bytes)),
            (false, true) => Some(Piece::Overlong(&self.bytes)),
            (false, false) => Some(Piece::Line(&self.bytes)),
        })
    }

    /// Whether `next` would return without waiting.
    pub fn has_line(&self) -> bool {
        self.reader.buffer().contains(&b'\n')
    }
}
