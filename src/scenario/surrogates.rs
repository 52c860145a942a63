//! The one piece of JSON that the YAML parser refuses: a character escaped as a UTF-16 pair, as Python writes emoji.

use std::borrow::Cow;

use serde::de::IgnoredAny;

const PAIR_BYTES: usize = r"\ud83d\ude00".len();

/// If `text` is JSON, respells each pair as YAML's `\U0001f600`. Spaces after the string keep later columns true.
pub(super) fn respell(text: &str) -> Cow<'_, str> {
    if !text.contains(r"\u") || serde_json::from_str::<IgnoredAny>(text).is_err() {
        return text.into();
    }
    let mut respelt = String::with_capacity(text.len());
    let mut read = 0;
    while let Some((character, rest)) = text.get(read..).and_then(|rest| Some((rest.chars().next()?, rest))) {
        if let Some(joined) = leading_pair(rest) {
            respelt.push_str(&format!(r"\U{:08x}", u32::from(joined)));
            read += PAIR_BYTES;
            continue;
        }
        // An escaped quote ends no string, and an escaped backslash starts no pair.
        let length = if character == '\\' { 2 } else { character.len_utf8() };
        respelt.push_str(rest.get(..length).unwrap_or_default());
        read += length;
        if character == '"' {
            respelt.push_str(&" ".repeat(read.saturating_sub(respelt.len())));
        }
    }
    respelt.into()
}

fn leading_pair(text: &str) -> Option<char> {
    let unit = |escape: &str| u16::from_str_radix(escape.strip_prefix(r"\u")?, 16).ok();
    let (high, low) = text.get(..PAIR_BYTES)?.split_at_checked(PAIR_BYTES / 2)?;
    char::decode_utf16([unit(high)?, unit(low)?]).next()?.ok().filter(|joined| joined.len_utf16() == 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pairs_in_json_change_and_nothing_moves() {
        assert_eq!(respell(r#"["\ud83d\ude00\"é", "\u4e16\u754c"]"#), r#"["\U0001f600\"é"  , "\u4e16\u754c"]"#);
        assert_eq!(respell(r"a: '\ud83d\ude00'"), r"a: '\ud83d\ude00'");
    }
}
