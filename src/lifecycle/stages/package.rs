//! Brings a plugin into the sandbox as its users would get it, packing it as publishing would where it is source.

use std::sync::Arc;

use serde::Serialize;

use super::pack_dir::PackDir;
pub use super::reuse::dependencies::unpack_ahead;
use super::reuse::{SideEffects, tarball};
use crate::lifecycle::builds::{BuildFolders, Builds};
use crate::lifecycle::checks::pack::{InstallFailure, explain, is_unfinished, needs_build};
use crate::lifecycle::inputs::{Fetched, Packed, blocking};
use crate::lifecycle::testbed::Testbed;
use crate::plugin::{Build, MAX_MAP_BYTES, Manifest, Package, Packing, Project};
use crate::report::SourceKind;
use crate::sandbox::observe::kill_all;
use crate::sandbox::protocol::FindMaps;
use crate::sandbox::{Ran, Sandbox, UploadMode};
use crate::support::cache::Folder;
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::scratch::Scratch;

pub(super) const TARBALL_LIMIT: u64 = 2 * 1024 * 1024 * 1024;
const LOOSE_MAPS: usize = 1000;
const LOOSE_MAPS_LIMIT: u64 = 128 << 20;

/// The subject's tarball.
#[derive(Serialize)]
pub struct Tarball {
    #[serde(skip)]
    pub package: Arc<Package>,
    pub source: SourceKind,
    /// A script of the source that looks like its build, and has not been run.
    pub build_script: Option<&'static str>,
}

/// What happened on the way to a tarball, whether or not one came of it.
#[derive(Default, Serialize)]
pub struct PackNotes {
    pub last_command: Option<Arc<Ran>>,
    pub omitted_links: Vec<String>,
    pub skipped_scripts: Vec<SkippedScript>,
    /// Why the files that were already built were packed.
    pub failed_build: Option<Diagnostic>,
    /// The tarball was whole only once the `build` script had run.
    pub was_built_first: bool,
    /// Packages were installed for the build, and no lockfile says which.
    pub has_unlocked_dependencies: bool,
    /// The build's dependencies could not be installed as the project has them.
    pub had_install_failure: bool,
    pub reused: Option<Reused>,
    /// Where its build's dependencies are kept, if they are.
    #[serde(skip)]
    pub kept_dependencies: Option<Folder>,
}

#[derive(Clone, Copy, Serialize, strum::Display)]
pub enum Reused {
    #[strum(to_string = "tarball")]
    Tarball,
    #[strum(to_string = "build dependencies")]
    Dependencies,
}

/// What is needed to pack a project.
#[derive(Clone, Copy)]
pub struct Packer<'a> {
    pub bed: &'a Testbed,
    /// The scenario's `subject.build`.
    pub build: Option<&'a str>,
    /// `None` if this attempt builds for itself alone.
    pub builds: Option<&'a Builds>,
    /// Stands for all that a build can see besides its source and its command.
    pub conditions: &'a str,
    pub announce: &'a dyn Fn(&str),
}

/// A publishing script that runs checks, and failed.
#[derive(Serialize)]
pub struct SkippedScript {
    pub package: String,
    pub script: &'static str,
    pub failure: Diagnostic,
}

impl Tarball {
    pub fn of(plugin: &Packed, source: &Fetched) -> Self {
        let build_script = ["compile", "bundle"].into_iter().find(|name| source.manifest().script(name).is_some());
        let source = match source {
            Fetched::Project(_) => SourceKind::LocalDirectory,
            Fetched::Git { .. } => SourceKind::Git,
            Fetched::Tarball { .. } => SourceKind::Tarball,
            Fetched::Npm { .. } => SourceKind::Npm,
        };
        Self { package: Arc::clone(&plugin.package), source, build_script }
    }
}

/// Each kind of source is installed by the spec that its users would type.
pub async fn package(packer: Packer<'_>, source: &Fetched, folder: &str) -> (Result<Packed, Diagnostic>, PackNotes) {
    let (agent, folder) = (&packer.bed.sandbox.agent, format!("{}/{folder}", packer.bed.layout.scratch));
    let mut notes = PackNotes::default();
    let packed = async {
        match source {
            Fetched::Npm { spec, package } => Ok(Packed::new(Arc::clone(package), spec.clone())),
            Fetched::Tarball { path, package } => {
                let spec = format!("{folder}/plugin.tgz");
                agent.upload(path, &spec, UploadMode::File).await?;
                Ok(Packed::new(Arc::clone(package), spec))
            }
            Fetched::Project(project) => packer.pack_once(project, true, &folder, &mut notes).await,
            Fetched::Git { checkout, subdirectory } => {
                let repository = format!("{folder}/repository.git");
                agent.upload_from(checkout.repository.reader(), &repository, UploadMode::Archive).await?;
                let inside = subdirectory.as_ref().map(|path| format!("&path:/{}", path.trim_start_matches('/')));
                let spec = format!("git+file://{repository}#{}{}", checkout.commit, inside.unwrap_or_default());
                // A user who installs from Git runs no build but `prepare`.
                let packed =
                    Packer { build: None, ..packer }.pack_once(&checkout.project, false, &folder, &mut notes).await?;
                Ok(Packed { maps: packed.maps, ..Packed::new(packed.package, spec) })
            }
        }
    };
    (packed.await, notes)
}

impl Packer<'_> {
    /// Packs the project, unless that has been done already. `is_published` is false for a Git source.
    async fn pack_once(
        self,
        project: &Project,
        is_published: bool,
        folder: &str,
        notes: &mut PackNotes,
    ) -> Result<Packed, Diagnostic> {
        let (sandbox, packing) = (&self.bed.sandbox, Packing::new(project, self.build, is_published));
        notes.omitted_links.clone_from(&project.omitted_links);
        let conditions = format!("{} {:?} {is_published}", self.conditions, self.build);
        let Some(BuildFolders { tarball: kept, dependencies }) =
            self.builds.and_then(|it| it.folders(project, &conditions))
        else {
            return self.pack_afresh(project, packing, folder, None, notes).await;
        };
        // An unconfined sandbox has other paths each time, and installed packages hold their paths.
        let dependencies = dependencies.filter(|_| sandbox.abilities.confines);
        notes.kept_dependencies.clone_from(&dependencies);
        let mut has_waited = false;
        let on_wait = || {
            has_waited = true;
            (self.announce)("waiting for another attempt to pack it");
        };
        let lock = kept.lock(on_wait).await.ok();
        if let Some(packed) = tarball::restore(sandbox, folder, &kept, project, notes).await? {
            notes.reused = Some(Reused::Tarball);
            return Ok(packed);
        }
        // The build that this one waited for kept nothing. Those behind it need not fail one after the other.
        let lock = lock.filter(|_| !has_waited);

        let effects = SideEffects::watch(self.bed).await?;
        let dependencies = dependencies.as_ref().map(|it| (it, &effects));
        let packed = self.pack_afresh(project, packing, folder, dependencies, notes).await?;
        let is_plain = notes.failed_build.is_none() && notes.skipped_scripts.is_empty() && !notes.had_install_failure;
        if lock.is_some() && is_plain && effects.are_absent().await.unwrap_or(false) {
            let _ = tarball::keep(sandbox, folder, &kept, &packed, notes).await;
        }
        Ok(packed)
    }

    async fn pack_afresh(
        self,
        project: &Project,
        packing: Packing<'_>,
        folder: &str,
        dependencies: Option<(&Folder, &SideEffects<'_>)>,
        notes: &mut PackNotes,
    ) -> Result<Packed, Diagnostic> {
        let mut dir = PackDir::set_up(self.bed, self.announce, project, packing, folder).await?;
        dir.kept_dependencies = dependencies;
        let packed = pack_building_if_needed(&mut dir, project, notes).await;
        notes.last_command = dir.last.take();
        notes.reused = dir.has_reused.get().then_some(Reused::Dependencies);
        notes.has_unlocked_dependencies = project.lockfile.is_none() && !dir.packing.installs().is_empty();
        with_build(packed?, &dir, project).await
    }
}

/// Many authors keep their source maps out of the tarball, so those are taken from where the build left them.
async fn with_build(packed: Packed, dir: &PackDir<'_>, project: &Project) -> Result<Packed, Diagnostic> {
    let (agent, folder) = (&dir.sandbox.agent, dir.path_of(&project.package_dir));
    let scratch = Scratch::new().map_err(Diagnostic::no_temporary_storage)?;
    let mut build = Build::new(project, folder.clone(), scratch);
    // A map that cannot be had only leaves a finding at the line of the packed code.
    let found = agent.call(FindMaps { path: folder.clone() }).await.unwrap_or_default();
    let mut room = LOOSE_MAPS_LIMIT;
    for (number, path) in
        found.into_iter().filter(|path| !packed.package.files.contains(path)).enumerate().take(LOOSE_MAPS)
    {
        let copy = build.scratch.path().join(number.to_string());
        if agent.download(&format!("{folder}/{path}"), MAX_MAP_BYTES.min(room), &copy).await.is_ok() {
            room = room.saturating_sub(copy.metadata().map_or(0, |it| it.len()));
            build.loose_maps.insert(path, copy);
        }
    }
    Ok(packed.built_by(build))
}

/// Many authors build by hand before they publish.
async fn pack_building_if_needed(
    dir: &mut PackDir<'_>,
    project: &Project,
    notes: &mut PackNotes,
) -> Result<Packed, Diagnostic> {
    let has_installed = !dir.packing.installs().is_empty();
    let mut install_failure = dir.install_dependencies().await?;
    let packed = pack(dir, project, install_failure.as_ref(), notes).await?;
    if !dir.packing.can_build_first() || !needs_build(&packed.package) {
        return Ok(packed);
    }
    dir.packing.builds_first = true;
    dir.pretend_repository(project).await?;
    if !has_installed {
        install_failure = dir.install_dependencies().await?;
    }
    let built = pack(dir, project, install_failure.as_ref(), notes).await?;
    notes.was_built_first = !needs_build(&built.package);
    Ok(built)
}

async fn pack(
    dir: &PackDir<'_>,
    project: &Project,
    install_failure: Option<&InstallFailure>,
    notes: &mut PackNotes,
) -> Result<Packed, Diagnostic> {
    let outside = dir.packing.outside_dependency();
    notes.had_install_failure |= install_failure.is_some();
    let is_installed = outside.is_none() && install_failure.is_none_or(|failure| failure.is_worked_around);
    let explain = |problem| explain(problem, install_failure, outside.as_deref());

    let mut siblings = Vec::new();
    for (index, sibling) in project.siblings.iter().enumerate() {
        let name = format!("sibling-{index}");
        let tarball = build_and_pack(dir, &sibling.dir, &sibling.manifest, &name, is_installed, notes).await;
        siblings.push((sibling.manifest.name.clone(), tarball.map_err(explain)?));
    }
    let cannot_build = outside.is_some() || install_failure.is_some_and(|failure| failure.is_unobtainable);
    let mut packed =
        match build_and_pack(dir, &project.package_dir, &project.manifest, "packed", is_installed, notes).await {
            Ok(spec) => read_tarball(dir.sandbox, spec).await?,
            // Files that are already built will do, if none is missing.
            Err(problem) if cannot_build && matches!(problem.code, Code::PackageFailed | Code::NetworkUnreachable) => {
                let Ok(spec) = dir.pack_unbuilt(project).await else { return Err(explain(problem)) };
                let packed = read_tarball(dir.sandbox, spec).await?;
                if is_unfinished(&packed.package) {
                    return Err(explain(problem));
                }
                notes.failed_build = Some(explain(problem));
                packed
            }
            Err(problem) => return Err(explain(problem)),
        };
    packed.installable.siblings = siblings;
    Ok(packed)
}

/// Returns the tarball's path. Without the dependencies, a script's failure says nothing about its checks.
async fn build_and_pack(
    dir: &PackDir<'_>,
    directory: &str,
    manifest: &Manifest,
    name: &str,
    is_installed: bool,
    notes: &mut PackNotes,
) -> Result<String, Diagnostic> {
    let packing = &dir.packing;
    let build = async |argv: Option<Vec<String>>| {
        let Some(argv) = argv else { return Ok(()) };
        let what = format!("`{}`", argv.last().map_or("", String::as_str));
        dir.succeed("build", directory, argv, &what).await
    };
    let may_pass_over = |script, problem: &Diagnostic| {
        is_installed
            && matches!(problem.code, Code::PackageFailed | Code::NetworkUnreachable)
            && packing.runs_checks(manifest, script)
    };
    let mut skip = |script, failure| {
        notes.skipped_scripts.retain(|known| (&known.package, known.script) != (&manifest.name, script));
        notes.skipped_scripts.push(SkippedScript { package: manifest.name.clone(), script, failure });
    };

    build(packing.plain_build(manifest).filter(|_| packing.builds_first)).await?;
    match build(packing.build_command(manifest)).await {
        Err(problem) if may_pass_over("prepublishOnly", &problem) => {
            build(packing.plain_build(manifest)).await?;
            skip("prepublishOnly", problem);
        }
        built => built?,
    }
    match dir.pack(directory, name).await {
        Err(problem) if may_pass_over("prepack", &problem) => {
            build(packing.plain_build(manifest)).await?;
            dir.succeed("edit-manifest", directory, Packing::delete_scripts(&["prepack"]), "packing").await?;
            let tarball = dir.pack(directory, name).await?;
            skip("prepack", problem);
            Ok(tarball)
        }
        packed => packed,
    }
}

async fn read_tarball(sandbox: &Sandbox, spec: String) -> Result<Packed, Diagnostic> {
    // Nothing that the build left running may change the tarball, or be taken for the plugin's process.
    kill_all(&sandbox.agent).await?;

    let scratch = Scratch::new().map_err(Diagnostic::no_temporary_storage)?;
    let copy = scratch.path().join("plugin.tgz");
    sandbox.agent.download(&spec, TARBALL_LIMIT, &copy).await?;
    match blocking(move || Package::read_temporary(&copy, scratch)).await {
        Ok(package) => Ok(Packed::new(Arc::new(package), spec)),
        Err(problem) if problem.code == Code::SourceInvalid => {
            Err(problem.after("the packed tarball is unusable: ").recoded(Code::PackageFailed))
        }
        Err(problem) => Err(problem),
    }
}
