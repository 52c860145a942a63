//! Leads from a place in the packed code back to the plugin's source.
//!
//! A map is the plugin's own word, so no path in one is ever opened. It can only name a file of the tarball or of the
//! uploaded project, and only a file of code.

mod coverage;
mod map;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use coverage::{LineHits, ScriptCounts};
use percent_encoding::percent_decode_str;

use self::map::Map;
use super::project::UnnamedFile;
use super::{Package, Project, paths};
use crate::support::diagnostic::Location;
use crate::support::scratch::Scratch;
use crate::support::text::decode;

pub const MAX_MAP_BYTES: u64 = 32 << 20;

pub struct SourceMaps {
    pub package: Arc<Package>,
    build: Option<Build>,
    /// By packed script, as far as they have been needed.
    maps: RefCell<HashMap<String, Option<Rc<Map>>>>,
}

/// What a tarball was packed from.
pub struct Build {
    archive: UnnamedFile,
    package_dir: String,
    /// Where the package was in the sandbox.
    pub folder: String,
    /// The maps that the build left and the tarball lacks, by their paths in the package.
    pub loose_maps: BTreeMap<String, PathBuf>,
    pub scratch: Scratch,
}

impl Build {
    pub fn new(project: &Project, folder: String, scratch: Scratch) -> Self {
        let (archive, package_dir) = (project.archive.clone(), project.package_dir.clone());
        Self { archive, package_dir, folder, loose_maps: BTreeMap::new(), scratch }
    }

    fn text(&self, file: &str) -> Option<String> {
        let (wanted, mut bytes) = (paths::join(&self.package_dir, file)?, Vec::new());
        let mut archive = tar::Archive::new(self.archive.blocking_reader().ok()?);
        let mut entries = archive.entries().ok()?.map_while(Result::ok);
        let entry = entries.find(|it| it.header().entry_type().is_file() && it.path_bytes() == wanted.as_bytes())?;
        entry.take(MAX_MAP_BYTES).read_to_end(&mut bytes).ok()?;
        Some(decode(&bytes).into_owned())
    }
}

impl SourceMaps {
    pub fn new(package: Arc<Package>, build: Option<Build>) -> Self {
        Self { package, build, maps: RefCell::default() }
    }

    pub fn build(&self) -> Option<&Build> {
        self.build.as_ref()
    }

    /// The frames that are in the plugin, as places in its source. Those of a dependency that was bundled are left out.
    pub fn trace(&self, stack: &[Location]) -> Vec<Location> {
        let in_package = |frame: &Location| Some(Location { file: self.installed_file(&frame.file)?, ..frame.clone() });
        let packed: Vec<_> = stack.iter().filter_map(in_package).collect();
        let mut places: Vec<_> = packed.iter().filter_map(|place| self.origin(place)).collect();
        places.dedup();
        if places.is_empty() { packed.into_iter().take(1).collect() } else { places }
    }

    /// The same place if its file has no map. `None` if it was made from code that is not the plugin's.
    pub fn origin(&self, place: &Location) -> Option<Location> {
        let Some((map, line)) = self.map_of(&place.file).zip(place.line) else { return Some(place.clone()) };
        map.origin(line, place.column)
    }

    /// For a code frame.
    pub fn text(&self, file: &str) -> Option<String> {
        let maps = self.maps.borrow();
        let mut named = maps.values().flatten().filter_map(|map| map.source(file)).peekable();
        if named.peek().is_none() {
            return self.package.quotable_text(file);
        }
        let in_project = self.build.as_ref().and_then(|build| build.text(file));
        in_project
            .or_else(|| named.find_map(|source| source.content.clone()))
            .or_else(|| self.package.quotable_text(file))
    }

    /// Node names an ES module by its URL, and a CommonJS one by its path.
    fn installed_file(&self, address: &str) -> Option<String> {
        let (_, file) = address.rsplit_once(&format!("/node_modules/{}/", self.package.manifest.name))?;
        let from_url = percent_decode_str(file.split('?').next()?).decode_utf8_lossy();
        self.package.files.get(file).or_else(|| self.package.files.get(&*from_url)).cloned()
    }

    fn map_of(&self, script: &str) -> Option<Rc<Map>> {
        self.maps.borrow_mut().entry(script.to_owned()).or_insert_with(|| self.load(script).map(Rc::new)).clone()
    }

    fn load(&self, script: &str) -> Option<Map> {
        let (code, folder) = (self.package.quotable_text(script)?, paths::parent(script));
        let comment = code.lines().rev().find_map(|line| Some(line.split_once("//# sourceMappingURL=")?.1.trim()));
        let build_folder = self.build.as_ref().map(|build| build.folder.as_str());
        if let Some((_, data)) =
            comment.filter(|url| url.starts_with("data:")).and_then(|url| url.split_once(";base64,"))
        {
            return Map::parse(&decode(&BASE64_STANDARD.decode(data).ok()?), folder, build_folder);
        }
        // A hidden map has no comment that names it.
        let named = comment.and_then(|url| paths::join(folder, &percent_decode_str(url).decode_utf8_lossy()));
        named.into_iter().chain([format!("{script}.map")]).find_map(|path| {
            let text = match self.build.as_ref().and_then(|build| build.loose_maps.get(&path)) {
                Some(copy) => decode(&std::fs::read(copy).ok()?).into_owned(),
                None => self.package.text(&path, MAX_MAP_BYTES)?,
            };
            let map = Map::parse(&text, paths::parent(&path), build_folder)?;
            Some(if self.package.holds_credential(&path) { map.without_contents() } else { map })
        })
    }
}
