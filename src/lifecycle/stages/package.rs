//! Stage 3: the tarball that users would get, and the profile that it needs.

use std::sync::Arc;

use super::companions;
use super::pack::pack;
use super::resolve::Sources;
use crate::finding::Code;
use crate::host::{Capability, WEB_PROFILE};
use crate::lifecycle::attempt::Attempt;
use crate::lifecycle::checks;
use crate::lifecycle::plugin::{Fetched, Packed, Role};
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::site::Site;
use crate::lifecycle::trial::Trial;
use crate::sandbox::Upload;
use crate::scenario::Check;
use crate::subject::inspect;

/// Returns the subject, the version to update from, and the companions.
pub async fn package(
    attempt: &Attempt<'_>,
    site: &Site,
    sources: &Sources<'_>,
) -> Result<(Packed, Option<Packed>, Vec<Packed>), Stop> {
    let (trial, log) = (Trial::new(attempt, site), &attempt.log);
    site.has_run_plugin_code.set(true);
    let companions = companions::pack(&trial, &sources.companions).await?;
    let previous = match sources.previous {
        Some(previous) => Some(bring_in(&trial, previous, Role::Previous).await?),
        None => None,
    };
    let subject = bring_in(&trial, sources.subject, Role::Subject).await?;
    let package = &subject.package;
    let listing = trial.save("files", &package.files);
    attempt.identity.borrow_mut().environment.facts.insert("tarballDigest".into(), package.digest.clone().into());

    if attempt.scenario.runs(Check::Tarball) {
        let problems: Vec<_> = inspect(package)
            .into_iter()
            .map(|defect| checks::tarball_defect(defect, sources.subject).with_evidence([&listing]))
            .collect();
        // A leaked credential does not keep the plugin from working, so the other stages still have something to say.
        let is_broken = problems.iter().any(|problem| problem.is_error() && problem.code != Code::TarballCredential);
        log.check("package.tarball", "all that the plugin loads is in the tarball, and no credential", problems);
        if is_broken {
            return Err(Stop::Recorded);
        }
    }

    let mut summary = format!("{} files in {}", package.files.len(), subject.label());
    let others = companions.iter().map(|companion| (format!("the companion {}", companion.name()), &companion.package));
    for (user, package) in [("the plugin".to_owned(), package)].into_iter().chain(others) {
        let mut services = package.injected_services();
        services.extend(package.optional_services());
        services.retain(|service| !trial.control.provides(service));
        if !services.is_empty()
            && trial.control.can(Capability::ServiceList)
            && let Some(web) = trial.web_alternative().await?
            && let Some(reason) = checks::web_only_services(&user, &services, &web)
        {
            summary += &format!("; using the web profile: {reason}");
            attempt.choose_profile(WEB_PROFILE, Some(reason));
            super::install_dsh::disclose(attempt, &web);
            site.control.replace(web);
            break;
        }
    }
    log.summarise(summary);
    Ok((subject, previous, companions))
}

/// Each kind of source is installed by the spec that its users would type.
pub async fn bring_in(trial: &Trial<'_>, source: &Fetched, role: Role) -> Result<Packed, Stop> {
    let (agent, scratch, is_subject) = (trial.site.bench.agent(), &trial.site.layout.scratch, role == Role::Subject);
    let folder = match role {
        Role::Subject => format!("{scratch}/subject"),
        Role::Previous => format!("{scratch}/previous"),
        Role::Companion(number) => format!("{scratch}/companion-{number}"),
    };
    let as_given = |package, spec| Packed { package: Arc::clone(package), spec, siblings: Vec::new(), is_subject };
    match source {
        Fetched::Npm { spec, package } => Ok(as_given(package, spec.clone())),
        Fetched::Tarball { path, package } => {
            let spec = format!("{folder}/plugin.tgz");
            agent.upload(path, &spec, Upload::File).await?;
            Ok(as_given(package, spec))
        }
        Fetched::Project(project) => pack(trial, project, &folder, role, true).await,
        Fetched::Git { checkout, subdirectory } => {
            let repository = format!("{folder}/repository.git");
            agent.upload(checkout.repository.path(), &repository, Upload::Archive).await?;
            let inside = subdirectory.as_ref().map(|path| format!("&path:/{}", path.trim_start_matches('/')));
            let spec = format!("git+file://{repository}#{}{}", checkout.commit, inside.unwrap_or_default());
            Ok(Packed { spec, siblings: Vec::new(), ..pack(trial, &checkout.project, &folder, role, false).await? })
        }
    }
}
