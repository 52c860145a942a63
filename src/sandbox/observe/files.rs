//! The files in the watched folders, and when each appeared.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::report::StageId;
use crate::sandbox::Agent;
use crate::sandbox::protocol::{Root, Scan};
use crate::support::diagnostic::Diagnostic;

pub const TEMPORARY_ROOT: &str = "$TMPDIR";
/// The plugin's own folder in the profile.
pub const PLUGIN_ROOT: &str = "$PLUGIN";

const ENTRY_LIMIT: usize = 150_000;

/// What to walk. Paths are shown under their root's label.
#[derive(Default)]
pub struct Watch {
    pub roots: Vec<(&'static str, String)>,
    pub skip: Vec<String>,
    pub needles: Vec<String>,
}

/// Who was running since the last look.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writer {
    PackageManager,
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileKind {
    File,
    Directory,
    Link,
    /// A FIFO, a socket, or something that cannot be examined.
    Special,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Seen {
    pub kind: FileKind,
    #[serde(skip)]
    pub digest: Option<u64>,
    /// The index of a needle that the file holds.
    #[serde(skip)]
    pub needle: Option<u8>,
    pub first_seen: StageId,
    pub last_changed: StageId,
    #[serde(skip)]
    pub written_at_run_time: bool,
    pub ending: Ending,
}

/// How the host ended that was running when a file was last written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// It is still running.
    Pending,
    /// Also if no host wrote the file.
    Orderly,
    /// Neither the host nor the plugin could tidy up.
    CutShort,
}

#[derive(Default, Serialize)]
pub struct Files {
    pub entries: BTreeMap<Box<str>, Seen>,
    /// The folder in which the limit was reached, if the last walk did not finish.
    pub overflow: Option<String>,
}

#[derive(Deserialize)]
struct Change {
    path: Box<str>,
    entry: Option<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    kind: FileKind,
    digest: Option<String>,
    needle: Option<u8>,
}

impl Files {
    pub async fn update(
        &mut self,
        agent: &Agent,
        watch: &Watch,
        stage: StageId,
        writer: Writer,
    ) -> Result<(), Diagnostic> {
        let (channel, changes) = agent.open_channel();
        let roots = watch.roots.iter().map(|(label, path)| Root { label, path: path.clone() }).collect();
        let (skip, needles) = (watch.skip.clone(), watch.needles.clone());
        let walked = agent.call(Scan { channel, roots, skip, needles, limit: ENTRY_LIMIT });
        let mut lines = BufReader::new(changes).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            if let Ok(change) = serde_json::from_str(&line) {
                self.apply(change, stage, writer);
            }
        }
        self.overflow = walked.await?.stopped_at;
        Ok(())
    }

    /// Says how the host ended that wrote the files seen since the last such call.
    pub fn host_ended(&mut self, ending: Ending) {
        self.entries.values_mut().filter(|seen| seen.ending == Ending::Pending).for_each(|seen| seen.ending = ending);
    }

    /// Each path with a digest of its content.
    pub fn digests(&self) -> BTreeMap<Box<str>, Option<u64>> {
        self.entries.iter().map(|(path, seen)| (path.clone(), seen.digest)).collect()
    }

    /// Entries whose path starts with `folder/`.
    pub fn under<'a>(&'a self, folder: &str) -> impl Iterator<Item = (&'a str, &'a Seen)> + use<'a> {
        let range = format!("{folder}/").into_boxed_str()..format!("{folder}0").into_boxed_str();
        self.entries.range(range).map(|(path, seen)| (&**path, seen))
    }

    fn apply(&mut self, Change { path, entry }: Change, stage: StageId, writer: Writer) {
        let Some(Entry { kind, digest, needle }) = entry else {
            self.entries.remove(&path);
            return;
        };
        let digest = digest.and_then(|hex| u64::from_str_radix(&hex, 16).ok());
        let before = self.entries.get(&path);
        if before.is_some_and(|seen| (seen.kind, seen.digest) == (kind, digest)) {
            return;
        }
        // A package's files are replaced whole; elsewhere the package manager edits what the host wrote.
        let inherits = before.is_some_and(|seen| seen.written_at_run_time) && !path.starts_with(PLUGIN_ROOT);
        let first_seen = before.map_or(stage, |seen| seen.first_seen);
        let written_at_run_time = inherits || writer == Writer::Host;
        let ending = if writer == Writer::Host { Ending::Pending } else { Ending::Orderly };
        let seen = Seen { kind, digest, needle, first_seen, last_changed: stage, written_at_run_time, ending };
        self.entries.insert(path, seen);
    }
}

#[cfg(test)]
impl Files {
    /// Paths that end in `/` are directories; the number stands for a file's content.
    pub fn sample(paths: &[(&str, u64)]) -> Self {
        let mut files = Self::default();
        for (path, content) in paths {
            let (kind, digest) = if path.ends_with('/') {
                (FileKind::Directory, None)
            } else {
                (FileKind::File, Some(format!("{content:x}")))
            };
            let entry = Some(Entry { kind, digest, needle: None });
            files.apply(Change { path: path.trim_end_matches('/').into(), entry }, StageId::Boot, Writer::Host);
        }
        files
    }
}
