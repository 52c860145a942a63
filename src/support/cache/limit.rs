//! Keeps the cache directory within a size, by removing what was used longest ago.

use std::collections::BTreeMap;
use std::fs::{self, File, FileTimes};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{contents, folder, sections, take};
use crate::support::diagnostic::Diagnostic;
use crate::support::process::{Env, variable};

const VARIABLE: &str = "DSH_TEST_CACHE_LIMIT_MB";
const DEFAULT_MEGABYTES: u64 = 10_000;

/// Files that are of no use without each other, such as a folder, its seal and its lock.
#[derive(Default)]
struct Item {
    paths: Vec<PathBuf>,
    bytes: u64,
    last_use: Option<SystemTime>,
}

/// In bytes. It holds for the cache directory, and apart from that for an engine's images.
pub fn limit(env: &Env) -> Result<u64, Diagnostic> {
    let Some(text) = variable(env, VARIABLE) else { return Ok(DEFAULT_MEGABYTES * 1_000_000) };
    let unusable = |_| {
        let fix = format!("give a whole number of megabytes, such as {DEFAULT_MEGABYTES}");
        Diagnostic::input(format!("{VARIABLE} is {text}, which is no size"), fix)
    };
    text.trim().parse::<u64>().map(|megabytes| megabytes.saturating_mul(1_000_000)).map_err(unusable)
}

/// For a download. Many file systems do not note reads by themselves.
pub fn note_use(file: &File) {
    let _ = file.set_times(FileTimes::new().set_accessed(SystemTime::now()));
}

/// Returns how many bytes it freed. While a run is using the cache it frees none, and leaves that to the last one.
pub fn trim(root: &Path, limit: u64) -> u64 {
    let total = |items: &[Item]| items.iter().map(|item| item.bytes).sum::<u64>();
    if total(&items(root)) <= limit {
        return 0;
    }
    let Ok(Some(_lease)) = take(root) else { return 0 };
    let mut items = items(root);
    items.sort_by_key(|item| item.last_use);
    let (excess, mut freed) = (total(&items).saturating_sub(limit), 0);
    for item in items {
        if freed < excess && item.paths.iter().all(|path| sections::remove(path).is_ok()) {
            freed += item.bytes;
        }
    }
    freed
}

fn items(root: &Path) -> Vec<Item> {
    let mut items = BTreeMap::<_, Item>::new();
    for path in contents(root).into_iter().flatten().flat_map(|section| section.entries) {
        let Ok(metadata) = fs::metadata(&path) else { continue };
        let item = items.entry(path.with_extension("").into_os_string()).or_default();
        if metadata.is_file() {
            // Sizing a folder reads its seal, so for an `Entry` only the time of modification tells of a use.
            let accessed = metadata.accessed().ok().filter(|_| path.extension().is_none());
            item.last_use = item.last_use.max(accessed).max(metadata.modified().ok());
        }
        item.bytes += if metadata.is_file() { metadata.len() } else { folder::size(&path) };
        item.paths.push(path);
    }
    items.into_values().collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::support::cache::{Folder, Section, share};

    /// A folder of 1,000 bytes, last used so many days ago.
    fn store(root: &Path, key: char, days: u64) -> Folder {
        let folder = Folder::new(root, Section::Hosts, &key.to_string().repeat(16));
        folder.clear().unwrap();
        fs::write(folder.path.join("file"), [0; 1000]).unwrap();
        folder.seal(()).unwrap();
        let time = SystemTime::now() - Duration::from_secs(days * 24 * 60 * 60);
        let seal = File::options().write(true).open(folder.path.with_extension("json")).unwrap();
        seal.set_times(FileTimes::new().set_accessed(time).set_modified(time)).unwrap();
        folder
    }

    #[tokio::test]
    async fn the_least_recently_used_go_first_and_never_from_under_a_run() {
        let root = tempfile::tempdir().unwrap();
        let folders = [('a', 9), ('b', 7), ('c', 5), ('d', 3)].map(|(key, days)| store(root.path(), key, days));
        let foreign = Section::Hosts.folder(root.path()).join("notes.txt");
        fs::write(&foreign, [0; 5000]).unwrap();
        assert_eq!(folders[0].open(), Some(()));

        let lease = share(root.path()).await;
        assert_eq!(trim(root.path(), 0), 0);
        drop(lease);
        assert_eq!(trim(root.path(), 5000), 0);
        // A child that another test is starting holds a copy of the lease for a moment.
        while trim(root.path(), 2500) == 0 {}

        assert_eq!(folders.map(|folder| folder.path.exists()), [true, false, false, true]);
        assert!(foreign.exists());
    }

    #[test]
    fn the_limit_is_a_number_of_megabytes() {
        let of = |text: &str| limit(&Env::from([(VARIABLE.to_owned(), text.to_owned())])).map_err(|it| it.message);
        assert_eq!([of(""), of(" 5 "), of("0")], [Ok(10_000_000_000), Ok(5_000_000), Ok(0)]);
        assert_eq!(of("5G"), Err("DSH_TEST_CACHE_LIMIT_MB is 5G, which is no size".to_owned()));
    }
}
