//! Packs a source tree as publishing would, and decides what a failure on the way means for users.

use std::sync::Arc;

use super::workshop::{InstallFailure, Workshop};
use crate::evidence::unwritable;
use crate::finding::{Blame, Code, Problem};
use crate::lifecycle::plugin::{Packed, Role, read_package};
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::trial::Trial;
use crate::observe::kill_all;
use crate::subject::{DefectKind, Manifest, Package, Packing, Project, inspect};

const TARBALL_LIMIT: u64 = 2 * 1024 * 1024 * 1024;

pub async fn pack(
    trial: &Trial<'_>,
    project: &Project,
    folder: &str,
    role: Role,
    is_published: bool,
) -> Result<Packed, Stop> {
    let is_subject = role == Role::Subject;
    // A user who installs from Git runs no build but `prepare`.
    let build = trial.scenario.subject.build.as_deref().filter(|_| is_published && !matches!(role, Role::Companion(_)));
    let workshop = Workshop::set_up(trial, project, Packing::new(project, build, is_published), folder).await?;
    for link in project.omitted_links.iter().filter(|_| is_subject) {
        trial
            .log
            .report(Code::PackageOutsideLink.because(format!("{link} is a symlink that leads outside the source")));
    }
    let install_failure = workshop.install_dependencies().await?;
    let outside = workshop.packing.outside_dependency();
    let is_installed = outside.is_none() && install_failure.as_ref().is_none_or(|failure| failure.is_worked_around);
    let explain = |problem| explain(problem, install_failure.as_ref(), outside.as_deref());

    let mut siblings = Vec::new();
    for (index, sibling) in project.siblings.iter().enumerate() {
        let name = format!("sibling-{index}");
        let tarball = build_and_pack(&workshop, &sibling.dir, &sibling.manifest, &name, is_installed).await;
        siblings.push((sibling.manifest.name.clone(), tarball.map_err(explain)?));
    }
    let cannot_build = outside.is_some() || install_failure.as_ref().is_some_and(|failure| failure.is_unobtainable);
    let (spec, package) =
        match build_and_pack(&workshop, &project.package_dir, &project.manifest, "packed", is_installed).await {
            Ok(spec) => read_tarball(trial, spec).await?,
            Err(problem) if cannot_build && matches!(problem.code, Code::PackageFailed | Code::NetworkUnreachable) => {
                use_committed_build(&workshop, project, explain(problem)).await?
            }
            Err(problem) => return Err(explain(problem).into()),
        };
    Ok(Packed { package, spec, siblings, is_subject })
}

/// Returns the tarball's path. Without the dependencies, a script's failure says nothing about its checks.
async fn build_and_pack(
    workshop: &Workshop<'_>,
    directory: &str,
    manifest: &Manifest,
    name: &str,
    is_installed: bool,
) -> Result<String, Problem> {
    let packing = &workshop.packing;
    let build = async |argv: Option<Vec<String>>| {
        let Some(argv) = argv else { return Ok(()) };
        let what = format!("`{}`", argv.last().map_or("", String::as_str));
        workshop.succeed("build", directory, argv, &what).await
    };
    let may_pass_over = |script, problem: &Problem| {
        is_installed
            && matches!(problem.code, Code::PackageFailed | Code::NetworkUnreachable)
            && packing.runs_checks(manifest, script)
    };
    let warn = |script, problem: Problem| {
        let message = format!("{} was packed without its `{script}`, as {}", manifest.name, problem.message);
        workshop.trial.log.report(Code::PackageChecksFailed.because(message).with_evidence(problem.evidence));
    };

    match build(packing.build_command(manifest)).await {
        Err(problem) if may_pass_over("prepublishOnly", &problem) => {
            build(packing.plain_build(manifest)).await?;
            warn("prepublishOnly", problem);
        }
        built => built?,
    }
    match workshop.pack(directory, name).await {
        Err(problem) if may_pass_over("prepack", &problem) => {
            build(packing.plain_build(manifest)).await?;
            workshop.succeed("edit-manifest", directory, Packing::delete_scripts(&["prepack"]), "packing").await?;
            let tarball = workshop.pack(directory, name).await?;
            warn("prepack", problem);
            Ok(tarball)
        }
        packed => packed,
    }
}

/// Puts first what kept the build from having its dependencies, which also decides whose fault it is.
fn explain(problem: Problem, install_failure: Option<&InstallFailure>, outside: Option<&str>) -> Problem {
    let earlier = match (outside, install_failure.map(|failure| &failure.problem)) {
        (_, Some(earlier)) if earlier.code.entry().blame == Blame::Machine => earlier.clone(),
        _ if problem.code != Code::PackageFailed => return problem,
        (Some(outside), _) => Code::PackageFailed
            .because(format!("the devDependency {outside} is outside the source"))
            .with_fix("take devDependencies from the registry, or build first: files already built are then packed"),
        (None, Some(earlier)) => earlier.clone(),
        (None, None) => return problem,
    };
    // Installing runs `prepare` too, which then fails twice in the same words.
    let cause = problem.headline().split_once(" failed: ").map(|(_, cause)| cause);
    if cause.is_some_and(|cause| earlier.message.contains(cause)) && earlier.code == problem.code {
        return problem;
    }
    let message = format!("{}\nand then {}", earlier.message, problem.message);
    Problem { message, ..earlier }.with_evidence(problem.evidence)
}

/// Files that are already built will do if none is missing. Otherwise `problem`, the build's failure, stands.
async fn use_committed_build(
    workshop: &Workshop<'_>,
    project: &Project,
    problem: Problem,
) -> Result<(String, Arc<Package>), Problem> {
    use DefectKind::{LocalDependency, MissingClient, MissingEntry, MissingImport, MissingPatch};
    let Ok(spec) = workshop.pack_unbuilt(project).await else { return Err(problem) };
    let (spec, package) = read_tarball(workshop.trial, spec).await?;
    let needs_build =
        |kind| matches!(kind, MissingEntry | MissingClient | MissingImport | MissingPatch | LocalDependency);
    if inspect(&package).iter().any(|defect| defect.fatal && needs_build(defect.kind)) {
        return Err(problem);
    }
    let message = format!("the files already built were packed, as {}", problem.message);
    workshop.trial.log.report(Code::PackageBuildSkipped.because(message).with_evidence(problem.evidence));
    Ok((spec, package))
}

async fn read_tarball(trial: &Trial<'_>, spec: String) -> Result<(String, Arc<Package>), Problem> {
    // Nothing that the build left running may change the tarball, or be taken for the plugin's process.
    kill_all(trial.site.bench.agent()).await?;

    let copy = tempfile::NamedTempFile::new().map_err(|error| unwritable(&std::env::temp_dir(), &error))?;
    trial.site.bench.agent().download(&spec, TARBALL_LIMIT, copy.path()).await?;
    let package = read_package(copy.path()).await.map_err(|problem| match problem.code {
        Code::SourceInvalid => {
            Code::PackageFailed.because(format!("the packed tarball is unusable: {}", problem.message))
        }
        _ => problem,
    })?;
    Ok((spec, package))
}
