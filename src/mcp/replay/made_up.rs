//! Makes up values that a schema might accept. Each follows from a secret's hash, so different secrets stay different.

use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::Value;

use crate::mcp::cassette::placeholder;

const MAX_HINTS: usize = 200;
const MAX_LENGTH: usize = 4096;
const USUAL_LENGTH: usize = 16;

/// What the keywords of a schema suggest, wherever they stand in it. A validator then says which fits.
pub struct Hints(Vec<Hint>);

#[derive(Clone, PartialEq)]
enum Hint {
    Length(usize),
    Number,
    Near(i64),
    Format(String),
    /// With how often a part that may repeat does so.
    Pattern(Hir, usize),
    Choices(Vec<Value>),
}

pub fn number(hash: u32) -> u32 {
    10_000_000 + hash % 90_000_000
}

impl Hints {
    pub fn of(schema: &Value) -> Self {
        let mut hints = Self(vec![Hint::Length(USUAL_LENGTH), Hint::Number]);
        hints.collect(schema);
        hints
    }

    pub fn kinds(&self) -> usize {
        self.0.len()
    }

    pub fn value(&self, kind: usize, hash: u32) -> Value {
        match &self.0[kind] {
            Hint::Length(length) => {
                format!("{hash:08x}{:x<length$}", "redacted").chars().take(*length).collect::<String>().into()
            }
            Hint::Number => number(hash).into(),
            Hint::Near(number) => (*number).into(),
            Hint::Format(format) => formatted(format, hash).into(),
            Hint::Pattern(pattern, times) => {
                let mut text = String::new();
                spell(pattern, *times, &mut fastrand::Rng::with_seed(hash.into()), &mut text);
                text.into()
            }
            // An earlier recorder took such a choice for a secret.
            Hint::Choices(choices) => {
                let is_it = |choice: &&Value| choice.as_str().is_some_and(|text| placeholder::hash(text) == hash);
                choices.iter().find(is_it).cloned().unwrap_or_else(|| number(hash).to_string().into())
            }
        }
    }

    fn collect(&mut self, schema: &Value) {
        let length = |keyword: &str| schema[keyword].as_u64().map(|it| (it as usize).min(MAX_LENGTH));
        let lengths: Vec<_> = ["minLength", "maxLength"].into_iter().filter_map(length).collect();
        let bounds =
            [("minimum", 0), ("maximum", 0), ("exclusiveMinimum", 1), ("exclusiveMaximum", -1), ("multipleOf", 0)];
        let near =
            |(keyword, step): (&str, i64)| Some(Hint::Near((schema[keyword].as_f64()? as i64).saturating_add(step)));
        let pattern = schema["pattern"].as_str().and_then(|pattern| regex_syntax::parse(pattern).ok());
        let times = [USUAL_LENGTH, 1].into_iter().chain(lengths.iter().copied());
        let own = (schema["enum"]
            .as_array()
            .cloned()
            .or(schema.get("const").map(|it| vec![it.clone()]))
            .map(Hint::Choices)
            .into_iter())
        .chain(schema["format"].as_str().map(|format| Hint::Format(format.to_owned())))
        .chain(times.filter_map(|times| Some(Hint::Pattern(pattern.clone()?, times))))
        .chain(lengths.iter().copied().map(Hint::Length))
        .chain(bounds.into_iter().filter_map(near));
        for hint in own {
            self.0.extend((self.0.len() < MAX_HINTS && !self.0.contains(&hint)).then_some(hint));
        }
        let members = schema.as_object().into_iter().flat_map(|members| members.values());
        members.chain(schema.as_array().into_iter().flatten()).for_each(|inner| self.collect(inner));
    }
}

fn formatted(format: &str, hash: u32) -> String {
    let moment = chrono::DateTime::from_timestamp(hash.into(), 0).unwrap_or_default();
    match format {
        "uuid" => format!("{hash:08x}-0000-4000-8000-000000000000"),
        "email" | "idn-email" => format!("{hash:08x}@redacted.invalid"),
        "date-time" => moment.format("%FT%TZ").to_string(),
        "date" => moment.format("%F").to_string(),
        "time" => moment.format("%TZ").to_string(),
        "duration" => format!("PT{hash}S"),
        "ipv4" => format!("192.0.2.{}", hash % 256),
        "ipv6" => format!("2001:db8::{:x}:{:x}", hash >> 16, hash & 0xffff),
        _ => format!("https://redacted.invalid/{hash:08x}"),
    }
}

/// Adds a text that the pattern matches.
fn spell(pattern: &Hir, times: usize, random: &mut fastrand::Rng, text: &mut String) {
    match pattern.kind() {
        HirKind::Literal(literal) => *text += &String::from_utf8_lossy(&literal.0),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |letter: &char| class.iter().any(|range| (range.start()..=range.end()).contains(letter));
            let plain: Vec<_> = ('0'..='z').filter(char::is_ascii_alphanumeric).filter(has).collect();
            text.extend(random.choice(plain).or(class.iter().next().map(|range| range.start())));
        }
        HirKind::Repetition(repetition) => {
            let times = times.min(repetition.max.map_or(times, |max| max as usize)).max(repetition.min as usize);
            for _ in 0..times.min(MAX_LENGTH) {
                let before = text.len();
                spell(&repetition.sub, times.min(USUAL_LENGTH), random, text);
                if text.len() == before || text.len() > MAX_LENGTH {
                    break;
                }
            }
        }
        HirKind::Capture(capture) => spell(&capture.sub, times, random, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| spell(part, times, random, text)),
        HirKind::Alternation(choices) => choices.iter().take(1).for_each(|first| spell(first, times, random, text)),
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
    }
}
