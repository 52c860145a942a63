//! The table of names that secrets are kept under: variables, keys of JSON and YAML, flags and query parameters.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// These count anywhere in a name. They are mcp-cassette's, and stored cassettes would stop matching if they changed.
const ORIGINAL: [&str; 9] =
    ["token", "secret", "password", "passwd", "apikey", "api_key", "api-key", "authorization", "credential"];
/// These count at the end of a name, however its words are joined.
const ENDINGS: [&str; 9] = [
    "credentials",
    "passphrase",
    "privatekey",
    "secretkey",
    "accesskey",
    "signingkey",
    "encryptionkey",
    "licensekey",
    "cookie",
];
/// These are parts of other words, so they count only as the last word.
const SHORT_WORDS: [&str; 2] = ["pin", "pass"];
const VAGUE_WORDS: [&str; 2] = ["key", "auth"];
/// Kinds of key that open nothing.
const HARMLESS_KEYS: [&str; 11] =
    ["public", "publishable", "anon", "site", "cache", "storage", "sort", "primary", "partition", "hot", "shortcut"];

/// What a name says of its value, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    Plain,
    /// It has to do with secrets, as `TOKEN_FILE` and `SECRET_FOR_TESTS` have.
    Related,
    /// It is a key of some kind, as `STRIPE_KEY` and `issueKey` are.
    Vague,
    Secret,
}

impl Naming {
    /// What it says of the settings below it. A user's name beside a password is hidden if it is long.
    pub fn inherited(self) -> Self {
        self.min(Self::Related)
    }
}

/// Whether a setting with such a name and this value is taken for a secret.
pub fn is_secret_setting(naming: Naming, value: &str) -> bool {
    /// Under a name such as `key`, a shorter value is more likely an id or a word.
    const SHORTEST_VAGUE: usize = 12;
    /// So many letters and digits in a row make a secret, whatever its name.
    const GENERATED_RUN: usize = 20;
    match naming {
        Naming::Secret => true,
        _ if is_variable_name(value) => false,
        Naming::Vague | Naming::Related => value.len() >= SHORTEST_VAGUE,
        Naming::Plain => has_mixed_run(value, GENERATED_RUN),
    }
}

pub fn naming(name: &str) -> Naming {
    let mut words = words(name);
    words.retain(|word| word.parse::<u32>().is_err());
    let (joined, last) = (words.concat(), words.last().map_or("", String::as_str));
    let is_harmless = |word: &String| HARMLESS_KEYS.contains(&word.strip_suffix("key").unwrap_or(word));
    let is_key = |word: &String| word.ends_with("key") || word.ends_with("keys");
    if last.ends_with("key") && words.iter().any(is_harmless) {
        Naming::Plain
    } else if ORIGINAL.iter().chain(&ENDINGS).any(|end| joined.ends_with(end)) || SHORT_WORDS.contains(&last) {
        Naming::Secret
    } else if VAGUE_WORDS.contains(&last) {
        Naming::Vague
    } else if holds_original_word(name) || words.iter().any(is_key) {
        Naming::Related
    } else {
        Naming::Plain
    }
}

/// Whether its naming is `Secret`. A replay asks this of every key, and most are ruled out by their last letters.
pub fn names_secret(name: &str) -> bool {
    let last = || name.bytes().rev().filter(u8::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase()).take(3);
    let mut endings = ORIGINAL.iter().chain(&ENDINGS).chain(&SHORT_WORDS);
    endings.any(|ending| ending.bytes().rev().take(3).eq(last())) && naming(name) == Naming::Secret
}

/// The whole of mcp-cassette's rule for names.
pub fn holds_original_word(name: &str) -> bool {
    let holds = |word: &str| name.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()));
    ORIGINAL.into_iter().any(holds) || (holds("pin") && words(name).iter().any(|word| word == "pin"))
}

/// Whether a value only repeats a word of the table, as stand-ins do.
pub fn is_secret_word(value: &str) -> bool {
    ORIGINAL.iter().chain(&ENDINGS).any(|word| word.eq_ignore_ascii_case(value))
}

/// In lower case.
pub fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && (previous.is_ascii_lowercase() || previous.is_ascii_digit()) {
            spaced.push(' ');
        }
        spaced.push(if "_.-".contains(letter) { ' ' } else { letter.to_ascii_lowercase() });
        previous = letter;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// A name that ends as those of the table do, then `=`, `:` or a space, and then its value.
/// A value that starts with `$` or `<` is a placeholder.
#[expect(clippy::expect_used, reason = "the pattern is made of constants")]
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let endings = [&ORIGINAL[..], &ENDINGS, &SHORT_WORDS, &VAGUE_WORDS].concat().join("|");
    let pattern = format!(r#"(?i-u:{endings})()[\\"']*([ \t]*(?:=>|[:=])[ \t]*| +)[\\"']*()[^\s"'\\&#<>,;`$=]"#);
    Regex::new(&pattern).expect("valid pattern")
});
/// No more of a name is looked at, which keeps the search linear.
const LONGEST_NAME: usize = 100;
const SHORTEST_ASSIGNED: usize = 8;

/// Where `text` gives a value to a secret's name, as in `API_KEY=…`, `"token": "…"`, `--password …` or `?token=…`.
pub fn assigned_values(text: &str) -> Vec<Range<usize>> {
    let (mut values, mut from) = (Vec::new(), 0);
    while let Some(found) = ASSIGNMENT.captures_at(text, from) {
        let [Some(name_end), Some(sign), Some(value)] = [1, 2, 3].map(|group| found.get(group)) else { break };
        let (head, rest) = (text.get(..name_end.start()).unwrap_or_default(), text.get(value.start()..));
        let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
        let name_length = head.bytes().rev().take(LONGEST_NAME).take_while(is_in_name).count();
        let (before, name) = head.split_at(head.len() - name_length);
        let (sign, naming) = (sign.as_str().trim(), naming(name));
        from = value.start();
        let is_npm_login = name == "_auth" && sign == "=";
        if (naming < Naming::Secret && !is_npm_login) || (sign.is_empty() && !name.starts_with("--")) {
            continue;
        }
        let ends_value = |letter: char| letter.is_whitespace() || "\"'\\&#<>,;`".contains(letter);
        let value = rest.and_then(|rest| rest.split(ends_value).next()).unwrap_or_default();
        // In a URL and in npm's settings, no value is prose or code.
        if before.ends_with(['?', '&']) || name.starts_with('_') || could_be_made_up(value) {
            values.push(from..from + value.len());
        }
        from += value.len();
    }
    values
}

/// Unlike the words after `token:` in a parser's complaint, or the expression after `apiKey =` in code.
fn could_be_made_up(value: &str) -> bool {
    value.ends_with('…')
        || (value.len() >= SHORTEST_ASSIGNED
            && value.contains(|letter: char| letter.is_ascii_digit())
            && !value.contains(['(', '[', '{']))
}

/// Whether it could be an everyday word, such as `postgres` or `version`.
pub fn is_word(value: &str) -> bool {
    value.len() < 16 && value.bytes().all(|byte| byte.is_ascii_alphabetic())
}

/// Whether it has this many letters and digits in a row, and some of each, as a generated value has.
pub fn has_mixed_run(value: &str, length: usize) -> bool {
    let mut runs = value.split(|letter: char| !letter.is_ascii_alphanumeric());
    runs.any(|run| run.len() >= length && run.contains(char::is_numeric) && run.contains(char::is_alphabetic))
}

/// Whether it is the name of a variable that holds the real value.
pub fn is_variable_name(value: &str) -> bool {
    value.contains('_') && value.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
}
