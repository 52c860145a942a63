//! YAML from a plugin, parsed within bounds.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser};
use serde_yaml::Value;

const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 100;
/// What the document may weigh in memory with its aliases expanded.
const MAX_WEIGHT: usize = 16 << 20;
const NODE_WEIGHT: usize = 128;

#[derive(Debug)]
pub struct YamlError {
    pub line: Option<usize>,
    pub reason: String,
    /// False if another parser, such as the host's, may accept the text.
    pub is_certain: bool,
}

/// `!!js` expressions come back as tagged values.
pub fn parse(text: &str) -> Result<Value, YamlError> {
    let text = text.trim_start_matches('\u{feff}');
    let rehearsal = rehearse(text);
    if rehearsal == Rehearsal::TooBig {
        return Err(YamlError { line: None, reason: "too large or too deep to check".to_owned(), is_certain: false });
    }
    // serde_yaml drops tags of the `!!` kind, which would pass an expression off as a string.
    let mut value: Value = serde_yaml::from_str(&text.replace("!!js", "!js")).map_err(|error| {
        let text = error.to_string();
        let is_refused_by_host = text.contains("duplicate entry") || text.contains("more than one document");
        YamlError {
            line: error.location().map(|location| location.line()),
            reason: text.split(" at line ").next().unwrap_or_default().to_owned(),
            is_certain: rehearsal == Rehearsal::Invalid || is_refused_by_host,
        }
    })?;
    // A merge key that is not a mapping stays as an ordinary key.
    let _ = value.apply_merge();
    Ok(value)
}

#[derive(PartialEq)]
enum Rehearsal {
    Valid,
    Invalid,
    TooBig,
}

/// Streams the text through a second parser, to weigh it and to get another opinion on its syntax.
fn rehearse(text: &str) -> Rehearsal {
    if text.len() > MAX_BYTES {
        return Rehearsal::TooBig;
    }
    let mut weight = 0;
    let mut open = Vec::new();
    let mut anchor_weights = HashMap::new();
    for event in Parser::new_from_str(text) {
        match event.map(|(event, _)| event) {
            Err(error) if error.to_string().contains("recursion limit") => return Rehearsal::TooBig,
            Err(_) => return Rehearsal::Invalid,
            Ok(Event::Scalar(value, _, anchor, _)) => {
                anchor_weights.insert(anchor, NODE_WEIGHT + value.len());
                weight += NODE_WEIGHT + value.len();
            }
            Ok(Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _)) => {
                open.push((anchor, weight));
                weight += NODE_WEIGHT;
            }
            Ok(Event::SequenceEnd | Event::MappingEnd) => {
                anchor_weights.extend(open.pop().map(|(anchor, before)| (anchor, weight - before)));
            }
            Ok(Event::Alias(anchor)) => weight += anchor_weights.get(&anchor).unwrap_or(&MAX_WEIGHT),
            Ok(_) => {}
        }
        if weight > MAX_WEIGHT || open.len() > MAX_DEPTH {
            return Rehearsal::TooBig;
        }
    }
    Rehearsal::Valid
}
