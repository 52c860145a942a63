//! What stands in the place of a secret: `[REDACTED:<rule>:<hash>]`.
//!
//! The hash lets a replay recognise the secret in a live request, whichever rule or recorder replaced it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest, Sha256};

use crate::mcp::cassette::tokens::{decode, tokens};

pub const MARK: &str = "[REDACTED:";
pub const KEY_RULE: &str = "keyctx";
/// For a number in an answer, which a replay gives back as a number.
pub const NUMBER_RULE: &str = "number";
/// How many places are tried for the end of a secret that is followed by another.
const ENDS_TRIED: usize = 256;

#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[REDACTED:[a-z][a-z0-9_-]*:[0-9a-f]{8}\]").expect("valid pattern"));

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Placeholder {
    pub rule: String,
    pub hash: u32,
}

/// Whether a live text, which is not the secret itself, is what a replay gave for the secret with this hash.
pub type IsStandIn<'a> = &'a dyn Fn(&str, u32) -> bool;

impl Placeholder {
    pub fn new(rule: &str, secret: &str) -> Self {
        Self { rule: rule.to_owned(), hash: hash(secret) }
    }

    pub fn find_all(text: &str) -> impl Iterator<Item = (Range<usize>, Self)> {
        let found = text.contains(MARK).then(|| PLACEHOLDER.find_iter(text)).into_iter().flatten();
        found.filter_map(|found| {
            let (rule, hash) = found.as_str().strip_prefix(MARK)?.strip_suffix(']')?.split_once(':')?;
            Some((found.range(), Self { rule: rule.to_owned(), hash: u32::from_str_radix(hash, 16).ok()? }))
        })
    }

    /// `None` unless the text is one placeholder and nothing else.
    pub fn parse(text: &str) -> Option<Self> {
        Self::find_all(text).next().filter(|(place, _)| place.len() == text.len()).map(|(_, placeholder)| placeholder)
    }

    fn covers(&self, live: &str, is_stand_in: IsStandIn<'_>) -> bool {
        // In JSON that is itself inside a string, a secret is escaped once more.
        let unescaped = || live.contains('\\').then(|| hash(&decode(&format!("\"{live}\""))));
        Self::parse(live).map_or_else(|| hash(live), |other| other.hash) == self.hash
            || unescaped() == Some(self.hash)
            || is_stand_in(live, self.hash)
    }
}

impl std::fmt::Display for Placeholder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{MARK}{}:{:08x}]", self.rule, self.hash)
    }
}

pub fn hash(secret: &str) -> u32 {
    Sha256::digest(secret).iter().take(4).fold(0, |hash, byte| (hash << 8) | u32::from(*byte))
}

/// If the live JSON is the recorded JSON with secrets in the place of its placeholders, returns those secrets.
pub fn uncover(recorded: &str, live: &str, is_stand_in: IsStandIn<'_>) -> Option<Vec<(Placeholder, String)>> {
    let text = |token| if str::starts_with(token, '"') { decode(token) } else { token.into() };
    let (mut secrets, mut live_tokens) = (Vec::new(), tokens(live).filter_map(|place| live.get(place)));
    for old in tokens(recorded).filter_map(|place| recorded.get(place)) {
        match live_tokens.next()? {
            new if new == old => {}
            new if old.contains(MARK) => uncover_in_text(&text(old), &text(new), is_stand_in, &mut secrets)?,
            _ => return None,
        }
    }
    live_tokens.next().is_none().then_some(secrets)
}

fn uncover_in_text(
    recorded: &str,
    mut live: &str,
    is_stand_in: IsStandIn<'_>,
    secrets: &mut Vec<(Placeholder, String)>,
) -> Option<()> {
    let (mut placeholders, mut compared) = (Placeholder::find_all(recorded).peekable(), 0);
    while let Some((place, placeholder)) = placeholders.next() {
        live = live.strip_prefix(recorded.get(compared..place.start)?)?;
        let ends: Vec<_> = match placeholders.peek() {
            Some((next, _)) => {
                live.match_indices(recorded.get(place.end..next.start)?).map(|it| it.0).take(ENDS_TRIED).collect()
            }
            None => vec![live.strip_suffix(recorded.get(place.end..)?)?.len()],
        };
        let mut splits = ends.into_iter().filter_map(|end| live.split_at_checked(end));
        let (secret, rest) = splits.find(|(secret, _)| placeholder.covers(secret, is_stand_in))?;
        secrets.push((placeholder, secret.to_owned()));
        (live, compared) = (rest, place.end);
    }
    (Some(live) == recorded.get(compared..)).then_some(())
}
