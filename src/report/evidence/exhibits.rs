//! Reads an attempt's evidence back, within bounds, for a report that embeds it.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::report::{Activity, Outcome, StageId, StageStatus, TestLog};
use crate::scenario::keeps_matcher;

const FILE_BYTES: u64 = 2 << 20;
const LOG_HEAD_BYTES: u64 = 8 << 10;
const LOG_TAIL_BYTES: u64 = 24 << 10;
const TESTS_EXPLAINED: usize = 20;
const ALL_LOGS_BYTES: u64 = 512 << 10;

/// Each is `None` if the attempt did not record it.
#[derive(Default)]
pub struct Exhibits {
    pub files: Option<Exhibit<FileChanges>>,
    /// What was left after each orderly stop of the host.
    pub stops: Option<Exhibit<Vec<Activity>>>,
    pub network: Option<Exhibit<Traffic>>,
    /// Of the first few tests that failed.
    pub tests: Vec<Exhibit<TestLog>>,
    /// In the order of the tour, and then of the tests.
    pub screenshots: Vec<Exhibit<Vec<u8>>>,
    /// Those that are not empty, by name.
    pub logs: Vec<Exhibit<Log>>,
    pub empty_logs: Vec<String>,
}

pub struct Exhibit<T> {
    pub path: String,
    /// `None` if it is too large, or cannot be read.
    pub content: Option<T>,
}

#[derive(Deserialize)]
pub struct FileChanges {
    pub count: usize,
    pub changes: Vec<FileChange>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileChange {
    pub path: String,
    pub difference: String,
    pub kind: Option<String>,
    pub last_changed: Option<StageId>,
    /// By `expect.keeps`.
    #[serde(skip)]
    pub is_declared: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Traffic {
    pub hosts: Vec<Contact>,
    pub bare_addresses: Vec<(StageId, u64)>,
}

#[derive(Deserialize)]
pub struct Contact {
    pub stage: StageId,
    pub host: String,
    pub allowed: bool,
}

pub struct Log {
    pub bytes: u64,
    pub head: String,
    /// The end of a log whose middle is left out.
    pub tail: Option<String>,
}

impl Exhibits {
    /// The outcome's paths are relative to `directory`. With repeats, its stages are those of one attempt.
    pub fn read(directory: &Path, outcome: &Outcome) -> Self {
        let written: Vec<_> = outcome.report.stages.iter().flat_map(|stage| &stage.artifacts).collect();
        let find = |names: &[&str]| {
            let is_named = |path: &&&String| path.rsplit('/').next().is_some_and(|name| names.contains(&name));
            let path = (*written.iter().rfind(is_named)?).clone();
            Some(Exhibit { content: read_whole(&directory.join(&path)), path })
        };
        let mut files = find(&["uninstall-files.json", "recover-files.json"]).map(Exhibit::parse::<FileChanges>);
        if let Some(Exhibit { content: Some(files), .. }) = &mut files {
            let scenario = find(&["scenario.json"]).and_then(|file| file.parse::<Value>().content).unwrap_or_default();
            let keeps = scenario.pointer("/expect/keeps").and_then(|keeps| Vec::deserialize(keeps).ok());
            let keeps = keeps_matcher(&keeps.unwrap_or_default());
            files.changes.iter_mut().for_each(|change| change.is_declared = keeps.is_match(&change.path));
        }
        // What a finding cites has the first claim on the room, and then what was written last.
        let cited = outcome.findings.iter().flat_map(|finding| &finding.evidence);
        let mut seen = HashSet::new();
        let logs =
            cited.chain(written.iter().rev().copied()).filter(|path| path.ends_with(".log") && seen.insert(*path));
        let (empty_logs, logs): (Vec<_>, Vec<_>) =
            logs.cloned().partition(|path| directory.join(path).metadata().is_ok_and(|file| file.len() == 0));
        let screenshots = written.iter().filter(|path| path.ends_with(".png"));
        let failed = outcome.report.environment.tests.iter().filter(|test| test.status == StageStatus::Failed);
        let whole = |path: &String| Exhibit { content: read_whole(&directory.join(path)), path: path.clone() };
        Self {
            files,
            tests: failed.flat_map(|test| &test.log).take(TESTS_EXPLAINED).map(whole).map(Exhibit::parse).collect(),
            stops: find(&["cleanup-processes-and-ports.json"]).map(Exhibit::parse),
            network: find(&["cleanup-network.json"]).map(Exhibit::parse),
            screenshots: screenshots.copied().map(whole).collect(),
            logs: read_logs(directory, logs),
            empty_logs,
        }
    }
}

impl Exhibit<Vec<u8>> {
    fn parse<T: DeserializeOwned>(self) -> Exhibit<T> {
        Exhibit { path: self.path, content: self.content.and_then(|bytes| serde_json::from_slice(&bytes).ok()) }
    }
}

fn read_whole(path: &Path) -> Option<Vec<u8>> {
    (path.metadata().ok()?.len() <= FILE_BYTES).then(|| std::fs::read(path).ok())?
}

fn read_logs(directory: &Path, paths: Vec<String>) -> Vec<Exhibit<Log>> {
    let mut room = ALL_LOGS_BYTES;
    let mut read = |file: &Path| {
        let bytes = file.metadata().ok()?.len();
        room = room.checked_sub(bytes.min(LOG_HEAD_BYTES + LOG_TAIL_BYTES))?;
        read_log(file, bytes).ok()
    };
    let mut logs: Vec<_> =
        paths.into_iter().map(|path| Exhibit { content: read(&directory.join(&path)), path }).collect();
    logs.sort_by(|first, second| first.path.cmp(&second.path));
    logs
}

fn read_log(path: &Path, bytes: u64) -> io::Result<Log> {
    let mut file = File::open(path)?;
    let mut read = |from: u64, length: u64| -> io::Result<String> {
        let mut part = Vec::new();
        file.seek(SeekFrom::Start(from))?;
        file.by_ref().take(length).read_to_end(&mut part)?;
        Ok(String::from_utf8_lossy(&part).into_owned())
    };
    if bytes <= LOG_HEAD_BYTES + LOG_TAIL_BYTES {
        return Ok(Log { bytes, head: read(0, bytes)?, tail: None });
    }
    // A cut may fall inside a character.
    let head = read(0, LOG_HEAD_BYTES)?.trim_end_matches(char::REPLACEMENT_CHARACTER).to_owned();
    let tail = read(bytes - LOG_TAIL_BYTES, LOG_TAIL_BYTES)?.trim_start_matches(char::REPLACEMENT_CHARACTER).to_owned();
    Ok(Log { bytes, head, tail: Some(tail) })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::report::output::samples;

    /// The first finding cites the first file.
    fn exhibits(files: &[(String, String)]) -> Exhibits {
        let (folder, mut outcome) = (tempfile::tempdir().unwrap(), samples::failed());
        files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        outcome.report.stages.truncate(1);
        outcome.report.stages[0].artifacts = files.iter().map(|(name, _)| name.clone()).collect();
        outcome.findings[0].evidence = vec![files[0].0.clone()];
        Exhibits::read(folder.path(), &outcome)
    }

    #[test]
    fn floods_keep_both_ends_within_one_budget_and_cited_logs_come_first() {
        let flood = format!("first\n{}\nlast\n", "插".repeat(30_000));
        let mut files: Vec<_> = (10..50).map(|number| (format!("{number}.log"), flood.clone())).collect();
        files.push(("empty.log".into(), String::new()));

        let logs = exhibits(&files).logs;

        let kept: Vec<_> = logs.iter().filter_map(|log| Some((log.path.as_str(), log.content.as_ref()?))).collect();
        assert_eq!((logs.len(), kept.len(), kept[0].0, kept[1].0), (40, 16, "10.log", "35.log"));
        let Log { head, tail: Some(tail), .. } = kept[0].1 else { panic!("the log is whole") };
        assert!(head.starts_with("first\n") && head.ends_with('插'));
        assert!(tail.starts_with('插') && tail.ends_with("\nlast\n"));
        assert!(head.len() + tail.len() <= 32 << 10);
    }

    #[test]
    fn declared_files_are_told_from_the_others() {
        let change = |path| json!({ "path": path, "difference": "added", "kind": "file", "lastChanged": "boot" });
        let changes = json!({ "count": 2, "changes": [change("~/kept/a"), change("~/b")] });
        let scenario = json!({ "expect": { "keeps": ["~/kept/**"] } });
        let files =
            [("recover-files.json".into(), changes.to_string()), ("scenario.json".into(), scenario.to_string())];
        let changes = exhibits(&files).files.unwrap().content.unwrap().changes;
        assert_eq!(changes.iter().map(|change| change.is_declared).collect::<Vec<_>>(), [true, false]);
    }

    #[test]
    fn what_is_too_large_or_damaged_is_only_named() {
        let large = "x".repeat(FILE_BYTES as usize + 1);
        let read = exhibits(&[("screenshot.png".into(), large), ("cleanup-network.json".into(), "{".into())]);
        assert!(read.screenshots[0].content.is_none() && read.network.unwrap().content.is_none());
        assert!(read.files.is_none());
    }
}
