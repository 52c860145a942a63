//! Decodes a file's bytes, going by its byte order mark.

use std::borrow::Cow;

/// UTF-8, unless a byte order mark says UTF-16. The mark is dropped. Bytes that are not text become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    decode_and_check(bytes).0
}

/// The same, and whether every byte was text.
pub fn decode_and_check(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    (text, !is_damaged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_is_honoured_and_dropped() {
        for bytes in [&b"\xc3\xa9"[..], b"\xef\xbb\xbf\xc3\xa9", b"\xff\xfe\xe9\0", b"\xfe\xff\0\xe9"] {
            assert_eq!(decode_and_check(bytes), ("é".into(), true));
        }
        assert_eq!(decode_and_check(b"caf\xe9"), ("caf\u{fffd}".into(), false));
    }
}
