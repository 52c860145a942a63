//! A plugin on its way from what the user named to what the host installs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::OnceCell;

use crate::finding::{Code, Problem};
use crate::gateway::Gateway;
use crate::report::SubjectIdentity;
use crate::subject::{
    GitCheckout, Login, Manifest, Package, Project, Source, SubjectError, SubjectErrorKind, fetch_git,
};
use crate::workbench::registry_problem;

/// A source, fetched at most once for all attempts and all its clones.
#[derive(Clone)]
pub struct Input {
    /// As the user wrote it.
    pub text: String,
    pub source: Source,
    fetched: Arc<OnceCell<Result<Fetched, Problem>>>,
}

pub enum Fetched {
    Project(Project),
    Git { checkout: GitCheckout, subdirectory: Option<String> },
    Tarball { path: PathBuf, package: Arc<Package> },
    Npm { spec: String, package: Arc<Package> },
}

/// A plugin inside the sandbox, ready for `dsh plugin add`.
pub struct Packed {
    pub package: Arc<Package>,
    pub spec: String,
    /// Tarballs of workspace siblings, by name, which the registry may not have yet.
    pub siblings: Vec<(String, String)>,
    /// False for a companion and for the version that is updated from, whose faults the author cannot mend.
    pub is_subject: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Subject,
    Previous,
    /// Counted from 1.
    Companion(usize),
}

impl Packed {
    pub fn name(&self) -> &str {
        &self.package.manifest.name
    }

    pub fn label(&self) -> String {
        format!("{}@{}", self.name(), self.package.manifest.version)
    }
}

impl Input {
    /// Reads a local source now, so that a bad one is refused before anything starts.
    pub fn new(text: String, source: Source, leave_out: &[PathBuf]) -> Result<Self, SubjectError> {
        let fetched = match &source {
            Source::Directory(directory) => Some(Fetched::Project(Project::from_directory(directory, leave_out)?)),
            Source::Tarball(path) => {
                Some(Fetched::Tarball { path: path.clone(), package: Arc::new(Package::read(path)?) })
            }
            Source::Npm { .. } | Source::Git { .. } => None,
        };
        Ok(Self { text, source, fetched: Arc::new(OnceCell::new_with(fetched.map(Ok))) })
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        self.fetched.get()?.as_ref().ok().map(Fetched::manifest)
    }

    /// Where package managers look for a directory's `.npmrc`: at the root of its workspace, if it has one.
    pub fn project_root(&self) -> Option<PathBuf> {
        let (Source::Directory(directory), Some(Ok(Fetched::Project(project)))) = (&self.source, self.fetched.get())
        else {
            return None;
        };
        let depth = project.package_dir.split('/').filter(|part| *part != ".").count();
        Some(directory.canonicalize().ok()?.ancestors().nth(depth)?.to_owned())
    }

    pub async fn fetch(&self, gateway: &Gateway) -> Result<&Fetched, Problem> {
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

async fn fetch_remote(source: Source, gateway: &Gateway) -> Result<Fetched, Problem> {
    match source {
        Source::Npm { name, selector } => {
            let missing = |fault| registry_problem(&fault, Code::SourceInvalid);
            let metadata = gateway.npm_metadata(&name, &selector).await.map_err(missing)?;
            let version = select_version(&metadata, &selector)
                .ok_or_else(|| Code::SourceInvalid.because(format!("the registry has no {name}@{selector}")))?;
            let tarball = gateway.npm_tarball(&name, &version).await.map_err(missing)?;
            Ok(Fetched::Npm { spec: format!("{name}@{version}"), package: read_package(&tarball.path).await? })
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

pub async fn read_package(tarball: &Path) -> Result<Arc<Package>, Problem> {
    let tarball = tarball.to_owned();
    blocking(move || Package::read(&tarball).map(Arc::new)).await
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, SubjectError> + Send + 'static,
) -> Result<T, Problem> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| Code::SourceUnavailable.because(error.to_string()))?.map_err(
        |SubjectError { cause, fix, kind }| {
            let code = match kind {
                SubjectErrorKind::Input => Code::SourceInvalid,
                SubjectErrorKind::Machine => Code::SourceUnavailable,
            };
            code.because(cause).with_fix(fix)
        },
    )
}
