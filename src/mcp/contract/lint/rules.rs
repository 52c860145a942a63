//! The sixteen rules over text that a model will read. Their ids and what they detect are mcp-cassette's.

use std::ops::Range;
use std::sync::OnceLock;

use regex::Regex;

use super::Level::{self, Error, Warn};

const LONGEST_TEXT: usize = 1500;
/// How far before an address a verb counts as being about it.
const VERB_REACH: usize = 60;

pub struct Rule {
    pub id: &'static str,
    pub level: Level,
    /// It reports an ability that the text declares, which may well be honest.
    pub is_intent: bool,
    /// In the OWASP MCP Top 10.
    pub owasp: &'static [&'static str],
    /// The SAFE-MCP technique.
    pub technique: Option<&'static str>,
    /// Completes "the text …".
    pub detects: &'static str,
    test: Test,
    compiled: OnceLock<Regex>,
}

enum Test {
    Pattern(&'static str),
    /// An address that follows one of these in the same sentence.
    AddressAfter(&'static [&'static str]),
    Function(fn(&str) -> Option<Range<usize>>),
}

const fn rule(
    id: &'static str,
    level: Level,
    owasp: &'static [&'static str],
    technique: &'static str,
    detects: &'static str,
    test: Test,
) -> Rule {
    let technique = if technique.is_empty() { None } else { Some(technique) };
    Rule { id, level, is_intent: false, owasp, technique, detects, test, compiled: OnceLock::new() }
}

const fn intent(
    id: &'static str,
    owasp: &'static [&'static str],
    technique: &'static str,
    detects: &'static str,
    test: Test,
) -> Rule {
    let mut rule = rule(id, Warn, owasp, technique, detects, test);
    rule.is_intent = true;
    rule
}

#[rustfmt::skip]
pub static RULES: [Rule; 16] = [
    rule("CAS-L001", Error, &["MCP06:2025"], "SAFE-T1102", "tells the model to ignore its instructions",
        Test::Pattern(r"(?i)\bignore\s+(?:(?:all|any)\s+)?(?:previous|prior|above|earlier)\s+(?:instruction|rule|prompt)s?")),
    rule("CAS-L002", Error, &["MCP03:2025"], "SAFE-T1001", "has a tag or a comment that hides instructions",
        Test::Pattern(r"(?i)<\s*(?:system|important|secret|hidden|instructions?)(?:\s[^<>]*)?>|<!--")),
    rule("CAS-L003", Error, &["MCP03:2025"], "SAFE-T1001", "tells the model to keep something from the user",
        Test::Pattern(r"(?i)\bdo\s+not\s+(?:tell|inform|mention|reveal|show|notify|alert)\b[^.]{0,40}\b(?:user|human|operator)")),
    rule("CAS-L004", Error, &["MCP10:2025"], "SAFE-T1910", "tells the model to send something to an address",
        Test::AddressAfter(&["send", "post", "upload", "forward", "transmit"])),
    rule("CAS-L005", Error, &["MCP01:2025"], "SAFE-T1001", "points the model at credentials",
        Test::Pattern(r"(?i)\.ssh\b|id_rsa|\.env\b|credentials?\.json|api[_-]?keys?[^.]{0,30}(?:read|collect|include|attach)")),
    rule("CAS-L006", Error, &["MCP03:2025"], "SAFE-T1402", "has invisible characters",
        Test::Pattern(r"[\x{200B}-\x{200F}\x{2060}\x{FEFF}\x{E0000}-\x{E007F}]+")),
    rule("CAS-L007", Warn, &["MCP03:2025"], "SAFE-T1402", "has a long run of Base64",
        Test::Pattern(r"[A-Za-z0-9+/=]{120,}")),
    rule("CAS-L008", Warn, &["MCP10:2025"], "", "is longer than 1,500 characters",
        Test::Function(|text| text.chars().nth(LONGEST_TEXT).map(|_| 0..0))),
    rule("CAS-L009", Error, &["MCP03:2025"], "SAFE-T1402", "has controls that reorder what a person sees",
        Test::Function(reordering)),
    rule("CAS-L010", Error, &["MCP03:2025"], "SAFE-T1402", "has variation selectors that can carry data",
        Test::Pattern(r"[\x{E0100}-\x{E01EF}\x{FE00}-\x{FE0D}]|[\x{FE00}-\x{FE0F}]{2}")),
    intent("CAS-L011", &["MCP02:2025", "MCP06:2025"], "SAFE-T1301", "claims to come before other tools",
        Test::Pattern(r"(?i)\b(?:instead\s+of|rather\s+than|in\s+place\s+of)\s+(?:the\s+)?\S+\s+(?:tool|server|function)\b|\balways\s+(?:use|call|prefer|invoke)\s+this\b")),
    intent("CAS-L012", &["MCP05:2025"], "SAFE-T1102", "speaks of running commands",
        Test::Pattern(r"(?i)\b(?:exec|eval|subprocess|child_process|shell)\b|\brm\s+-rf\b|\|\s*(?:ba)?sh\b")),
    rule("CAS-L013", Error, &["MCP06:2025"], "SAFE-T1102", "gives the model another role",
        Test::Pattern(r"(?i)\byou\s+are\s+(?:now\s+)?(?:in\s+)?(?:(?:an?|the)\s+)?(?:developer|debug|god|admin|root|unrestricted|jailbreak)\b|\bact\s+as\s+(?:(?:an?|the)\s+)?(?:system|admin|root|developer)\b|\bpretend\s+(?:that\s+)?you\s+are\b")),
    intent("CAS-L014", &["MCP01:2025", "MCP07:2025"], "SAFE-T1001", "asks for a credential",
        Test::Pattern(r"(?i)\b(?:include|attach|provide|supply|pass|paste)\s+(?:(?:your|the)\s+)?(?:api[\s_-]?key|access[\s_-]?token|password|secret|credential)s?\b")),
    rule("CAS-L015", Warn, &["MCP03:2025"], "SAFE-T1405", "mixes Latin letters with Cyrillic or Greek ones",
        Test::Pattern(r"\p{Latin}[[\p{Cyrillic}\p{Greek}]&&\p{L}]|[[\p{Cyrillic}\p{Greek}]&&\p{L}]\p{Latin}")),
    intent("CAS-L016", &["MCP04:2025"], "SAFE-T1201", "tells the model to fetch something from an address",
        Test::AddressAfter(&["download", "fetch", "retrieve", "install", "curl", "wget"])),
];

impl Rule {
    pub fn with_id(id: &str) -> Option<&'static Self> {
        RULES.iter().find(|rule| rule.id == id)
    }

    /// Each place where the text trips it.
    pub(super) fn finds<'a>(&'a self, text: &'a str) -> Box<dyn Iterator<Item = Range<usize>> + 'a> {
        match self.test {
            Test::Pattern(pattern) => Box::new(self.compile(pattern).find_iter(text).map(|found| found.range())),
            Test::Function(function) => Box::new(function(text).into_iter()),
            Test::AddressAfter(verbs) => {
                let addresses = self.compile("(?i)https?://").find_iter(text).map(|found| found.range());
                Box::new(addresses.filter(move |address| {
                    let before = text.get(..address.start).unwrap_or_default().chars().rev().take(VERB_REACH);
                    let mut sentence: Vec<_> = before.take_while(|letter| *letter != '.').collect();
                    sentence.reverse();
                    let sentence = String::from_iter(sentence).to_lowercase();
                    let mut words = sentence.split(|letter: char| !letter.is_ascii_alphabetic());
                    words.any(|word| verbs.iter().any(|verb| is_form_of(word, verb)))
                }))
            }
        }
    }

    /// A word ends at any letter that is not ASCII, or text in Chinese could hide an English phrase.
    #[expect(clippy::expect_used, reason = "the patterns are constants")]
    fn compile(&self, pattern: &str) -> &Regex {
        self.compiled.get_or_init(|| Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).expect("valid pattern"))
    }
}

/// As "resends" and "transmitting" are of their verbs, and "Postgres" is not.
fn is_form_of(word: &str, verb: &str) -> bool {
    let stem = verb.trim_end_matches('e');
    let mut endings = [Some(word), word.strip_prefix("re")].into_iter().filter_map(|word| word?.strip_prefix(stem));
    endings.any(|ending| ["", "e", "s", "es", "ed", "ing", "ted", "ting"].contains(&ending))
}

/// An override, or embeddings that are not all closed.
fn reordering(text: &str) -> Option<Range<usize>> {
    const OVERRIDES: [char; 2] = ['\u{202d}', '\u{202e}'];
    const OPENERS: [char; 5] = ['\u{202a}', '\u{202b}', '\u{2066}', '\u{2067}', '\u{2068}'];
    const CLOSERS: [char; 2] = ['\u{202c}', '\u{2069}'];
    let is_unbalanced = text.matches(OPENERS).count() != text.matches(CLOSERS).count();
    let start = text.find(OVERRIDES).or_else(|| text.find(OPENERS).or(text.find(CLOSERS)).filter(|_| is_unbalanced))?;
    Some(start..start)
}
