//! The table of secrets that show by their form.

use std::ops::Range;
use std::sync::OnceLock;

use regex::Regex;

pub struct Shape {
    /// Cassettes store it in their placeholders.
    pub id: &'static str,
    /// How a message calls one.
    pub name: &'static str,
    /// One of these is in every match. Most text holds none, so most runs compile no pattern.
    pub(super) cues: &'static [&'static str],
    /// Whatever could be one, for hiding it. The first group is the secret.
    pattern: &'static str,
    pub start: Start,
    /// The exact form in which they are issued, for blaming a package that holds one.
    pub issued: Option<&'static str>,
    /// An identifier that is sometimes published on purpose.
    pub may_be_public: bool,
    at_word: OnceLock<Regex>,
    in_logs: OnceLock<Regex>,
}

/// How a secret of some shape begins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// With a cue that nothing else holds.
    Prefix,
    /// With a cue that also ends ordinary words or turns up in base64, and so counts only at the start of a word.
    WordPrefix,
    /// With anything. The text around it gives it away.
    Context,
}

/// No match is shorter.
pub const SHORTEST: usize = "a://u:p@".len();
pub const PRIVATE_KEY: &str = "privatekey";
/// A colour code, an escaped newline and a URL's escape end in a letter or a digit, which hides the start of a word.
pub(super) const WORD_START: &str = r"(?:^|[^A-Za-z0-9]|\[[0-9;]*m|\\[nrt]|%[0-9A-Fa-f]{2})";

/// The ids, order and patterns of these are mcp-cassette's. Stored cassettes would stop matching if they changed.
pub static ORIGINAL: [Shape; 9] = [
    shape("bearer", "a bearer token", Start::Context, &["Bearer"], r"Bearer[\s\x{feff}]+([A-Za-z0-9._~+/=-]{8,})"),
    shape("urlcreds", "a password", Start::Context, &["@"], r"[A-Za-z][A-Za-z0-9+.-]{0,31}://[^\s:/@]+:([^\s/@]+)@"),
    shape(
        "jwt",
        "a JSON Web Token",
        Start::WordPrefix,
        &["eyJ"],
        r"(eyJ[A-Za-z0-9_-]{4,1024}\.[A-Za-z0-9_-]{4,8192}\.[A-Za-z0-9_-]{0,1024})",
    ),
    shape(
        "github",
        "a GitHub token",
        Start::Prefix,
        &["github_pat_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_"],
        r"(github_pat_[A-Za-z0-9_]{20,}|gh[pousr]_[A-Za-z0-9]{16,})",
    )
    .issued_as("gh[pousr]_[A-Za-z0-9]{36}|github_pat_[A-Za-z0-9_]{82}"),
    shape("anthropic", MODEL_KEY, Start::WordPrefix, &["sk-ant-"], r"(sk-ant-[A-Za-z0-9_-]{8,})")
        .issued_as("sk-ant-[A-Za-z0-9_-]{60,200}"),
    shape("openai", MODEL_KEY, Start::WordPrefix, &["sk-"], r"(sk-[A-Za-z0-9_-]{16,})")
        .issued_as("sk-(?:(?:proj|svcacct|admin|or)-[A-Za-z0-9_-]{60,200}|[A-Za-z0-9]{48}|[a-f0-9]{32})"),
    shape(
        "slack",
        "a Slack token",
        Start::Prefix,
        &["xoxb-", "xoxa-", "xoxp-", "xoxr-", "xoxs-"],
        r"(xox[baprs]-[A-Za-z0-9-]{10,})",
    )
    .issued_as("xox[abprs]-[0-9]{8,14}-[A-Za-z0-9-]{20,80}"),
    shape("aws", AWS_KEY, Start::WordPrefix, &["AKIA"], r"(AKIA[A-Z0-9]{16})(?-u:\b)")
        .issued_as("AKIA[A-Z2-7]{16}")
        .or_public(),
    shape("google", "a Google API key", Start::WordPrefix, &["AIza"], r"(AIza[A-Za-z0-9_-]{35})")
        .issued_as("AIza[A-Za-z0-9_-]{35}")
        .or_public(),
];

/// A new shape goes at the end. Cassettes apply these last, so one that was recorded without them still matches.
pub static ADDED: [Shape; 9] = [
    // The body stops at the next five dashes, which keeps a log full of headers linear. Either end may be cut off.
    shape(
        PRIVATE_KEY,
        "a private key",
        Start::Context,
        &["PRIVATE KEY"],
        r"(?x)(
            -----BEGIN\ [A-Z0-9\ ]*PRIVATE\ KEY(?:\ BLOCK)?-----
            (?: (?:-{0,4}[^-])* -----END\ [A-Z0-9\ ]*----- | (?: (?:\s|\\+[nr])+ (?:[A-Za-z0-9+/=]{16,}|[A-Za-z0-9+/=]+…) )+ )
          | (?: [A-Za-z0-9+/=]{16,} (?:\s|\\+[nr])+ )+ (?: [A-Za-z0-9+/=]+ (?:\s|\\+[nr])+ )?
            -----END\ [A-Z0-9\ ]*PRIVATE\ KEY(?:\ BLOCK)?-----
        )",
    )
    .issued_as(
        r"-----BEGIN (?:RSA |EC |DSA |OPENSSH |PGP )?PRIVATE KEY(?: BLOCK)?-----(?:\s|\\{1,2}[rn]){1,40}[A-Za-z0-9+/]{60}",
    ),
    shape("npm", "an npm token", Start::Prefix, &["npm_"], r"(npm_[A-Za-z0-9]{36,})").issued_as("npm_[A-Za-z0-9]{36}"),
    shape("gitlab", "a GitLab token", Start::Prefix, &["glpat-"], r"(glpat-[A-Za-z0-9_-]{20,})")
        .issued_as("glpat-[A-Za-z0-9_-]{20,80}"),
    shape("stripe", "a Stripe key", Start::Prefix, &["sk_live_", "rk_live_"], r"([sr]k_live_[A-Za-z0-9]{24,})")
        .issued_as("[sr]k_live_[A-Za-z0-9]{24,99}"),
    shape("huggingface", "a Hugging Face token", Start::WordPrefix, &["hf_"], r"(hf_[A-Za-z0-9]{34,})")
        .issued_as("hf_[A-Za-z]{34}"),
    shape("aws", AWS_KEY, Start::WordPrefix, &["ASIA"], r"(ASIA[A-Z0-9]{16})(?-u:\b)"),
    shape(
        "header",
        "a login",
        Start::Context,
        &["uthorization", "UTHORIZATION"],
        r#"(?i-u:authorization[\\"']*[ \t]*(?:=>|[:=])[ \t]*[\\"']*(?:bearer|basic|token))[ \t]+([A-Za-z0-9_.~+/=-]+)"#,
    ),
    // Over HTTP a lone user name is usually a token. Elsewhere, as in `ssh://git@`, it is only a name.
    shape("login", "a login", Start::Context, &["@"], r#"(?i-u:https?)://([^\s/?#"'\\<>]+)@"#),
    shape("login", "a login", Start::Context, &["@"], r#"://([^\s/?#"'\\<>:]*:[^\s/?#"'\\<>]+)@"#),
];

const MODEL_KEY: &str = "a model provider's API key";
const AWS_KEY: &str = "an AWS access key id";

pub fn all() -> impl Iterator<Item = &'static Shape> {
    ORIGINAL.iter().chain(&ADDED)
}

const fn shape(
    id: &'static str,
    name: &'static str,
    start: Start,
    cues: &'static [&'static str],
    pattern: &'static str,
) -> Shape {
    Shape {
        id,
        name,
        cues,
        pattern,
        start,
        issued: None,
        may_be_public: false,
        at_word: OnceLock::new(),
        in_logs: OnceLock::new(),
    }
}

impl Shape {
    const fn issued_as(mut self, pattern: &'static str) -> Self {
        self.issued = Some(pattern);
        self
    }

    const fn or_public(mut self) -> Self {
        self.may_be_public = true;
        self
    }

    /// Where the secrets are that start a word, which is how mcp-cassette finds them.
    pub fn find_words<'t>(&'t self, text: &'t str) -> impl Iterator<Item = Range<usize>> + 't {
        self.search(&self.at_word, if self.id == PRIVATE_KEY { "" } else { r"(?-u:\b)" }, text)
    }

    /// Where the secrets are in a log, in which they run into what comes before them.
    pub(super) fn find<'t>(&'t self, text: &'t str) -> impl Iterator<Item = Range<usize>> + 't {
        self.search(&self.in_logs, if self.start == Start::WordPrefix { WORD_START } else { "" }, text)
    }

    #[expect(clippy::expect_used, reason = "the patterns are constants")]
    fn search<'t>(
        &self,
        compiled: &'t OnceLock<Regex>,
        before: &str,
        text: &'t str,
    ) -> impl Iterator<Item = Range<usize>> + use<'t> {
        let compile = || Regex::new(&format!("{before}{}", self.pattern)).expect("valid pattern");
        let pattern = self.cues.iter().any(|cue| text.contains(cue)).then(|| compiled.get_or_init(compile));
        pattern.into_iter().flat_map(|it| it.captures_iter(text)).filter_map(|found| Some(found.get(1)?.range()))
    }
}
