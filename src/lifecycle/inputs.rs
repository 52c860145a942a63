//! A plugin on its way from what the user named to what the host installs.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use serde::Serialize;
use tokio::sync::OnceCell;

use crate::gateway::{Gateway, registry_problem};
use crate::plugin::{Build, GitCheckout, Ignored, Login, Manifest, Package, Project, Source, SourceMaps, fetch_git};
use crate::report::SubjectIdentity;
use crate::support::diagnostic::{Code, Diagnostic};

/// A source, fetched at most once for all attempts.
pub struct Input {
    /// As the user wrote it.
    pub text: String,
    pub source: Source,
    fetched: OnceCell<Result<Fetched, Diagnostic>>,
}

pub enum Fetched {
    Project(Project),
    Git { checkout: GitCheckout, subdirectory: Option<String> },
    Tarball { path: PathBuf, package: Arc<Package> },
    Npm { spec: String, package: Arc<Package> },
}

/// The sources that a run installs.
pub struct Inputs {
    pub subject: Input,
    /// The version to update from.
    pub previous: Option<Input>,
    /// In the order of `scenario.with`.
    pub companions: Vec<Input>,
}

/// The same, fetched.
pub struct Sources<'a> {
    pub subject: &'a Fetched,
    pub previous: Option<&'a Fetched>,
    pub companions: Vec<&'a Fetched>,
}

/// A plugin inside the sandbox, with what its tarball holds.
pub struct Packed {
    pub package: Arc<Package>,
    pub maps: Rc<SourceMaps>,
    pub installable: Installable,
}

/// What `dsh plugin add` needs of a package.
pub struct Installable {
    pub package: PackageId,
    pub spec: String,
    /// Tarballs of workspace siblings, by name, which the registry may not have yet.
    pub siblings: Vec<(String, String)>,
}

#[derive(Clone, Serialize)]
pub struct PackageId {
    pub name: String,
    pub version: String,
    pub declares_bundle: bool,
}

impl std::fmt::Display for PackageId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}@{}", self.name, self.version)
    }
}

impl Installable {
    /// Those of the sandbox that hold its files.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        let paths = [&self.spec].into_iter().chain(self.siblings.iter().map(|(_, path)| path));
        paths.filter_map(|spec| match spec.strip_prefix("git+file://") {
            Some(repository) => repository.split('#').next(),
            None => spec.rsplit_once('/').map(|(folder, _)| folder).filter(|folder| folder.starts_with('/')),
        })
    }
}

impl Packed {
    pub fn new(package: Arc<Package>, spec: String) -> Self {
        let Manifest { name, version, .. } = &package.manifest;
        let id = PackageId {
            name: name.clone(),
            version: version.clone(),
            declares_bundle: !package.manifest.bundle_patches().is_empty(),
        };
        let maps = Rc::new(SourceMaps::new(Arc::clone(&package), None));
        Self { package, maps, installable: Installable { package: id, spec, siblings: Vec::new() } }
    }

    /// With the maps that this build left.
    pub fn built_by(self, build: Build) -> Self {
        Self { maps: Rc::new(SourceMaps::new(Arc::clone(&self.package), Some(build))), ..self }
    }

    pub fn id(&self) -> &PackageId {
        &self.installable.package
    }

    pub fn name(&self) -> &str {
        &self.id().name
    }
}

impl Inputs {
    pub fn all(&self) -> impl Iterator<Item = &Input> {
        [&self.subject].into_iter().chain(&self.previous).chain(&self.companions)
    }

    pub async fn fetch(&self, gateway: &Gateway) -> Result<Sources<'_>, Diagnostic> {
        let mut sources =
            Sources { subject: self.subject.fetch(gateway).await?, previous: None, companions: Vec::new() };
        if let Some(previous) = &self.previous {
            sources.previous = Some(previous.fetch(gateway).await?);
        }
        for companion in &self.companions {
            sources.companions.push(companion.fetch(gateway).await.map_err(|problem| problem.when("for a companion"))?);
        }
        Ok(sources)
    }
}

impl Input {
    /// Reads a local source now, so that a bad one is refused before anything starts.
    /// `include` has globs of files that go in although Git ignores them.
    pub fn new(text: String, source: Source, leave_out: &[PathBuf], include: &[String]) -> Result<Self, Diagnostic> {
        let fetched = match &source {
            Source::Directory(directory) => Some(Fetched::Project(Project::including(directory, leave_out, include)?)),
            Source::Tarball(path) => {
                Some(Fetched::Tarball { path: path.clone(), package: Arc::new(Package::read(path)?) })
            }
            Source::Npm { .. } | Source::Git { .. } => None,
        };
        Ok(Self { text, source, fetched: OnceCell::new_with(fetched.map(Ok)) })
    }

    /// A folder that the report names as its subject, and that is no plugin.
    pub fn unread(folder: PathBuf) -> Self {
        Self { text: folder.display().to_string(), source: Source::Directory(folder), fetched: OnceCell::new() }
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        self.fetched.get()?.as_ref().ok().map(Fetched::manifest)
    }

    /// What becomes of the files that Git ignores, if this is a directory.
    pub fn ignored(&self) -> Option<&Ignored> {
        if let Some(Ok(Fetched::Project(project))) = self.fetched.get() { Some(&project.ignored) } else { None }
    }

    /// Where package managers look for a directory's `.npmrc`: at the root of its workspace, if it has one.
    pub fn project_root(&self) -> Option<PathBuf> {
        let (Source::Directory(directory), Some(Ok(Fetched::Project(project)))) = (&self.source, self.fetched.get())
        else {
            return None;
        };
        let depth = project.depth();
        Some(dunce::canonicalize(directory).ok()?.ancestors().nth(depth)?.to_owned())
    }

    pub async fn fetch(&self, gateway: &Gateway) -> Result<&Fetched, Diagnostic> {
        self.fetched.get_or_init(|| fetch_remote(self.source.clone(), gateway)).await.as_ref().map_err(Clone::clone)
    }

    pub fn identity(&self) -> SubjectIdentity {
        let (source_digest, git_commit) = match self.fetched.get() {
            Some(Ok(Fetched::Project(project))) => (project.digest.clone(), project.git_commit.clone()),
            Some(Ok(Fetched::Git { checkout, .. })) => (checkout.project.digest.clone(), Some(checkout.commit.clone())),
            Some(Ok(Fetched::Tarball { package, .. } | Fetched::Npm { package, .. })) => (package.digest.clone(), None),
            _ => (String::new(), None),
        };
        let (package_name, package_version) =
            self.manifest().map(|manifest| (manifest.name.clone(), manifest.version.clone())).unwrap_or_default();
        let (input, kind, mutable) = (self.text.clone(), self.source.kind(), self.source.is_mutable());
        SubjectIdentity { input, kind, package_name, package_version, source_digest, git_commit, mutable }
    }
}

impl Fetched {
    pub fn manifest(&self) -> &Manifest {
        match self {
            Self::Project(project) | Self::Git { checkout: GitCheckout { project, .. }, .. } => &project.manifest,
            Self::Tarball { package, .. } | Self::Npm { package, .. } => &package.manifest,
        }
    }
}

async fn fetch_remote(source: Source, gateway: &Gateway) -> Result<Fetched, Diagnostic> {
    match source {
        Source::Npm { name, selector } => {
            let missing = |fault| registry_problem(&fault, Code::SourceInvalid);
            let metadata = gateway.npm_metadata(&name, &selector).await.map_err(missing)?;
            let version = select_version(&metadata, &selector)
                .ok_or_else(|| Code::SourceInvalid.because(format!("the registry has no {name}@{selector}")))?;
            let tarball = gateway.npm_tarball(&name, &version).await.map_err(missing)?;
            let package = Arc::new(blocking(move || Package::read(&tarball.path)).await?);
            Ok(Fetched::Npm { spec: format!("{name}@{version}"), package })
        }
        Source::Git { url, reference, subdirectory } => {
            let inside = subdirectory.clone();
            let login = if gateway.is_anonymous() { Login::Anonymous } else { Login::User };
            let checkout = blocking(move || fetch_git(&url, reference.as_deref(), inside.as_deref(), login)).await?;
            Ok(Fetched::Git { checkout, subdirectory })
        }
        Source::Directory(path) | Source::Tarball(path) => {
            Err(Code::SourceUnavailable.because(format!("{} was not read", path.display())))
        }
    }
}

fn select_version(metadata: &serde_json::Value, selector: &str) -> Option<String> {
    let (exact, versions) =
        (metadata["dist-tags"][selector].as_str().unwrap_or(selector), metadata["versions"].as_object()?);
    if versions.contains_key(exact) {
        return Some(exact.to_owned());
    }
    let range = nodejs_semver::Range::parse(selector).ok()?;
    let parsed = versions.keys().filter_map(|text| Some((nodejs_semver::Version::parse(text).ok()?, text)));
    parsed.filter(|(version, _)| range.satisfies(version)).max().map(|(_, text)| text.clone())
}

pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Diagnostic> + Send + 'static,
) -> Result<T, Diagnostic> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Code::SourceUnavailable.because(error.to_string()))?
}
