//! A copy of a source tree inside the sandbox, and the commands that are run on it.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use super::reuse::SideEffects;
use super::reuse::dependencies::Dependencies;
use crate::dsh::{END_PNPM_WHEN_DONE, PNPM_VERSION};
use crate::lifecycle::checks::pack::{InstallFailure, failed_install, failed_step};
use crate::lifecycle::testbed::Testbed;
use crate::plugin::{Install, Packing, Project};
use crate::sandbox::{Command, Ran, Sandbox, UploadMode};
use crate::support::cache::Folder;
use crate::support::diagnostic::{Code, Diagnostic};

const INSTALLING: &str = "installing the dependencies";
/// Builds often ask Git for the commit, and the upload leaves `.git` out.
const STAND_IN_REPOSITORY: &str =
    "git init -q && git -c user.name=dsh-test -c user.email=dsh-test@sandbox.invalid commit -q --allow-empty -m source";

pub const SOURCE: &str = "source";
/// Beside the source. An install may write there too.
pub const OWN_FOLDERS: [&str; 2] = ["home", "tools"];

pub struct PackDir<'a> {
    pub sandbox: &'a Sandbox,
    announce: &'a dyn Fn(&str),
    /// The command that ran last.
    pub last: RefCell<Option<Arc<Ran>>>,
    pub packing: Packing<'a>,
    /// Where installed dependencies are kept, and what says whether an install may be.
    pub kept_dependencies: Option<(&'a Folder, &'a SideEffects<'a>)>,
    pub has_reused: Cell<bool>,
    folder: &'a str,
    /// Has its own home, so that what a build leaves is not taken for the plugin's residue.
    template: Command,
}

impl<'a> PackDir<'a> {
    pub async fn set_up(
        bed: &'a Testbed,
        announce: &'a dyn Fn(&str),
        project: &Project,
        packing: Packing<'a>,
        folder: &'a str,
    ) -> Result<Self, Diagnostic> {
        let (sandbox, source) = (&bed.sandbox, format!("{folder}/{SOURCE}"));
        let mut layout = bed.layout.clone();
        let (home, temporary) = (format!("{folder}/home"), format!("{folder}/tmp"));
        for (name, value) in [("HOME", &home), ("TMPDIR", &temporary)] {
            layout.set_env(name, value);
        }
        layout.move_dsh_home(format!("{home}/.dsh"));
        for (name, value) in packing.environment(&sandbox.registry_url) {
            layout.set_env(name, &value);
        }
        let mut template = layout.command(&[], Some(Duration::from_millis(bed.timeouts.install_ms)));
        template
            .env
            .entry("PATH".to_owned())
            .and_modify(|path| *path = format!("{folder}/tools/node_modules/.bin:{path}"));
        template.cwd = source.clone();
        sandbox.agent.write(&[&temporary], &[]).await?;
        layout.furnish_home(sandbox, &home).await?;
        sandbox.agent.upload_from(project.archive.reader(), &source, UploadMode::Archive).await?;

        let (last, has_reused) = Default::default();
        let dir = Self { sandbox, announce, last, packing, kept_dependencies: None, has_reused, folder, template };
        dir.pretend_repository(project).await.map(|()| dir)
    }

    /// `directory` is relative to the source tree.
    pub fn path_of(&self, directory: &str) -> String {
        format!("{}/{directory}", self.template.cwd).trim_end_matches("/.").to_owned()
    }

    pub async fn pretend_repository(&self, project: &Project) -> Result<(), Diagnostic> {
        if project.git_commit.is_some() && self.packing.runs_scripts() && self.sandbox.runtime.has("git") {
            self.run("git-init", ".", ["sh", "-c", STAND_IN_REPOSITORY].map(str::to_owned).to_vec()).await?;
        }
        Ok(())
    }

    pub async fn install_dependencies(&self) -> Result<Option<InstallFailure>, Diagnostic> {
        let Some(kept) = self.kept_dependencies.filter(|_| !self.packing.installs().is_empty()) else {
            return self.install_afresh().await;
        };
        let Some(prepare) = self.packing.separable_prepare() else { return self.install_once(kept).await };
        // It usually builds the plugin, which would make the install depend on all the source.
        let copy = async |from: &str, to: &str| {
            self.succeed("edit-manifest", ".", ["cp", from, to].map(str::to_owned).to_vec(), "packing").await
        };
        copy("package.json", "../manifest").await?;
        self.succeed("edit-manifest", ".", Packing::delete_scripts(&["prepare"]), "packing").await?;
        let failure = self.install_once(kept).await?;
        copy("../manifest", "package.json").await?;
        if failure.as_ref().is_some_and(|failure| !failure.is_worked_around) {
            return Ok(failure);
        }
        Ok(self.try_install("install-dependencies", ".", prepare, INSTALLING).await?.or(failure))
    }

    async fn install_once(
        &self,
        (folder, effects): (&Folder, &SideEffects<'_>),
    ) -> Result<Option<InstallFailure>, Diagnostic> {
        let kept = Dependencies { sandbox: self.sandbox, pack_dir: self.folder, folder };
        if kept.restore().await? {
            self.has_reused.set(true);
            return Ok(None);
        }
        let (mark, failure) = (kept.mark().await, self.install_afresh().await?);
        if let Some(since) = mark.filter(|_| failure.is_none())
            && effects.are_absent().await.unwrap_or(false)
        {
            let _ = kept.keep(since).await;
        }
        Ok(failure)
    }

    async fn install_afresh(&self) -> Result<Option<InstallFailure>, Diagnostic> {
        let mut missing_tool = None;
        for tool in self.packing.tools(PNPM_VERSION) {
            let argv = ["npm", "install", "--prefix", &format!("{}/tools", self.folder), &tool].map(str::to_owned);
            match self.try_install("install-tools", "..", argv.to_vec(), &format!("installing {tool}")).await? {
                Some(_) if tool.starts_with("pnpm@") => {
                    (self.announce)(&format!("{tool} cannot be installed, so pnpm {PNPM_VERSION} stands in"));
                }
                None if tool.starts_with("pnpm@") => self.make_pnpm_exit().await?,
                failure => missing_tool = missing_tool.or(failure),
            }
        }
        let Some(mut failure) = self.try_installs(self.packing.installs()).await? else { return Ok(missing_tool) };
        let unlocked = self.packing.unlocked_installs();
        if failure.may_yield_to_unlocking(&self.packing) && !unlocked.is_empty() {
            (self.announce)(&format!("{}; trying without the lockfile", failure.problem.headline()));
            failure.is_worked_around = self.try_installs(unlocked).await?.is_none();
        }
        Ok(missing_tool.or(Some(failure)))
    }

    /// Returns the tarball's path.
    pub async fn pack(&self, directory: &str, name: &str) -> Result<String, Diagnostic> {
        let destination = self.make_folder(name).await?;
        self.succeed("pack", directory, self.packing.pack_command(&destination), "packing").await?;
        self.tarball_in(&destination).await
    }

    /// Packs a fresh copy of the source, since a failed build may have removed or half written its output.
    pub async fn pack_unbuilt(&self, project: &Project) -> Result<String, Diagnostic> {
        let (copy, destination) = (format!("{}/unbuilt", self.folder), self.make_folder("packed-unbuilt").await?);
        self.sandbox.agent.upload_from(project.archive.reader(), &copy, UploadMode::Archive).await?;
        for argv in Packing::pack_unbuilt(&destination) {
            self.succeed("pack-unbuilt", &format!("../unbuilt/{}", project.package_dir), argv, "packing").await?;
        }
        self.tarball_in(&destination).await
    }

    pub async fn succeed(&self, label: &str, directory: &str, argv: Vec<String>, what: &str) -> Result<(), Diagnostic> {
        let ran = self.run(label, directory, argv).await?;
        failed_step(&ran, what).map_or(Ok(()), Err)
    }

    /// Patches the project's own pnpm as ours is patched, so that it exits when it is done. One that lacks the file is left as it is.
    async fn make_pnpm_exit(&self) -> Result<(), Diagnostic> {
        let file = format!("{}/tools/node_modules/pnpm/dist/pnpm.mjs", self.folder);
        let argv = ["sed", "-i.old", END_PNPM_WHEN_DONE, &file].map(str::to_owned);
        self.run("adjust-pnpm", "..", argv.to_vec()).await.map(drop)
    }

    /// The first way's failure, unless a later way works.
    async fn try_installs(&self, ways: Vec<Install>) -> Result<Option<InstallFailure>, Diagnostic> {
        let mut first: Option<InstallFailure> = None;
        for (overlooks, argv) in ways {
            if first.as_ref().is_some_and(|failure| !failure.may_yield_to(overlooks, &self.packing)) {
                continue;
            }
            match self.try_install("install-dependencies", ".", argv, INSTALLING).await? {
                None => return Ok(None),
                // That a lockfile is stale or peers conflict says less than what is lacking.
                Some(failure) if failure.is_unobtainable => {
                    first = first.filter(|first| first.is_unobtainable).or(Some(failure));
                }
                failure => first = first.or(failure),
            }
        }
        Ok(first)
    }

    async fn try_install(
        &self,
        label: &str,
        directory: &str,
        argv: Vec<String>,
        what: &str,
    ) -> Result<Option<InstallFailure>, Diagnostic> {
        failed_install(self.run(label, directory, argv).await.as_deref().map_err(Clone::clone), what)
    }

    async fn make_folder(&self, name: &str) -> Result<String, Diagnostic> {
        let folder = format!("{}/{name}", self.folder);
        self.sandbox.agent.write(&[&folder], &[]).await?;
        Ok(folder)
    }

    /// The tarball is found by looking, since scripts can print anything.
    async fn tarball_in(&self, folder: &str) -> Result<String, Diagnostic> {
        let tarball = self.sandbox.agent.list(folder).await?.into_iter().find(|file| file.ends_with(".tgz"));
        Ok(format!("{folder}/{}", tarball.ok_or_else(|| Code::PackageFailed.because("packing left no tarball"))?))
    }

    async fn run(&self, label: &str, directory: &str, argv: Vec<String>) -> Result<Arc<Ran>, Diagnostic> {
        let command = Command { argv, cwd: self.path_of(directory), ..self.template.clone() };
        self.sandbox.run_online(label, &command).await.inspect(|ran| drop(self.last.replace(Some(Arc::clone(ran)))))
    }
}
