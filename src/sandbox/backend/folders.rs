//! Hosts as folders in the cache, for the backends that have no images.

use std::path::Path;

use super::HostName;
use crate::support::cache::{Folder, LastUse, Section, contents};

pub fn of(cache_dir: &Path, name: &HostName) -> Folder {
    Folder::new(cache_dir, Section::Hosts, &name.key)
}

pub async fn evict(cache_dir: &Path, last_use: &LastUse) -> usize {
    let sections = contents(cache_dir).into_iter().flatten().filter(|it| it.section == Section::Hosts);
    let folders = sections.flat_map(|it| it.entries).filter(|path| path.is_dir());
    // Their size counts towards the limit of the whole directory.
    let keyed = folders.filter_map(|path| path.file_name()?.to_str().map(|key| (key.to_owned(), 0, key.to_owned())));
    last_use.evict(keyed, async |key| Folder::new(cache_dir, Section::Hosts, &key).remove()).await
}
