//! Redacts a cassette that is already written. Whatever holds no secret stays as it is, unknown entries included.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};

use super::{Cassette, Direction, Redaction, Secret};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::decode;

pub struct Scrubbed {
    pub text: String,
    pub leaks: Vec<Leak>,
    pub warnings: Vec<String>,
}

pub struct Leak {
    pub line: usize,
    pub direction: Option<Direction>,
    /// For a response, its request's. Empty outside a frame.
    pub method: String,
    pub secret: Secret,
}

/// Errors call the cassette `path`.
pub fn scrub(bytes: &[u8], path: &Path) -> Result<Scrubbed, Diagnostic> {
    let cassette = Cassette::read_from(bytes, path)?;
    let frames = cassette.messages.iter().map(|it| (it.line, (it.direction, it.frame.method())));
    let answers =
        cassette.calls().filter_map(|(request, it)| Some((it?.line, (it?.direction, request.frame.method()))));
    let noise = cassette.noise.iter().map(|it| (it.line, (it.direction, "")));
    let origins: HashMap<_, _> = frames.chain(answers).chain(noise).collect();
    let noise: HashMap<_, _> = cassette.noise.iter().map(|it| (it.line, &it.text)).collect();

    let (mut text, mut leaks, whole) = (String::new(), Vec::new(), decode(bytes));
    let lines = (1..).zip(whole.lines().map(|line| line.trim_ascii()));
    for (index, (number, line)) in lines.filter(|(_, line)| !line.is_empty()).enumerate() {
        let mut redaction = Redaction::default();
        let line = match (noise.get(&number), serde_json::from_str(line)) {
            (_, Ok(header)) if index == 0 => scrub_header(header, &cassette, &mut redaction),
            (Some(data), Ok(Value::Object(mut entry))) => {
                entry.insert("data".into(), json!(redaction.line(data)));
                Value::from(entry).to_string()
            }
            _ => line.to_owned(),
        };
        text.extend([&redaction.line(&line), "\n"]);
        let origin = origins.get(&number);
        leaks.extend(redaction.found.into_iter().map(|secret| Leak {
            line: number,
            direction: origin.map(|it| it.0),
            method: origin.map_or("", |it| it.1).to_owned(),
            secret: Secret { path: secret.path.trim_start_matches("frame.").to_owned(), ..secret },
        }));
    }
    Ok(Scrubbed { text, leaks, warnings: cassette.warnings })
}

fn scrub_header(mut json: Value, Cassette { header, .. }: &Cassette, redaction: &mut Redaction) -> String {
    if let Some(command) = &header.command {
        json["command"] = redaction.command(command).into();
    }
    if let Some(url) = &header.url {
        json["url"] = redaction.argument(url).into();
    }
    json["redaction"]["applied"] = true.into();
    json.to_string()
}
