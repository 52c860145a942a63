//! Credentials that can be told by their shape or their surroundings.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// The first group of each pattern is the credential.
const PATTERNS: [&str; 9] = [
    r"(npm_[A-Za-z0-9]{36,}|gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{22,})",
    // These prefixes also end ordinary words, so they must start one. A colour code or an escaped newline ends in a
    // letter, which hides the word boundary.
    r"(?:\b|\[[0-9;]*m|\\[nrt])(sk-(?:proj|ant|svcacct|admin|or)-[\w-]{20,}|sk-[A-Za-z0-9]{20,})",
    r"(?:\b|\[[0-9;]*m|\\[nrt])((?:AKIA|ASIA)[A-Z0-9]{16})\b",
    r#"(?i)authorization[\\"']*[ \t]*(?:=>|[:=])[ \t]*[\\"']*(?:bearer|basic|token)[ \t]+([\w.~+/=-]+)"#,
    // A value that starts with `$` or `<` is a placeholder.
    r#"(?i)(?:_authToken[\\"']*[ \t]*[:=]|\b_(?:auth|password)[ \t]*=)[ \t]*[\\"']*([^\s"'\\$<=][^\s"'\\]*)"#,
    r#"(?i)[?&](?:(?:access|auth|id|private|refresh)[_-]?token|token|api[_-]?key|password|(?:client_)?secret)=([^\s"'\\&#<>$][^\s"'\\&#<>]*)"#,
    // Over HTTP a lone user name is usually a token. Elsewhere, as in `ssh://git@`, it is only a name.
    r#"(?i)https?://([^\s/?#"'\\<>]+)@"#,
    r#"://([^\s/?#"'\\<>:]*:[^\s/?#"'\\<>]+)@"#,
    // The body stops at the next five dashes, which keeps a log full of headers linear. A key may be cut short.
    r"(-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:(?:-{0,4}[^-])*-----END [A-Z0-9 ]*-----|(?:(?:\s|\\[nr])+[A-Za-z0-9+/=]{16,})+))",
];

/// ASCII-only, because Unicode word boundaries would put the regex crate on its slow engines.
#[expect(clippy::expect_used, reason = "the patterns are constants")]
static SHAPES: LazyLock<[Regex; PATTERNS.len()]> =
    LazyLock::new(|| PATTERNS.map(|pattern| RegexBuilder::new(pattern).unicode(false).build().expect("valid pattern")));

/// Where `text` holds credentials. Each range starts and ends next to ASCII, and so on character boundaries.
pub(super) fn credentials(text: &str) -> impl Iterator<Item = Range<usize>> {
    SHAPES.iter().flat_map(|shape| shape.captures_iter(text.as_bytes())).filter_map(|found| Some(found.get(1)?.range()))
}

/// Whether a JSON key says that its whole value is a credential.
pub(super) fn names_credential(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    matches!(key.as_str(), "authorization" | "proxy-authorization") || key.ends_with("_authtoken")
}
