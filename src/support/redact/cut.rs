//! What a cut leaves of a secret.
//!
//! The checks, the agent and the probe shorten text, and are told no secret. They put `…` at each cut, so that the
//! start of a secret can be known by the mark that follows it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::shapes::{self, Start, WORD_START};

const MARK: char = '…';
/// A shorter start matches by chance, and hiding the end of a known word would tell how the secret begins.
const SHORTEST_START: usize = 4;

/// The start of a token, or of a URL's login, up to the mark. One group of each match is the secret.
#[expect(clippy::expect_used, reason = "the pattern is made of constants")]
static CUT_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    let token = |start| {
        let cues = shapes::all().filter(|shape| shape.start == start).flat_map(|shape| shape.cues.iter().copied());
        format!("((?:{})[A-Za-z0-9_.-]+)", cues.collect::<Vec<_>>().join("|"))
    };
    let (anywhere, word) = (token(Start::Prefix), token(Start::WordPrefix));
    let login = r#"://([^\s/?#"'\\<>:…]*:[^\s/?#"'\\<>…]+|[A-Za-z0-9_-]{4,})"#;
    Regex::new(&format!(r"(?:{anywhere}|{WORD_START}{word}|Bearer +([A-Za-z0-9._~+/=-]+)|{login}){MARK}"))
        .expect("valid pattern")
});

/// Where `text` holds the start of one of the needles, or of a secret of a known shape, and is then cut.
pub(super) fn remains(text: &str, needles: &[String]) -> Vec<Range<usize>> {
    if !text.contains(MARK) {
        return Vec::new();
    }
    let shaped = CUT_SHAPE.captures_iter(text).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.range()));
    needles.iter().flat_map(|needle| starts_of(needle, text)).chain(shaped).collect()
}

fn starts_of<'a>(needle: &'a str, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    text.match_indices(MARK).filter_map(move |(mark, _)| {
        // A cut that counts bytes can leave half a character.
        let before = text[..mark].strip_suffix(char::REPLACEMENT_CHARACTER).unwrap_or(&text[..mark]);
        let last = before.chars().next_back()?;
        let mut starts = needle.rmatch_indices(last).map(|(at, _)| &needle[..at + last.len_utf8()]);
        let start = starts.find(|start| before.ends_with(start))?;
        (start.chars().count() >= SHORTEST_START).then(|| before.len() - start.len()..before.len())
    })
}
