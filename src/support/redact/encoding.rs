//! The forms that a secret takes on its way into a log or a request.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

/// How a secret was written where it was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Encoding {
    Plain,
    Base64,
    Hex,
    Url,
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plain => "plain text",
            Self::Base64 => "base64",
            Self::Hex => "hex",
            Self::Url => "URL encoding",
        })
    }
}

/// The punctuation left alone by RFC 3986, by `encodeURIComponent`, by forms and by Python's `quote`.
const UNESCAPED_PUNCTUATION: [&str; 4] = ["-_.~", "-_.~!*'()", "-_.*", "-_.~/"];

/// Every distinct spelling of `secret`, the plain one first.
pub fn spellings(secret: &str) -> Vec<(Encoding, String)> {
    let mut spellings: Vec<(Encoding, String)> = Vec::new();
    let mut add = |encoding, spelling: String| {
        if spellings.iter().all(|(_, known)| *known != spelling) {
            spellings.push((encoding, spelling));
        }
    };

    add(Encoding::Plain, secret.to_owned());
    let as_json = serde_json::Value::from(secret).to_string();
    if let Some(escaped) = as_json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        add(Encoding::Plain, escaped.to_owned());
    }
    // As YAML has it between single quotes.
    add(Encoding::Plain, secret.replace('\'', "''"));
    for alignment in 0..3 {
        let core = base64_core(secret, alignment);
        add(Encoding::Base64, core.replace('+', "-").replace('/', "_"));
        add(Encoding::Base64, core);
    }
    add(Encoding::Hex, hex::encode(secret));
    add(Encoding::Hex, hex::encode_upper(secret));
    for unescaped in UNESCAPED_PUNCTUATION {
        for escape in [|byte| format!("%{byte:02X}"), |byte| format!("%{byte:02x}")] {
            let encoded = percent_encode(secret, unescaped, escape);
            add(Encoding::Url, encoded.replace("%20", "+"));
            add(Encoding::Url, encoded);
        }
    }
    spellings
}

/// The base64 digits that depend on `secret` alone when it starts `alignment` bytes into a group of three.
fn base64_core(secret: &str, alignment: usize) -> String {
    let mut shifted = vec![0; alignment];
    shifted.extend_from_slice(secret.as_bytes());
    let first = (alignment * 8).div_ceil(6);
    let end = shifted.len() * 8 / 6;
    STANDARD_NO_PAD.encode(shifted).chars().take(end).skip(first).collect()
}

fn percent_encode(secret: &str, unescaped: &str, escape: fn(u8) -> String) -> String {
    let mut encoded = String::with_capacity(secret.len());
    for byte in secret.bytes() {
        if byte.is_ascii_alphanumeric() || unescaped.as_bytes().contains(&byte) {
            encoded.push(char::from(byte));
        } else {
            encoded.push_str(&escape(byte));
        }
    }
    encoded
}
