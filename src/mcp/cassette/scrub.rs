//! Redacts a cassette that is already written. Whatever holds no secret stays as it is, unknown entries included.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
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

pub fn scrub(path: &Path, redaction: Redaction) -> Result<Scrubbed, Diagnostic> {
    // Read as a cassette at once, so that a file which is none is refused early.
    let mut source = Copying(File::open(path).map_err(|error| Diagnostic::unreadable(path, error))?, Vec::new());
    let cassette = Cassette::read_from(&mut source, path)?;
    let mut redaction = cassette.taught(redaction);
    let frames = cassette.messages.iter().map(|it| (it.line, (it.direction, it.frame.method())));
    let answers =
        cassette.calls().filter_map(|(request, it)| Some((it?.line, (it?.direction, request.frame.method()))));
    let noise = cassette.noise.iter().map(|it| (it.line, (it.direction, "")));
    let origins: HashMap<_, _> = frames.chain(answers).chain(noise).collect();
    let noise: HashMap<_, _> = cassette.noise.iter().map(|it| (it.line, &it.text)).collect();

    let (mut judged, whole) = (Vec::new(), decode(&source.1));
    let lines = (1..).zip(whole.lines().map(|line| line.trim_ascii()));
    for (index, (number, line)) in lines.filter(|(_, line)| !line.is_empty()).enumerate() {
        redaction.found = Some(Vec::new());
        let line = match (noise.get(&number), serde_json::from_str(line)) {
            (_, Ok(header)) if index == 0 => scrub_header(header, &cassette, &mut redaction),
            (Some(data), Ok(Value::Object(mut entry))) if entry.contains_key("data") => {
                entry.insert("data".into(), json!(redaction.line(data)));
                Value::from(entry).to_string()
            }
            _ => line.to_owned(),
        };
        judged.push((number, redaction.line(&line).into_owned(), redaction.found.take()));
    }

    // A later line may have shown that a value of an earlier one is secret.
    let (mut text, mut leaks) = (String::new(), Vec::new());
    for (number, line, found) in judged {
        redaction.found = found;
        text.extend([&redaction.known_line(&line), "\n"]);
        let origin = origins.get(&number);
        leaks.extend(redaction.found.take().into_iter().flatten().map(|secret| Leak {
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
    if let Some(hash) = redaction.config_hash() {
        json["redaction"]["configHash"] = hash.into();
    }
    json.to_string()
}

/// Keeps all that is read through it.
struct Copying(File, Vec<u8>);

impl Read for Copying {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|length| self.1.extend(buffer.iter().take(*length)))
    }
}
