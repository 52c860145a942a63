//! Splits a JSON object into members as it streams past.
//!
//! Values stay raw bytes. Building trees would cost time and memory, and would fail on the lone surrogates that
//! published descriptions contain.

use std::io::{self, BufRead};

use serde::de::IgnoredAny;

/// Far above any manifest, and low enough that a hostile registry cannot exhaust memory.
const MAX_VALUE_BYTES: usize = 8 << 20;

pub struct Scanner<R>(pub R);

impl<R: BufRead> Scanner<R> {
    /// Calls `visit` with each key, both decoded and as written. It has to consume the value.
    pub fn members(&mut self, mut visit: impl FnMut(&mut Self, &str, &[u8]) -> io::Result<()>) -> io::Result<()> {
        self.expect(b'{')?;
        if self.skip(b'}')? {
            return Ok(());
        }
        loop {
            let raw_key = self.value()?;
            if raw_key.first() != Some(&b'"') {
                return Err(malformed("a key is not a string"));
            }
            self.expect(b':')?;
            visit(self, &serde_json::from_slice::<String>(&raw_key).unwrap_or_default(), &raw_key)?;
            if !self.skip(b',')? {
                return self.expect(b'}');
            }
        }
    }

    /// The next value as written, checked to be JSON.
    pub fn value(&mut self) -> io::Result<Vec<u8>> {
        let mut raw = Vec::new();
        let mut extent = Extent::default();
        self.peek()?;
        loop {
            let buffer = self.0.fill_buf()?;
            let end = buffer.iter().position(|&byte| extent.ends_before(byte));
            let taken = end.unwrap_or(buffer.len());
            raw.extend_from_slice(buffer.get(..taken).unwrap_or_default());
            self.0.consume(taken);
            if raw.len() > MAX_VALUE_BYTES {
                return Err(malformed("a value is too large"));
            }
            if end.is_some() || taken == 0 {
                serde_json::from_slice::<IgnoredAny>(&raw).map_err(|_| malformed("a value is not JSON"))?;
                return Ok(raw);
            }
        }
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> io::Result<Option<u8>> {
        loop {
            match self.0.fill_buf()?.first().copied() {
                Some(byte) if byte.is_ascii_whitespace() => self.0.consume(1),
                next => return Ok(next),
            }
        }
    }

    fn skip(&mut self, byte: u8) -> io::Result<bool> {
        let found = self.peek()? == Some(byte);
        self.0.consume(usize::from(found));
        Ok(found)
    }

    fn expect(&mut self, byte: u8) -> io::Result<()> {
        if self.skip(byte)? { Ok(()) } else { Err(malformed(&format!("expected `{}`", char::from(byte)))) }
    }
}

/// Follows strings and brackets to find where a value ends.
#[derive(Default)]
struct Extent {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Extent {
    fn ends_before(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => self.escaped = byte == b'\\',
            b',' | b':' | b'}' | b']' if self.depth == 0 => return true,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth -= 1,
            _ => {}
        }
        false
    }
}

pub fn malformed(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}
