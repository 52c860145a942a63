//! A packed plugin, with its workspace siblings and the source maps that its build left.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use flate2::read::GzDecoder;
use serde::{Deserialize, Serialize};

use crate::lifecycle::inputs::{Packed, blocking};
use crate::lifecycle::stages::package::{PackNotes, TARBALL_LIMIT};
use crate::plugin::{Build, Package, Project};
use crate::sandbox::{Sandbox, UploadMode};
use crate::support::cache::Folder;
use crate::support::diagnostic::Diagnostic;
use crate::support::redact::Canary;
use crate::support::scratch::Scratch;

/// With no lockfile, a new release of a dependency can change what the same source builds.
const UNLOCKED_LIFETIME: Duration = Duration::from_secs(3600);
const CHUNK_BYTES: u64 = 1 << 20;
/// More than any spelling of the canary.
const OVERLAP_BYTES: usize = 256;

#[derive(Serialize, Deserialize)]
struct Kept {
    /// Each package's name, and its tarball's path in the folder where it was packed. The plugin's is the first.
    tarballs: Vec<(String, String)>,
    /// Where the package was built, as its maps may name it.
    built_in: String,
    loose_maps: Vec<String>,
    was_built_first: bool,
    expires: Option<SystemTime>,
}

/// `pack_dir` is the folder in the sandbox where a fresh build would have left the tarballs.
pub async fn restore(
    sandbox: &Sandbox,
    pack_dir: &str,
    folder: &Folder,
    project: &Project,
    notes: &mut PackNotes,
) -> Result<Option<Packed>, Diagnostic> {
    let Some(kept) = folder.open::<Kept>().filter(|it| it.expires.is_none_or(|time| SystemTime::now() < time)) else {
        return Ok(None);
    };
    // Copies, since the run reads them until its end, and another run may replace the entry meanwhile.
    let copy_all = || -> io::Result<_> {
        let (packed, mut build) = (Scratch::new()?, Build::new(project, kept.built_in.clone(), Scratch::new()?));
        fs::copy(folder.path.join(tarball_name(0)), packed.path().join(tarball_name(0)))?;
        for (number, path) in kept.loose_maps.iter().enumerate() {
            let copy = build.scratch.path().join(map_name(number));
            fs::copy(folder.path.join(map_name(number)), &copy)?;
            build.loose_maps.insert(path.clone(), copy);
        }
        Ok((packed, build))
    };
    let Ok((scratch, build)) = copy_all() else { return Ok(None) };
    let read = blocking(move || Package::read_temporary(&scratch.path().join(tarball_name(0)), scratch));
    let mut tarballs: Vec<_> =
        kept.tarballs.into_iter().map(|(name, path)| (name, format!("{pack_dir}/{path}"))).collect();
    for (number, (_, path)) in tarballs.iter().enumerate() {
        sandbox.agent.upload(&folder.path.join(tarball_name(number)), path, UploadMode::File).await?;
    }
    let (Ok(package), false) = (read.await, tarballs.is_empty()) else { return Ok(None) };
    let mut packed = Packed::new(Arc::new(package), tarballs.remove(0).1);
    packed.installable.siblings = tarballs;
    notes.was_built_first = kept.was_built_first;
    Ok(Some(packed.built_by(build)))
}

pub async fn keep(
    sandbox: &Sandbox,
    pack_dir: &str,
    folder: &Folder,
    packed: &Packed,
    notes: &PackNotes,
) -> Result<(), Diagnostic> {
    let Some(build) = packed.maps.build() else { return Ok(()) };
    let unwritable = |error| Diagnostic::no_storage(&folder.path, error);
    folder.clear()?;
    let (own, mut tarballs) = ((packed.name().to_owned(), packed.installable.spec.clone()), Vec::new());
    for (number, (name, path)) in [&own].into_iter().chain(&packed.installable.siblings).enumerate() {
        let copy = folder.path.join(tarball_name(number));
        sandbox.agent.download(path, TARBALL_LIMIT, &copy).await?;
        // A later run has another canary, and would not know this one when the plugin gives it away.
        if holds(&copy, sandbox.evidence.canary()).map_err(unwritable)? {
            return folder.clear();
        }
        tarballs.push((name.clone(), path.strip_prefix(&format!("{pack_dir}/")).unwrap_or(path).to_owned()));
    }
    for (number, copy) in build.loose_maps.values().enumerate() {
        fs::copy(copy, folder.path.join(map_name(number))).map_err(unwritable)?;
    }
    folder.seal(Kept {
        tarballs,
        built_in: build.folder.clone(),
        loose_maps: build.loose_maps.keys().cloned().collect(),
        was_built_first: notes.was_built_first,
        expires: notes.has_unlocked_dependencies.then(|| SystemTime::now() + UNLOCKED_LIFETIME),
    })
}

fn tarball_name(number: usize) -> String {
    format!("{number}.tgz")
}

fn map_name(number: usize) -> String {
    format!("{number}.map")
}

fn holds(tarball: &Path, canary: &Canary) -> io::Result<bool> {
    let (mut content, mut window) = (GzDecoder::new(File::open(tarball)?), Vec::new());
    while content.by_ref().take(CHUNK_BYTES).read_to_end(&mut window)? > 0 {
        if canary.find(&window).is_some() {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(OVERLAP_BYTES));
    }
    Ok(false)
}
