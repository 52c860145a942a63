//! A copy of a source tree inside the sandbox, and the commands that are run on it.

use std::sync::Arc;
use std::time::Duration;

use crate::finding::{Code, Problem};
use crate::host::{END_PNPM_WHEN_DONE, PNPM_VERSION, diagnosis};
use crate::lifecycle::trial::Trial;
use crate::sandbox::{Command, Upload};
use crate::subject::{Packing, Project};
use crate::workbench::Ran;

/// Builds often ask Git for the commit, and the upload leaves `.git` out.
const STAND_IN_REPOSITORY: &str =
    "git init -q && git -c user.name=dsh-test -c user.email=dsh-test@sandbox.invalid commit -q --allow-empty -m source";

pub struct Workshop<'a> {
    pub trial: &'a Trial<'a>,
    pub packing: Packing<'a>,
    folder: &'a str,
    /// Has its own home, so that what a build leaves is not taken for the plugin's residue.
    template: Command,
}

/// Why the dependencies are not those that the author builds with. It matters only if the build then fails.
pub struct InstallFailure {
    pub problem: Problem,
    /// Something cannot be had from the registry or the network, as opposed to a script that fails.
    pub is_unobtainable: bool,
    /// Other versions than the lockfile's were installed.
    pub is_worked_around: bool,
}

impl<'a> Workshop<'a> {
    pub async fn set_up(
        trial: &'a Trial<'a>,
        project: &Project,
        packing: Packing<'a>,
        folder: &'a str,
    ) -> Result<Self, Problem> {
        let (bench, source) = (&trial.site.bench, format!("{folder}/source"));
        let mut layout = trial.site.layout.clone();
        let (home, temporary) = (format!("{folder}/home"), format!("{folder}/tmp"));
        for (name, value) in [("HOME", &home), ("DSH_HOME", &format!("{home}/.dsh")), ("TMPDIR", &temporary)] {
            layout.set_env(name, value);
        }
        for (name, value) in packing.environment(&bench.registry_url) {
            layout.set_env(name, &value);
        }
        let mut template = layout.command(&[], Some(Duration::from_millis(trial.scenario.timeouts.install_ms)));
        template
            .env
            .entry("PATH".to_owned())
            .and_modify(|path| *path = format!("{folder}/tools/node_modules/.bin:{path}"));
        template.cwd = source.clone();
        bench.agent().write(&[&temporary], &[]).await?;
        layout.furnish_home(bench, &home).await?;
        bench.agent().upload(project.archive.path(), &source, Upload::Archive).await?;

        let workshop = Self { trial, packing, folder, template };
        if project.git_commit.is_some() && workshop.packing.runs_scripts() {
            workshop.run("git-init", ".", ["sh", "-c", STAND_IN_REPOSITORY].map(str::to_owned).to_vec()).await?;
        }
        Ok(workshop)
    }

    pub async fn install_dependencies(&self) -> Result<Option<InstallFailure>, Problem> {
        let mut missing_tool = None;
        for tool in self.packing.tools(PNPM_VERSION) {
            let argv = ["npm", "install", "--prefix", &format!("{}/tools", self.folder), &tool].map(str::to_owned);
            match self.try_install("install-tools", "..", argv.to_vec(), &format!("installing {tool}")).await? {
                Some(_) if tool.starts_with("pnpm@") => {
                    self.trial.log.announce(&format!("{tool} cannot be installed, so pnpm {PNPM_VERSION} stands in"));
                }
                None if tool.starts_with("pnpm@") => self.make_pnpm_exit().await?,
                failure => missing_tool = missing_tool.or(failure),
            }
        }
        let Some(mut failure) = self.try_installs(self.packing.installs()).await? else { return Ok(missing_tool) };
        let unlocked = self.packing.unlocked_installs();
        if failure.is_unobtainable && !unlocked.is_empty() {
            self.trial.log.announce(&format!("{}; trying without the lockfile", failure.problem.headline()));
            failure.is_worked_around = self.try_installs(unlocked).await?.is_none();
        }
        Ok(missing_tool.or(Some(failure)))
    }

    /// Returns the tarball's path.
    pub async fn pack(&self, directory: &str, name: &str) -> Result<String, Problem> {
        let destination = self.make_folder(name).await?;
        self.succeed("pack", directory, self.packing.pack_command(&destination), "packing").await?;
        self.tarball_in(&destination).await
    }

    /// Packs a fresh copy of the source, since a failed build may have removed or half written its output.
    pub async fn pack_unbuilt(&self, project: &Project) -> Result<String, Problem> {
        let (copy, destination) = (format!("{}/unbuilt", self.folder), self.make_folder("packed-unbuilt").await?);
        self.trial.site.bench.agent().upload(project.archive.path(), &copy, Upload::Archive).await?;
        for argv in Packing::pack_unbuilt(&destination) {
            self.succeed("pack-unbuilt", &format!("../unbuilt/{}", project.package_dir), argv, "packing").await?;
        }
        self.tarball_in(&destination).await
    }

    pub async fn succeed(&self, label: &str, directory: &str, argv: Vec<String>, what: &str) -> Result<(), Problem> {
        let ran = self.run(label, directory, argv).await?;
        self.judge(&ran, what)
    }

    /// Gives the project's own pnpm the cure that ours has. One that lacks the file is left as it is.
    async fn make_pnpm_exit(&self) -> Result<(), Problem> {
        let file = format!("{}/tools/node_modules/pnpm/dist/pnpm.mjs", self.folder);
        let argv = ["sed", "-i.old", END_PNPM_WHEN_DONE, &file].map(str::to_owned);
        self.run("adjust-pnpm", "..", argv.to_vec()).await.map(drop)
    }

    /// The first way's failure, unless a later way works.
    async fn try_installs(&self, ways: Vec<Vec<String>>) -> Result<Option<InstallFailure>, Problem> {
        let mut first = None;
        for argv in ways {
            match self.try_install("install-dependencies", ".", argv, "installing the dependencies").await? {
                None => return Ok(None),
                // That a lockfile is stale or peers conflict says less than what is lacking.
                Some(failure) if failure.is_unobtainable => {
                    first = first.filter(|first: &InstallFailure| first.is_unobtainable).or(Some(failure));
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
    ) -> Result<Option<InstallFailure>, Problem> {
        let (problem, is_unobtainable) = match self.run(label, directory, argv).await {
            Ok(ran) => match (self.judge(&ran, what), diagnosis::missing_tarball(&ran)) {
                (Ok(()), _) => return Ok(None),
                (Err(problem), _) if problem.code != Code::PackageFailed => return Err(problem),
                (Err(_), Some(lacking)) => {
                    let message = format!("the registry has no {lacking}, which the build needs");
                    (Code::RegistryIncomplete.because(message).with_evidence(&ran.logs), true)
                }
                (Err(problem), None) if diagnosis::missing_package(&ran).is_some() => {
                    (problem.with_fix(Code::InstallMissingDependency.entry().fix), true)
                }
                (Err(problem), None) => (problem, false),
            },
            Err(problem) if problem.code == Code::EngineFailed => return Err(problem),
            Err(problem) => {
                let is_unobtainable = problem.code == Code::NetworkUnreachable;
                (problem, is_unobtainable)
            }
        };
        Ok(Some(InstallFailure { problem, is_unobtainable, is_worked_around: false }))
    }

    async fn make_folder(&self, name: &str) -> Result<String, Problem> {
        let folder = format!("{}/{name}", self.folder);
        self.trial.site.bench.agent().write(&[&folder], &[]).await?;
        Ok(folder)
    }

    /// The tarball is found by looking, since scripts can print anything.
    async fn tarball_in(&self, folder: &str) -> Result<String, Problem> {
        let tarball = self.trial.site.bench.agent().list(folder).await?.into_iter().find(|file| file.ends_with(".tgz"));
        Ok(format!("{folder}/{}", tarball.ok_or_else(|| Code::PackageFailed.because("packing left no tarball"))?))
    }

    fn judge(&self, ran: &Ran, what: &str) -> Result<(), Problem> {
        self.trial.log.ran(ran);
        if ran.exit.is_success() {
            return Ok(());
        }
        let failed = || {
            Code::PackageFailed
                .because(format!("{what} failed: {}", diagnosis::command_failure(ran)))
                .with_evidence(&ran.logs)
        };
        Err(ran.limit_reached(what).unwrap_or_else(failed))
    }

    async fn run(&self, label: &str, directory: &str, argv: Vec<String>) -> Result<Arc<Ran>, Problem> {
        let command = Command { argv, cwd: format!("{}/{directory}", self.template.cwd), ..self.template.clone() };
        self.trial.site.bench.run_online(label, &command).await
    }
}
