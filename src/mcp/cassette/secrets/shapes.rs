//! Secrets that show by their form. The order and the extents are mcp-cassette's, or its cassettes would not match.

use std::sync::OnceLock;

use regex::Regex;

pub struct Shape {
    pub rule: &'static str,
    /// One of these is in every match. Most text holds none, so most runs compile no pattern.
    cues: &'static [&'static str],
    /// Starts at a word boundary. Its first group is the secret.
    pattern: &'static str,
    compiled: OnceLock<Regex>,
}

/// No match is shorter.
pub const SHORTEST: usize = "a://u:p@".len();

const fn shape(rule: &'static str, cues: &'static [&'static str], pattern: &'static str) -> Shape {
    Shape { rule, cues, pattern, compiled: OnceLock::new() }
}

pub static SHAPES: [Shape; 9] = [
    shape("bearer", &["Bearer"], r"Bearer[\s\x{feff}]+([A-Za-z0-9._~+/=-]{8,})"),
    shape("urlcreds", &["@"], r"[A-Za-z][A-Za-z0-9+.-]{0,31}://[^\s:/@]+:([^\s/@]+)@"),
    shape("jwt", &["eyJ"], r"(eyJ[A-Za-z0-9_-]{4,1024}\.[A-Za-z0-9_-]{4,8192}\.[A-Za-z0-9_-]{0,1024})"),
    shape(
        "github",
        &["github_pat_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_"],
        r"(github_pat_[A-Za-z0-9_]{20,}|gh[pousr]_[A-Za-z0-9]{16,})",
    ),
    shape("anthropic", &["sk-ant-"], r"(sk-ant-[A-Za-z0-9_-]{8,})"),
    shape("openai", &["sk-"], r"(sk-[A-Za-z0-9_-]{16,})"),
    shape("slack", &["xox"], r"(xox[baprs]-[A-Za-z0-9-]{10,})"),
    shape("aws", &["AKIA"], r"(AKIA[A-Z0-9]{16})(?-u:\b)"),
    shape("google", &["AIza"], r"(AIza[A-Za-z0-9_-]{35})"),
];

impl Shape {
    /// The pattern, if the text could match it.
    #[expect(clippy::expect_used, reason = "the patterns are constants")]
    pub fn suspects(&self, text: &str) -> Option<&Regex> {
        let compile = || Regex::new(&format!(r"(?-u:\b){}", self.pattern)).expect("valid pattern");
        self.cues.iter().any(|cue| text.contains(cue)).then(|| self.compiled.get_or_init(compile))
    }
}
