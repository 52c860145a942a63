//! Secrets in a server's command line or address.

use std::sync::LazyLock;

use regex::Regex;

use super::placeholder::KEY_RULE;
use super::{Redaction, could_be_secret};
use crate::support::redact::names::{holds_original_word, names_secret};
use crate::support::redact::shapes;

/// What may stand between a name and its value: `--name value`, `name=value` or `Name: value`.
#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:(--?[A-Za-z][A-Za-z0-9_.-]*)[ \t]+|([A-Za-z0-9_.-]+)(?:=|"?:[ \t]*))["']?(?:(?:Basic|Bearer|[Tt]oken) +)?"#)
        .expect("valid pattern")
});

impl Redaction {
    pub fn command(&mut self, words: &[String]) -> Vec<String> {
        let before = [""].into_iter().chain(words.iter().map(String::as_str));
        let redact = |(previous, word): (&str, &String)| {
            let word = self.original_argument(word);
            let is_flag = previous.starts_with('-') && !previous.contains(['=', ' ']);
            let is_sensitive = holds_original_word(previous) || names_secret(previous) || self.is_own_key(previous);
            let is_secret = is_flag && is_sensitive && !word.starts_with("--") && could_be_secret(&word);
            let replaced = is_secret.then(|| self.placeholder(KEY_RULE, 0, &word)).flatten();
            replaced.unwrap_or_else(|| self.added_argument(&word))
        };
        before.zip(words).map(redact).collect()
    }

    /// One word of a command, or an address. Either may assign a secret to a name.
    pub fn argument(&mut self, word: &str) -> String {
        let word = self.original_argument(word);
        let word = self.added_argument(&word);
        self.known_in(&word, true).unwrap_or(word)
    }

    fn original_argument(&mut self, word: &str) -> String {
        let word = self.own_patterns(word.into());
        let word = self.shapes(&shapes::ORIGINAL, word);
        self.assignments(&|_, name| holds_original_word(name), &word)
    }

    fn added_argument(&mut self, word: &str) -> String {
        let word = self.assignments(&|redaction, name| names_secret(name) || redaction.is_own_key(name), word);
        self.shapes(&shapes::ADDED, word.into()).into_owned()
    }

    fn assignments(&mut self, is_sensitive: &dyn Fn(&Self, &str) -> bool, word: &str) -> String {
        let values = ASSIGNMENT.captures_iter(word).filter_map(|found| {
            let name = found.get(1).or(found.get(2))?.as_str();
            let start = found.get(0).filter(|_| is_sensitive(self, name) && !self.is_allowed(name))?.end();
            let value =
                word.get(start..)?.split(|letter: char| letter.is_whitespace() || "&\"'".contains(letter)).next()?;
            (could_be_secret(value) && !value.starts_with("--")).then_some(start..start + value.len())
        });
        let values: Vec<_> = values.collect();
        self.replace(word, KEY_RULE, 0, values).unwrap_or_else(|| word.to_owned())
    }
}
