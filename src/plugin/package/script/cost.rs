//! Whether a source can be parsed within our memory, and on how large a stack.

use super::MAX_SOURCE_BYTES;

const MAX_NESTING: usize = 1_000;
/// The source and its syntax tree together.
const MAX_MEMORY_BYTES: usize = 36 << 20;
const TREE_BYTES_PER_TOKEN: usize = 44;
const BASE_STACK_BYTES: usize = 2 << 20;
const STACK_BYTES_PER_BRACKET: usize = 8 << 10;
const STACK_BYTES_PER_TOKEN: usize = 2 << 10;

/// The parser recurses without a limit, so it gets a stack that this source cannot exhaust.
pub fn on_safe_stack<T: Send>(source: &str, parse: impl FnOnce() -> T + Send) -> Option<T> {
    let parser = std::thread::Builder::new().stack_size(stack_for(source)?);
    std::thread::scope(|scope| parser.spawn_scoped(scope, parse).ok()?.join().ok())
}

/// `None` if the source is too large, dense or deep.
fn stack_for(source: &str) -> Option<usize> {
    let bytes = source.as_bytes();
    (bytes.len() as u64 <= MAX_SOURCE_BYTES && is_affordable(bytes)).then(|| worst_case_stack(bytes))
}

/// Supposes that every token opens a level which never closes. That needs no lexer, so no source can mislead it.
/// The stack is only reserved; pages that go unused cost nothing.
fn worst_case_stack(bytes: &[u8]) -> usize {
    let mut previous = b' ';
    bytes.iter().fold(BASE_STACK_BYTES, |stack, &byte| {
        let starts_keyword = byte.is_ascii_lowercase() && !previous.is_ascii_alphabetic();
        previous = byte;
        stack.saturating_add(match byte {
            b'(' | b'[' | b'{' | b'<' | b'`' | b'@' => STACK_BYTES_PER_BRACKET,
            b')' | b']' | b'}' | b',' | b';' | b'"' | b'\'' | b'_' | b'$' | b'\\' => 0,
            _ if starts_keyword || byte.is_ascii_punctuation() => STACK_BYTES_PER_TOKEN,
            _ => 0,
        })
    })
}

/// An estimate from a rough lexer that knows strings and comments, but not regular expressions.
fn is_affordable(source: &[u8]) -> bool {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
    let (mut tokens, mut depth, mut prefixes) = (0, 0_usize, 0);
    let mut bytes = source.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            b'/' if bytes.next_if_eq(&b'/').is_some() => while bytes.next_if(|next| *next != b'\n').is_some() {},
            b'/' if bytes.next_if_eq(&b'*').is_some() => {
                while bytes.next().is_some_and(|next| next != b'*' || bytes.next_if_eq(&b'/').is_none()) {}
            }
            // Templates are counted as code: one stray backtick would otherwise hide the rest of the file.
            b'"' | b'\'' => {
                while let Some(next) = bytes.next().filter(|next| *next != byte && *next != b'\n') {
                    if next == b'\\' {
                        bytes.next();
                    }
                }
            }
            b'\\' => drop(bytes.next()),
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ if byte.is_ascii_whitespace() => continue,
            _ if is_word(&byte) => while bytes.next_if(is_word).is_some() {},
            _ => {}
        }
        tokens += 1;
        prefixes = if b"!~+-".contains(&byte) { prefixes + 1 } else { 0 };
        if depth + prefixes > MAX_NESTING || source.len() + tokens * TREE_BYTES_PER_TOKEN > MAX_MEMORY_BYTES {
            return false;
        }
    }
    true
}
