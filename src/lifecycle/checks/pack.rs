//! What a failure on the way to a tarball means for users.

use crate::dsh::messages;
use crate::lifecycle::stages::{PackNotes, SkippedScript};
use crate::plugin::{Overlooks, Package, Packing};
use crate::sandbox::Ran;
use crate::support::diagnostic::{Blame, Code, Diagnostic, Location, TopicKind};
use crate::support::text::split_spec;

/// Why the dependencies are not those that the author builds with. It matters only if the build then fails.
pub struct InstallFailure {
    pub problem: Diagnostic,
    /// Something cannot be had from the registry or the network, as opposed to a script that fails.
    pub is_unobtainable: bool,
    /// Other versions than the lockfile's were installed.
    pub is_worked_around: bool,
    pub lacking: Option<Lacking>,
}

/// A package that the registry does not have.
pub struct Lacking {
    /// Its name, and then `@` and a version or range unless the whole package is missing.
    spec: String,
    /// It was asked for by its tarball, as a lockfile does.
    is_tarball: bool,
}

impl InstallFailure {
    /// Whether a further way to install could get past this. A peer that is overlooked need not exist.
    pub fn may_yield_to(&self, overlooks: Overlooks, packing: &Packing<'_>) -> bool {
        self.lacking.as_ref().is_none_or(|lacking| {
            overlooks == Overlooks::Peers && lacking.may_be_a_peer(packing.direct_range(lacking.name_and_range().0))
        })
    }

    /// Whether the manifest's ranges could be met where the lockfile's versions cannot.
    pub fn may_yield_to_unlocking(&self, packing: &Packing<'_>) -> bool {
        let allows_others = |lacking: &Lacking| {
            let (name, range) = lacking.name_and_range();
            lacking.is_tarball && packing.direct_range(name) != Some(range)
        };
        self.is_unobtainable && self.lacking.as_ref().is_none_or(allows_others)
    }
}

impl Lacking {
    fn in_output_of(ran: &Ran) -> Option<Self> {
        Some(Self { spec: messages::missing_spec(ran)?, is_tarball: messages::missing_tarball(ran).is_some() })
    }

    /// `direct` is the project's own range for the package. Any other range comes from one of its dependencies.
    fn may_be_a_peer(&self, direct: Option<&str>) -> bool {
        let (_, range) = self.name_and_range();
        !self.is_tarball && direct.is_none_or(|direct| !range.is_empty() && direct != range)
    }

    fn name_and_range(&self) -> (&str, &str) {
        split_spec(&self.spec).unwrap_or((&self.spec, ""))
    }
}

/// `what` names the step, such as "packing".
pub fn failed_step(ran: &Ran, what: &str) -> Option<Diagnostic> {
    let failed = || {
        Code::PackageFailed
            .because(format!("{what} failed"))
            .quoting(messages::command_failure(ran))
            .with_evidence(&ran.logs)
    };
    (!ran.exit.is_success()).then(|| ran.limit_reached(what).unwrap_or_else(failed))
}

/// `ran` is the install, or why it could not be run. The error is one that ends the packing.
pub fn failed_install(ran: Result<&Ran, Diagnostic>, what: &str) -> Result<Option<InstallFailure>, Diagnostic> {
    let lacking = ran.as_ref().ok().filter(|ran| !ran.exit.is_success()).and_then(|ran| Lacking::in_output_of(ran));
    let (problem, is_unobtainable) = match ran {
        Ok(ran) => match (failed_step(ran, what), &lacking) {
            (None, _) => return Ok(None),
            (Some(problem), _) if problem.code != Code::PackageFailed => return Err(problem),
            (Some(_), Some(Lacking { spec, is_tarball: true })) => {
                let message = format!("the registry has no {spec}, which the build needs");
                (Code::RegistryIncomplete.because(message).with_evidence(&ran.logs), true)
            }
            (Some(problem), Some(_)) => (problem.with_fix(Code::InstallMissingDependency.entry().fix), true),
            (Some(problem), None) => (problem, false),
        },
        Err(problem) if problem.code == Code::EngineFailed => return Err(problem),
        Err(problem) => {
            let is_unobtainable = problem.code == Code::NetworkUnreachable;
            (problem, is_unobtainable)
        }
    };
    Ok(Some(InstallFailure { problem, is_unobtainable, is_worked_around: false, lacking }))
}

/// Puts first what kept the build from having its dependencies, which also decides whose fault it is.
pub fn explain(problem: Diagnostic, install_failure: Option<&InstallFailure>, outside: Option<&str>) -> Diagnostic {
    let earlier = match (outside, install_failure.map(|failure| &failure.problem)) {
        (_, Some(earlier)) if earlier.code.blame() == Blame::Machine => earlier.clone(),
        _ if problem.code != Code::PackageFailed => return problem,
        (Some(outside), _) => Code::PackageFailed
            .because(format!("the devDependency {outside} is outside the source"))
            .with_fix("take devDependencies from the registry, or build first: files already built are then packed"),
        (None, Some(earlier)) => earlier.clone(),
        (None, None) => return problem,
    };
    // Installing runs `prepare` too, which then fails twice in the same words.
    let cause = problem.details.quoted.lines().next();
    if cause.is_some_and(|cause| earlier.details.quoted.contains(cause)) && earlier.code == problem.code {
        return problem;
    }
    let message = format!("{}\nand then {}", earlier.message, problem.message);
    Diagnostic { message, ..earlier }.with_evidence(problem.evidence)
}

/// Whether the tarball lacks a file that a build may make.
pub fn needs_build(package: &Package) -> bool {
    use Code::{TarballMissingClient, TarballMissingEntry, TarballMissingImport, TarballMissingPatch};
    has_defect(package, &[TarballMissingEntry, TarballMissingClient, TarballMissingImport, TarballMissingPatch])
}

/// Whether files that were packed as they are would not do. Only the author's package manager fills in `workspace:`.
pub fn is_unfinished(package: &Package) -> bool {
    needs_build(package) || has_defect(package, &[Code::TarballLocalDependency])
}

fn has_defect(package: &Package, codes: &[Code]) -> bool {
    crate::plugin::inspect(package).iter().any(|defect| defect.is_error() && codes.contains(&defect.code))
}

/// Warns of each way in which the tarball was not made as publishing would make it.
pub fn detours(notes: &PackNotes, is_subject: bool) -> Vec<Diagnostic> {
    let links = notes.omitted_links.iter().filter(|_| is_subject).map(|link| {
        Code::PackageOutsideLink
            .because(format!("{link} is a symlink that leads outside the source"))
            .about(TopicKind::Path, link)
    });
    let scripts = notes.skipped_scripts.iter().map(|SkippedScript { package, script, failure }| {
        failure
            .clone()
            .after(format!("{package} was packed without its `{script}`, as "))
            .recoded(Code::PackageChecksFailed)
    });
    let build = notes.failed_build.iter().map(|failure| {
        failure.clone().after("the files already built were packed, as ").recoded(Code::PackageBuildSkipped)
    });
    let message = "publishing alone leaves out files that the plugin loads, so its `build` script was run first";
    let unbuilt =
        (notes.was_built_first && is_subject).then(|| Code::PackageNotBuilt.because(message).at(Location::manifest()));
    links.chain(scripts).chain(build).chain(unbuilt).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_that_the_project_did_not_write_may_be_a_peers() {
        let lacking = |spec: &str| Lacking { spec: spec.into(), is_tarball: false };
        assert!(lacking("@demo/llm@^2.0.0").may_be_a_peer(None));
        assert!(lacking("@demo/llm@^2.0.0").may_be_a_peer(Some("1.0.0")));
        assert!(!lacking("@demo/llm@^2.0.0").may_be_a_peer(Some("^2.0.0")));
        assert!(!lacking("@demo/llm").may_be_a_peer(Some("1.0.0")));
    }
}
