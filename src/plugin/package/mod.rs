//! The packed plugin, read in streaming passes and never extracted.

mod entries;
mod graph;
pub(super) mod patch;
mod resolve;
mod resolver;
mod script;
mod tarball;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::ControlFlow;
use std::path::Path;
use std::path::PathBuf;

use super::inspect::CredentialScanner;
use super::manifest::{self, MAX_MANIFEST_BYTES};
use super::yaml::YamlError;
use super::{Manifest, paths};
use crate::plugin::errors::invalid_source;
use crate::support::diagnostic::{Diagnostic, TopicKind};
use crate::support::scratch::Scratch;
use crate::support::text::decode;
pub(super) use entries::{Entry, Role};
use patch::{Disabled, Row};
use resolve::Scope;
pub(super) use resolve::{Loader, Resolution};
use resolver::Resolver;
use script::{Exported, Script};
pub(super) use script::{Reference, Usage, statement_starts};

const MAX_QUOTABLE_BYTES: u64 = 8 << 20;

#[derive(Debug)]
pub struct Package {
    pub manifest: Manifest,
    /// Paths without the top folder.
    pub files: BTreeSet<String>,
    /// `sha256:<hex>` of the tarball.
    pub digest: String,
    /// The declared patch files that are in the tarball.
    pub(super) patches: BTreeMap<String, Result<Vec<Row>, YamlError>>,
    pub(super) entries: Vec<Entry>,
    /// Every script that an entry leads to, and perhaps others.
    pub(super) scripts: BTreeMap<String, Script>,
    pub(super) credentials: Vec<Diagnostic>,
    hashes: HashMap<String, [u8; 32]>,
    /// By the directory of each package.json.
    scopes: BTreeMap<String, Scope>,
    resolver: Resolver,
    /// The last copy of a file wins, so no pass over such a tarball may stop early.
    has_repeated_files: bool,
    tarball: PathBuf,
    /// Keeps a temporary tarball for as long as its files may be asked for.
    _temporary: Option<Scratch>,
}

impl Package {
    /// Reads all that the checks need. Only `text` opens the tarball again.
    pub fn read(tarball: &Path) -> Result<Package, Diagnostic> {
        let mut package = Self::index(tarball)?;
        package.load_patches(tarball)?;
        package.entries = package.find_entries();
        package.load_scripts(tarball)?;
        Ok(package)
    }

    pub fn read_temporary(tarball: &Path, folder: Scratch) -> Result<Package, Diagnostic> {
        let package = Self::read(tarball)?;
        Ok(Self { _temporary: Some(folder), ..package })
    }

    /// A file's text, for a code frame. A file that holds a credential is never shown.
    pub fn quotable_text(&self, file: &str) -> Option<String> {
        if self.holds_credential(file) { None } else { self.text(file, MAX_QUOTABLE_BYTES) }
    }

    pub(super) fn holds_credential(&self, file: &str) -> bool {
        self.credentials.iter().any(|found| found.names(TopicKind::Path).any(|path| path == file))
    }

    /// At most `limit` bytes of it.
    pub(super) fn text(&self, file: &str, limit: u64) -> Option<String> {
        self.files.get(file)?;
        let mut bytes = None;
        let keep = |path: &str, content: &mut dyn std::io::Read| {
            if path == file {
                bytes = Some(tarball::read_up_to(content, limit)?);
            }
            Ok(if bytes.is_some() && !self.has_repeated_files {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        };
        tarball::each_file(&self.tarball, keep).ok()?;
        Some(decode(&bytes?).into_owned())
    }

    /// Services that the rows wait for, as far as can be told without running them. A row that is off waits for none.
    pub fn injected_services(&self) -> BTreeSet<String> {
        let rows = || self.patch_rows().filter(|(_, row)| row.disabled != Disabled::Always);
        let mut services: BTreeSet<_> = rows().flat_map(|(_, row)| row.inject.clone()).collect();
        let modules = rows().filter_map(|(patch, row)| self.row_entry(patch, row));
        let mut waiting: Vec<_> =
            modules.flat_map(|it| ["inject", "default"].map(|name| (it.target.clone(), name))).collect();
        let mut seen = HashSet::new();
        while let Some((target, name)) = waiting.pop() {
            let Resolution::File(path) = target else { continue };
            let Some(script) = self.scripts.get(&path).filter(|_| seen.insert((path.clone(), name))) else { continue };
            let resolve = |specifier: &str| self.resolve(&path, specifier, Loader::Require);
            match script.exports.iter().find(|(exported, _)| exported == name).map(|(_, value)| value) {
                Some(Exported::Services(names)) => services.extend(names.iter().cloned()),
                Some(Exported::Forwarded { specifier, name }) => waiting.push((resolve(specifier), name)),
                None if name == "default" => {}
                None => waiting.extend(script.star_exports.iter().map(|specifier| (resolve(specifier), name))),
            }
        }
        services
    }

    /// Services named in `ctx.inject([...], …)` calls in the code that the rows load.
    pub fn optional_services(&self) -> BTreeSet<String> {
        let reached = self.reachable(|entry| entry.role == Role::Row, |reference| reference.usage != Usage::Run);
        reached.iter().filter_map(|path| self.scripts.get(*path)).flat_map(|it| it.nested_injects.clone()).collect()
    }

    /// The packed file that the page loads.
    pub fn client_file(&self) -> Option<&str> {
        match &self.entries.iter().find(|entry| entry.role == Role::Client)?.target {
            Resolution::File(path) => Some(path),
            _ => None,
        }
    }

    /// Those that the rows and the client load.
    pub(super) fn own_scripts(&self) -> impl Iterator<Item = &str> {
        self.reachable(|entry| entry.role != Role::Manifest, |reference| reference.usage != Usage::Run).into_iter()
    }

    /// The SHA-256 of a packed file, in hex.
    pub fn hash_of(&self, path: &str) -> Option<String> {
        self.hashes.get(&paths::join("", path)?).map(hex::encode)
    }

    /// Whether installing this in the place of the other would change only the files of its code.
    pub fn installs_like(&self, other: &Self) -> bool {
        let has_scripts = self.manifest.install_scripts().next().is_some();
        let mut declarations = self.patches.keys().map(String::as_str).chain(["package.json"]);
        !has_scripts
            && !self.files.contains("binding.gyp")
            && declarations.all(|it| self.hash_of(it) == other.hash_of(it))
    }

    /// The bundle's patch file, unless it has several.
    pub fn only_patch(&self) -> Option<&str> {
        self.patches.keys().next().filter(|_| self.patches.len() == 1).map(String::as_str)
    }

    fn index(tarball: &Path) -> Result<Self, Diagnostic> {
        let digest = tarball::digest(tarball)?;
        let (mut files, mut scopes, mut hashes) = (BTreeSet::new(), BTreeMap::new(), HashMap::new());
        let mut manifest_bytes = None;
        let mut has_repeated_files = false;
        let mut scanner = CredentialScanner::new();
        tarball::each_file(tarball, |path, content| {
            has_repeated_files |= !files.insert(path.to_owned());
            let (mut head, content) = (Vec::new(), &mut tarball::Hashing::new(content));
            if paths::file_name(path) == "package.json" {
                head = tarball::read_up_to(content, MAX_MANIFEST_BYTES + 1)?;
                let json = manifest::parse_json(&head).unwrap_or_default();
                scopes.insert(paths::parent(path).to_owned(), Scope::of(&json));
            }
            scanner.scan(path, &mut std::io::Read::chain(head.as_slice(), &mut *content))?;
            hashes.insert(path.to_owned(), content.finish()?);
            if path == "package.json" {
                manifest_bytes = Some(head);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let manifest_bytes = manifest_bytes.ok_or_else(|| {
            invalid_source(
                format!("{} has no package.json in its top folder", tarball.display()),
                "make the tarball with `npm pack` or `pnpm pack`",
            )
        })?;
        let manifests = scopes
            .iter()
            .filter_map(|(folder, scope)| Some((paths::join(folder, "package.json")?, scope.text.clone())));
        Ok(Self {
            resolver: Resolver::new(files.clone(), manifests.collect()),
            manifest: Manifest::parse(&manifest_bytes, &format!("{}: package.json", tarball.display()))?,
            files,
            digest,
            patches: BTreeMap::new(),
            entries: Vec::new(),
            scripts: BTreeMap::new(),
            credentials: scanner.finish(),
            hashes,
            scopes,
            has_repeated_files,
            tarball: tarball.to_owned(),
            _temporary: None,
        })
    }

    fn load_patches(&mut self, tarball: &Path) -> Result<(), Diagnostic> {
        let wanted: BTreeSet<_> = self.patch_paths().filter(|path| self.files.contains(path)).collect();
        tarball::each_file(tarball, |path, content| {
            if wanted.contains(path) {
                let bytes = tarball::read_up_to(content, MAX_MANIFEST_BYTES + 1)?;
                self.patches.insert(path.to_owned(), patch::parse(&bytes));
            }
            let is_done = self.patches.len() == wanted.len() && !self.has_repeated_files;
            Ok(if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })
    }

    fn patch_paths(&self) -> impl Iterator<Item = String> {
        self.manifest.bundle_patches().into_iter().filter_map(|declared| paths::join("", &declared))
    }

    /// Each row with its file, in the order that the host applies them.
    fn patch_rows(&self) -> impl Iterator<Item = (&str, &Row)> {
        let mut seen = HashSet::new();
        (self.patch_paths().filter_map(|path| self.patches.get_key_value(&path)))
            .filter(move |(path, _)| seen.insert(*path))
            .flat_map(|(path, rows)| rows.iter().flatten().map(|row| (path.as_str(), row)))
    }
}
