//! The folder that a call may read from and write to.

use std::path::{Path, PathBuf};

use url::Url;

use crate::lifecycle::{Input, Plan};
use crate::plugin::Source;
use crate::support::diagnostic::Diagnostic;
use crate::support::files::{destination, typed_path};

#[derive(Clone)]
pub struct Workspace {
    /// Canonical.
    root: PathBuf,
}

impl Workspace {
    pub fn open(folder: &Path) -> Result<Self, Diagnostic> {
        let refuse = |cause: String| {
            Diagnostic::input(
                format!("the workspace {} {cause}", folder.display()),
                "start in the project's directory, or give that to `mcp serve --workspace`",
            )
        };
        let root = dunce::canonicalize(folder).map_err(|error| refuse(format!("cannot be used: {error}")))?;
        if !root.is_dir() {
            return Err(refuse("is not a directory".to_owned()));
        }
        if root.parent().is_none() {
            return Err(refuse("is the root of the file system, which would confine nothing".to_owned()));
        }
        Ok(Self { root })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The last check, on what the run has really resolved and read.
    pub fn confine(&self, mut plan: Plan) -> Result<Plan, Diagnostic> {
        // The subject of a rehearsal is the user's own profile, whose place no argument can name.
        plan.inputs.all().skip(usize::from(plan.rehearsal.is_some())).try_for_each(|input| self.check_input(input))?;
        if !self.holds(&plan.output) {
            return Err(Diagnostic::input(
                format!("the reports' folder {} leads outside the workspace", plan.output.display()),
                "replace the symlink on the way to it with a directory",
            ));
        }
        // Like any other link out of the source, such a file is left out.
        plan.project_dir.take_if(|folder| !self.holds(&folder.join(".npmrc")));
        Ok(plan)
    }

    /// Looks at the text before it is parsed, since the parser's errors tell what lies near a wrong path.
    pub(super) fn check_source(&self, text: &str, base: &Path) -> Result<(), Diagnostic> {
        possible_paths(text, base).iter().try_for_each(|path| self.check_path(path, text))?;
        // The run refuses a source that does not parse, with the fix.
        Source::parse(text, base).map_or(Ok(()), |source| self.check_parsed(&source, text))
    }

    pub(super) fn check_path(&self, path: &Path, shown: &str) -> Result<(), Diagnostic> {
        if self.holds(path) {
            return Ok(());
        }
        Err(Diagnostic::input(
            format!("{shown} leads outside the workspace {}", self.root.display()),
            "name a path that stays inside it once symlinks are followed",
        ))
    }

    fn check_input(&self, input: &Input) -> Result<(), Diagnostic> {
        self.check_parsed(&input.source, &input.text)?;
        match input.project_root() {
            Some(root) if !self.holds(&root) => Err(Diagnostic::input(
                format!(
                    "{} is packed with the whole monorepo {}, which is outside the workspace",
                    input.text,
                    root.display()
                ),
                "make the monorepo's root the workspace, or pack the plugin and name its tarball",
            )),
            _ => Ok(()),
        }
    }

    fn check_parsed(&self, source: &Source, text: &str) -> Result<(), Diagnostic> {
        match source {
            Source::Directory(path) | Source::Tarball(path) => self.check_path(path, text),
            // Wherever a repository lies, its .git file or its alternates can lead anywhere.
            Source::Git { url, .. } if url.starts_with("file:") => Err(Diagnostic::input(
                format!("{text} is a local Git repository, which can refer to files outside the workspace"),
                "name a checkout or a tarball inside the workspace",
            )),
            _ if source.is_mutable() => Err(Diagnostic::input(
                format!("{text} {}", Source::MUTABLE),
                "name an exact version or a 40-digit commit; for a directory, start with ./",
            )),
            Source::Npm { .. } | Source::Git { .. } => Ok(()),
        }
    }

    fn holds(&self, path: &Path) -> bool {
        destination(path).is_some_and(|real| real.starts_with(&self.root))
    }
}

/// Every file that a source's text may stand for. For an npm or Git spec, that is an absent one below `base`.
fn possible_paths(text: &str, base: &Path) -> Vec<PathBuf> {
    let written = text.strip_prefix("file://").or(text.strip_prefix("file:")).unwrap_or(text);
    let locate = |written: &str| typed_path(written, base);
    let decoded = Url::parse(text).ok().filter(|_| text.starts_with("file:/")).and_then(|url| url.to_file_path().ok());
    match decoded {
        Some(path) if path.exists() => vec![path],
        decoded => [locate(written), locate(&written.replace('\\', "/"))].into_iter().chain(decoded).collect(),
    }
}
