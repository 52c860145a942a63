//! Made-up secrets for tests. They are put together at run time, so that no scanner takes this file for a leak.

use fastrand::Rng;

use super::shapes::{self, PRIVATE_KEY, Shape};

pub struct Sample {
    pub shape: &'static Shape,
    /// The secret, with what gives it away.
    pub text: String,
    /// The part of it that is random.
    pub body: String,
}

/// Letters and digits, with one of each kind near the start.
pub fn noise(random: &mut Rng, length: usize) -> String {
    let start = [random.uppercase(), random.digit(10)];
    start.into_iter().chain(std::iter::repeat_with(|| random.alphanumeric())).take(length).collect()
}

/// One of each shape, as it is issued.
pub fn samples(random: &mut Rng) -> Vec<Sample> {
    let sample = |shape: &'static Shape| {
        let cue = shape.cues[random.usize(..shape.cues.len())];
        let (template, body) = match (shape.id, cue) {
            ("bearer", _) => ("Bearer *".to_owned(), noise(random, 30)),
            ("header", _) => ("authorization: Basic *".to_owned(), noise(random, 30)),
            ("urlcreds", _) => ("postgres://me:*@db.invalid/main".to_owned(), noise(random, 20)),
            ("login", _) => ("https://*@git.invalid/a".to_owned(), noise(random, 30)),
            ("jwt", _) => (format!("{cue}*"), [20, 60, 43].map(|length| noise(random, length)).join(".")),
            ("aws", _) => (format!("{cue}*"), (0..16).map(|_| random.uppercase()).collect()),
            ("huggingface", _) => (format!("{cue}*"), (0..34).map(|_| random.alphabetic()).collect()),
            ("slack", _) => (format!("{cue}1029384756-*"), noise(random, 24)),
            ("google", _) => (format!("{cue}*"), noise(random, 35)),
            ("openai", _) => (format!("{cue}*"), noise(random, 48)),
            ("anthropic", _) | (_, "github_pat_") => (format!("{cue}*"), noise(random, 82)),
            (PRIVATE_KEY, _) => (
                format!("-----BEGIN {cue}-----\n*\n-----END {cue}-----"),
                [64; 3].map(|it| noise(random, it)).join("\n"),
            ),
            _ => (format!("{cue}*"), noise(random, 36)),
        };
        Sample { shape, text: template.replace('*', &body), body }
    };
    shapes::all().map(sample).collect()
}

/// The first six characters in a row of `secret` that `text` holds.
pub fn piece_in<'s>(secret: &'s str, text: &str) -> Option<&'s str> {
    (0..secret.len()).filter_map(|start| secret.get(start..start + 6)).find(|piece| text.contains(piece))
}
