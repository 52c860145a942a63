//! Builds and packs a source tree inside the sandbox.

use std::sync::Arc;
use std::time::Duration;

use crate::evidence::unwritable;
use crate::finding::{Blame, Code, Problem};
use crate::host::diagnosis;
use crate::lifecycle::plugin::{Packed, read_package};
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::trial::Trial;
use crate::observe::kill_all;
use crate::sandbox::{Command, Upload};
use crate::subject::{Manifest, Packing, Project};
use crate::workbench::Ran;

const TARBALL_LIMIT: u64 = 2 * 1024 * 1024 * 1024;
/// Builds often ask Git for the commit, and the upload leaves `.git` out.
const STAND_IN_REPOSITORY: &str =
    "git init -q && git -c user.name=dsh-test -c user.email=dsh-test@sandbox.invalid commit -q --allow-empty -m source";

struct Workshop<'a> {
    trial: &'a Trial<'a>,
    packing: Packing<'a>,
    folder: &'a str,
    /// Has its own home, so that what a build leaves is not taken for the plugin's residue.
    template: Command,
}

pub async fn pack(
    trial: &Trial<'_>,
    project: &Project,
    folder: &str,
    is_subject: bool,
    is_published: bool,
) -> Result<Packed, Stop> {
    // A user who installs from Git runs no build but `prepare`.
    let build = trial.scenario.subject.build.as_deref().filter(|_| is_published);
    let workshop = Workshop::set_up(trial, project, Packing::new(project, build, is_published), folder).await?;
    for link in project.omitted_links.iter().filter(|_| is_subject) {
        trial
            .log
            .report(Code::PackageOutsideLink.because(format!("{link} is a symlink that leads outside the source")));
    }
    let install_failure = workshop.install_dependencies().await?;

    let mut siblings = Vec::new();
    for (index, sibling) in project.siblings.iter().enumerate() {
        let tarball = workshop
            .build_and_pack(&sibling.dir, &sibling.manifest, &format!("sibling-{index}"), install_failure.as_ref())
            .await?;
        siblings.push((sibling.manifest.name.clone(), tarball));
    }
    let packed =
        workshop.build_and_pack(&project.package_dir, &project.manifest, "packed", install_failure.as_ref()).await;
    let spec = match (packed, workshop.packing.outside_dependency()) {
        (Err(problem), Some(outside)) if problem.code == Code::PackageFailed => {
            let message =
                format!("the build needs {outside}, which is outside the source, so the files were packed as they are");
            trial.log.report(Code::PackageBuildSkipped.because(message).with_evidence(problem.evidence));
            workshop.run_pack(&project.package_dir, "as-is", Packing::pack_without_scripts).await?
        }
        (packed, _) => packed?,
    };
    kill_all(trial.site.bench.agent()).await?;

    let copy = tempfile::NamedTempFile::new().map_err(|error| unwritable(&std::env::temp_dir(), &error))?;
    trial.site.bench.agent().download(&spec, TARBALL_LIMIT, copy.path()).await?;
    let package = read_package(copy.path()).await.map_err(|problem| match problem.code {
        Code::SourceInvalid => {
            Code::PackageFailed.because(format!("the packed tarball is unusable: {}", problem.message))
        }
        _ => problem,
    })?;
    Ok(Packed { package, spec, siblings, is_subject })
}

impl<'a> Workshop<'a> {
    async fn set_up(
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
        bench.agent().write(&[&home, &temporary], &[]).await?;
        bench.agent().upload(project.archive.path(), &source, Upload::Archive).await?;

        let workshop = Self { trial, packing, folder, template };
        if project.git_commit.is_some() && workshop.packing.runs_scripts() {
            workshop.run("git-init", ".", ["sh", "-c", STAND_IN_REPOSITORY].map(str::to_owned).to_vec()).await?;
        }
        Ok(workshop)
    }

    /// A failure matters only if the build then fails too, so it is returned and not raised.
    async fn install_dependencies(&self) -> Result<Option<Problem>, Problem> {
        let tools = self.packing.tools();
        let mut failure = None;
        if !tools.is_empty() {
            let install = ["npm", "install", "--prefix", &format!("{}/tools", self.folder)].map(str::to_owned);
            failure = self
                .succeed("install-tools", "..", [install.to_vec(), tools].concat(), "installing the package manager")
                .await
                .err();
        }
        for argv in self.packing.installs() {
            match self.succeed("install-dependencies", ".", argv, "installing the dependencies").await {
                Ok(()) => return Ok(None),
                Err(problem) if matches!(problem.code, Code::EngineFailed | Code::CommandTimeout) => {
                    return Err(problem);
                }
                Err(problem) => failure = failure.or(Some(problem)),
            }
        }
        Ok(failure)
    }

    /// Returns the tarball's path.
    async fn build_and_pack(
        &self,
        directory: &str,
        manifest: &Manifest,
        name: &str,
        install_failure: Option<&Problem>,
    ) -> Result<String, Problem> {
        let packed = async {
            if let Some(argv) = self.packing.build_command(manifest) {
                let what = format!("`{}`", argv.last().map_or("", String::as_str));
                self.succeed("build", directory, argv, &what).await?;
            }
            self.run_pack(directory, name, |destination| self.packing.pack_command(destination)).await
        };
        packed.await.map_err(|problem| match install_failure {
            Some(earlier) if earlier.code.entry().blame == Blame::Machine => earlier.clone(),
            Some(earlier) if problem.code == Code::PackageFailed => {
                Problem { message: format!("{}\nand then {}", earlier.message, problem.message), ..problem }
                    .with_evidence(&earlier.evidence)
            }
            _ => problem,
        })
    }

    /// The tarball is found by looking, since scripts can print anything.
    async fn run_pack(
        &self,
        directory: &str,
        name: &str,
        command: impl Fn(&str) -> Vec<String>,
    ) -> Result<String, Problem> {
        let (agent, destination) = (self.trial.site.bench.agent(), format!("{}/{name}", self.folder));
        agent.write(&[&destination], &[]).await?;
        self.succeed("pack", directory, command(&destination), "packing").await?;
        let tarball = agent.list(&destination).await?.into_iter().find(|file| file.ends_with(".tgz"));
        Ok(format!("{destination}/{}", tarball.ok_or_else(|| Code::PackageFailed.because("packing left no tarball"))?))
    }

    async fn succeed(&self, label: &str, directory: &str, argv: Vec<String>, what: &str) -> Result<(), Problem> {
        let ran = self.run(label, directory, argv).await?;
        self.trial.log.ran(&ran);
        if ran.exit.is_success() {
            return Ok(());
        }
        let failed = || {
            Code::PackageFailed
                .because(format!("{what} failed: {}", diagnosis::command_failure(&ran)))
                .with_evidence(&ran.logs)
        };
        Err(ran.limit_reached(what).unwrap_or_else(failed))
    }

    async fn run(&self, label: &str, directory: &str, argv: Vec<String>) -> Result<Arc<Ran>, Problem> {
        let command = Command { argv, cwd: format!("{}/{directory}", self.template.cwd), ..self.template.clone() };
        self.trial.site.bench.run_online(label, &command).await
    }
}
