//! JSON as JavaScript writes it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Replaces each escaped half of a character, which slicing a string can leave and `serde_json` refuses.
pub fn well_formed_json(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\\\\|\\u(?i:d[89ab]..)\\u(?i:d[c-f]..)|(\\u(?i:d[89a-f]..))").ok());
    let mend = |found: &Captures| found.get(1).map_or(&found[0], |_| r"\ufffd").to_owned();
    ESCAPE.as_ref().map_or(text.into(), |escape| escape.replace_all(text, mend))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_lone_halves_change() {
        let mended = super::well_formed_json(r#""\ud83d \ud83d\ude00 \uDE00 \\ud83d""#);
        assert_eq!(serde_json::from_str::<String>(&mended).unwrap(), "\u{fffd} 😀 \u{fffd} \\ud83d");
    }
}
