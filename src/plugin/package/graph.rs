//! Which scripts a package's entries lead to.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::Path;

use super::entries::Entry;
use super::resolve::{Loader, Resolution};
use super::script::{self, Reference, Script, Usage};
use super::{Package, tarball};
use crate::plugin::paths;
use crate::support::diagnostic::Diagnostic;
use crate::support::text::decode;

/// A gzip stream has no index, so an import of an earlier file costs another pass. After this many, one last pass
/// parses every script, which keeps the work linear however long the chain of imports is.
const SELECTIVE_PASSES: usize = 3;

impl Package {
    pub(super) fn load_scripts(&mut self, tarball: &Path) -> Result<(), Diagnostic> {
        let mut wanted: BTreeSet<String> =
            self.entries.iter().filter_map(|entry| self.script_at(&entry.target)).map(str::to_owned).collect();
        for pass in 0..=SELECTIVE_PASSES {
            if wanted.is_empty() {
                break;
            }
            let takes_all = pass == SELECTIVE_PASSES || self.has_repeated_files;
            tarball::each_file(tarball, |path, content| {
                let is_new = self.has_repeated_files || !self.scripts.contains_key(path);
                let is_wanted = wanted.remove(path) || (takes_all && is_new);
                if let Some(format) = self.format_of(path).filter(|_| is_wanted) {
                    let bytes = tarball::read_up_to(content, script::MAX_SOURCE_BYTES + 1)?;
                    let script = Script::parse(path, &decode(&bytes), format);
                    let loaded: Vec<_> = script.references.iter().filter_map(|it| self.loaded_by(path, it)).collect();
                    self.scripts.insert(path.to_owned(), script);
                    wanted.extend(loaded.into_iter().filter(|file| !self.scripts.contains_key(file)));
                }
                Ok(if wanted.is_empty() && !takes_all { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
        }
        Ok(())
    }

    pub(in crate::plugin) fn target_of(&self, from: &str, reference: &Reference) -> Resolution {
        match reference.usage {
            Usage::Import => self.resolve(from, &reference.specifier, Loader::Import),
            Usage::Require => self.resolve(from, &reference.specifier, Loader::Require),
            Usage::Run | Usage::Read | Usage::Manage => self.resolve_url(paths::parent(from), &reference.specifier),
        }
    }

    /// The scripts that the chosen entries lead to by the chosen references.
    pub(in crate::plugin) fn reachable(
        &self,
        starts_at: impl Fn(&Entry) -> bool,
        follows: impl Fn(&Reference) -> bool,
    ) -> BTreeSet<&str> {
        let entries = self.entries.iter().filter(|entry| starts_at(entry));
        let mut waiting: Vec<_> =
            entries.filter_map(|entry| self.script_at(&entry.target)).map(str::to_owned).collect();
        let mut reached = BTreeSet::new();
        while let Some(path) = waiting.pop() {
            if let Some((path, script)) = self.scripts.get_key_value(&path)
                && reached.insert(path.as_str())
            {
                let followed = script.references.iter().filter(|reference| follows(reference));
                waiting.extend(followed.filter_map(|reference| self.loaded_by(path, reference)));
            }
        }
        reached
    }

    fn loaded_by(&self, from: &str, reference: &Reference) -> Option<String> {
        let runs_it = matches!(reference.usage, Usage::Import | Usage::Require | Usage::Run);
        self.script_at(&runs_it.then(|| self.target_of(from, reference))?).map(str::to_owned)
    }

    fn script_at<'r>(&self, resolution: &'r Resolution) -> Option<&'r str> {
        match resolution {
            Resolution::File(path) if self.format_of(path).is_some() => Some(path),
            _ => None,
        }
    }
}
