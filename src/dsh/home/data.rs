//! The sessions, settings and plugin data of a user's home.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use ruzstd::decoding::StreamingDecoder;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::copy::Archive;
use super::{Home, MODULES, PATCH_FILE, PROFILES};
use crate::support::diagnostic::Diagnostic;
use crate::support::redact::names::{Naming, naming};
use crate::support::redact::{StandIns, stand_in};
use crate::support::yaml::{self, Content};

/// At the top of the home. The profile and the patch are rebuilt, and a cache is made again.
const NOT_DATA: [&str; 3] = [PROFILES, PATCH_FILE, "cache"];
const SESSIONS_OPENED: usize = 100;
const MAX_FRAME_BYTES: u64 = 256 << 20;

pub struct Data {
    /// A tar archive, to unpack in the sandbox's DSH home.
    pub archive: PathBuf,
    /// The ids of the newest sessions.
    pub sessions: Vec<String>,
    /// The files that exist to hold secrets.
    pub left_out: Vec<String>,
}

impl Home {
    pub fn copy_data(&self, stand_ins: &StandIns, path: PathBuf) -> Result<Data, Diagnostic> {
        let mut archive =
            Archive::new(&self.folder, BufWriter::new(File::create(&path).map_err(Diagnostic::no_temporary_storage)?));
        let mut sessions = Vec::new();
        for entry in walkdir::WalkDir::new(&self.folder).min_depth(1).into_iter().filter_entry(is_data) {
            let entry = match entry {
                Ok(entry) if entry.file_type().is_file() => entry,
                Err(error) if error.path().is_some_and(Path::exists) => {
                    return Err(Diagnostic::unreadable(error.path().unwrap_or(&self.folder), &error));
                }
                _ => continue,
            };
            let changed = entry.metadata().ok().and_then(|metadata| metadata.modified().ok());
            sessions.extend(self.session_of(entry.path()).map(|id| (changed, id)));
            archive.add(entry.path(), "", |_, path, content| scrub(path, content, stand_ins))?;
        }
        let (mut output, left_out) = archive.finish()?;
        output.flush().map_err(Diagnostic::no_temporary_storage)?;
        sessions.sort();
        let mut sessions: Vec<_> = sessions.into_iter().rev().map(|(_, id)| id).collect();
        let mut seen = std::collections::HashSet::new();
        sessions.retain(|id| seen.insert(id.clone()) && seen.len() <= SESSIONS_OPENED);
        Ok(Data { archive: path, sessions, left_out })
    }

    /// A session's log is `sessions/<project>/<id>/session….jsonl…`.
    fn session_of(&self, file: &Path) -> Option<String> {
        let parts: Vec<_> =
            file.strip_prefix(self.folder.join("sessions")).ok()?.iter().map(|it| it.to_str()).collect();
        let [_, Some(id), Some(name)] = parts.as_slice() else { return None };
        (name.starts_with("session") && name.contains(".jsonl")).then(|| (*id).to_owned())
    }
}

/// A lock belongs to the host that is running now.
fn is_data(entry: &walkdir::DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    !(entry.depth() == 1 && NOT_DATA.contains(&&*name) || name == MODULES || name == ".git" || name.ends_with(".lock"))
}

fn scrub(path: &str, content: &[u8], stand_ins: &StandIns) -> Vec<u8> {
    match path.rsplit('.').next() {
        Some("zstd" | "zst") => scrub_frames(content, stand_ins),
        Some("json" | "yaml" | "yml") => {
            let (mut text, mut secrets) = (String::from_utf8_lossy(content).into_owned(), Vec::new());
            yaml::parse(&text).iter().flatten().for_each(|root| find_secrets(root, Naming::Plain, &mut secrets));
            secrets.iter().for_each(|secret| text = text.replace(secret, &stand_in(secret)));
            stand_ins.replace_all(if secrets.is_empty() { content } else { text.as_bytes() })
        }
        _ => stand_ins.replace_all(content),
    }
}

/// The texts that stand under a secret's name.
fn find_secrets(node: &yaml::Node, named: Naming, secrets: &mut Vec<String>) {
    const SHORTEST: usize = 6;
    match &node.content {
        Content::Scalar { text, .. } => {
            secrets.extend((named == Naming::Secret && text.len() >= SHORTEST).then(|| text.to_string()));
        }
        Content::List(items) => items.iter().for_each(|item| find_secrets(item, named, secrets)),
        Content::Mapping(entries) => entries.iter().for_each(|it| find_secrets(&it.value, naming(&it.key), secrets)),
    }
}

/// A session's log is a row of Zstandard frames. One that the host is still writing ends the copy.
fn scrub_frames(mut content: &[u8], stand_ins: &StandIns) -> Vec<u8> {
    let mut scrubbed = Vec::new();
    loop {
        let (start, mut plain) = (content, Vec::new());
        let decoder = StreamingDecoder::new(&mut content).ok();
        let length = decoder.and_then(|frame| frame.take(MAX_FRAME_BYTES).read_to_end(&mut plain).ok());
        if length.is_none_or(|length| length as u64 == MAX_FRAME_BYTES) {
            return scrubbed;
        }
        match stand_ins.replace_all(&plain) {
            same if same == plain => scrubbed.extend(start.iter().take(start.len() - content.len())),
            changed => scrubbed.extend(compress_to_vec(changed.as_slice(), CompressionLevel::Fastest)),
        }
    }
}
