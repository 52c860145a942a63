//! Text: decoding it, wording it, and making a stranger's text safe to show.

mod comparison;
mod controls;
mod decode;
mod json;
mod phrases;
mod printable;
mod shell;
mod size;
mod spec;

pub use comparison::{Difference, Keys, child, difference, is_structured, parse_json};
pub use controls::{escape_controls, excerpt, sanitise};
pub use decode::{decode, decode_and_check};
pub use json::well_formed_json;
pub use phrases::{counted, list, nearest, plural, sorted, yaml_list};
pub use printable::{ends_in_command_prefix, headline_and_detail, inline, plain_lines};
pub use shell::shell_command;
pub use size::size;
pub use spec::split_spec;

pub fn pretty_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

/// A string as it is, and any other value as JSON.
pub fn as_text(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// In hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes))
}

pub fn newlines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}
