//! Stage 4: `dsh plugin add`, as a user runs it.

use std::sync::Arc;

use serde_json::json;

use crate::finding::{Code, Problem};
use crate::host::{diagnosis, sorted};
use crate::lifecycle::checks::{self, Approval};
use crate::lifecycle::plugin::Packed;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::trial::Trial;
use crate::observe::Writer;
use crate::scenario::Check;
use crate::subject::Manifest;
use crate::workbench::Ran;

/// Approving one package can bring to light the scripts of its dependencies.
const APPROVAL_ROUNDS: usize = 6;

pub async fn install(trial: &Trial<'_>, plugin: &Packed) -> Result<(), Stop> {
    let (dsh, log) = (trial.dsh(), trial.log);
    trial.site.plugin.replace(Some(plugin.name().to_owned()));
    if plugin.is_subject {
        log.trace_to(&plugin.package);
    }
    let Added { ran, approved, was_passed_over } = add(trial, plugin).await?;
    log.ran(&ran);
    trial.site.scan(Writer::PackageManager).await?;
    log.require("install.command", "`dsh plugin add` succeeds", checks::failed_install(&ran))?;

    let state = dsh.state().await?;
    let evidence = trial.save("profile", &state);
    let inactive = checks::not_installed(&state, plugin, &ran).map(|problem| problem.with_evidence([&evidence]));
    log.require("install.profile", format!("the profile holds {} as a bundle", plugin.label()), inactive)?;
    if plugin.is_subject && trial.scenario.runs(Check::InstallPolicy) {
        let mut problems = checks::install_policy(&state, &trial.control, &approved, &ran);
        let catch = if has_implicit_build(trial, &approved.packages).await? {
            Some("approving does not compile an add-on that has no install script")
        } else {
            was_passed_over.then_some("this host does not load a plugin that is only added again")
        };
        for problem in problems.iter_mut().filter(|problem| problem.code == Code::InstallNeedsApproval) {
            problem
                .fix
                .extend(catch.map(|catch| format!("\n{catch}: users must remove the plugin before adding it again")));
        }
        let problems = problems.into_iter().map(|problem| problem.with_evidence([&evidence]));
        log.check("install.policy", "a plain install needs no approval and shadows no host package", problems);
    }
    log.summarise(match state.packages.len().saturating_sub(trial.control.emptied_profile.packages.len() + 1) {
        0 => plugin.label(),
        1 => format!("{} and 1 dependency", plugin.label()),
        count => format!("{} and {count} dependencies", plugin.label()),
    });
    Ok(())
}

pub struct Added {
    pub ran: Arc<Ran>,
    approved: Approval,
    /// The host loaded it only after it was removed and added afresh.
    was_passed_over: bool,
}

/// Does whatever a user would have to do to get the plugin in.
pub async fn add(trial: &Trial<'_>, plugin: &Packed) -> Result<Added, Problem> {
    let dsh = trial.dsh();
    if !plugin.siblings.is_empty() {
        // This creates the profile, whose settings must point pnpm at siblings that may not be published yet.
        dsh.plugin("create-profile", &["root"]).await?;
        let overrides: Vec<_> =
            plugin.siblings.iter().map(|(name, path)| (name.clone(), json!(format!("file:{path}")))).collect();
        dsh.configure_pnpm("overrides", &overrides).await?;
    }
    let (mut ran, approved) = add_approving_builds(trial, plugin).await?;
    // Newer hosts make a bundle only of a dependency that is new, and the refused add has left it in the profile.
    let was_passed_over = ran.exit.is_success()
        && !approved.packages.is_empty()
        && !dsh.state().await?.bundles().contains(&plugin.name());
    if was_passed_over {
        dsh.plugin("remove-inactive", &["remove", plugin.name()]).await?;
        ran = dsh.add("add-afresh", &plugin.spec).await?;
    }
    Ok(Added { ran, approved, was_passed_over })
}

async fn add_approving_builds(trial: &Trial<'_>, plugin: &Packed) -> Result<(Arc<Ran>, Approval), Problem> {
    let dsh = trial.dsh();
    let mut ran = dsh.add("add", &plugin.spec).await?;
    let mut approved = Approval { is_optional: ran.exit.is_success(), ..Approval::default() };
    let mut tried = Vec::new();
    for _ in 0..APPROVAL_ROUNDS {
        let builds = diagnosis::unapproved_builds(&ran);
        // The name comes first, because older pnpm refuses a source as a key.
        let keys = builds
            .iter()
            .filter_map(|it| [&it.name].into_iter().chain(&it.source_key).find(|key| !tried.contains(*key)));
        let keys: Vec<_> = keys.cloned().collect();
        if keys.is_empty() {
            break;
        }
        // This also runs the scripts of what is installed already, which adding again would not.
        let approval = dsh.plugin("approve-builds", &["approve-builds", "--all"]).await?;
        if approval.exit.timed_out || approval.exit.flooded.is_some() || diagnosis::failed_script(&approval).is_some() {
            return Ok((approval, approved));
        }
        // It has nothing to approve if the failed install was rolled back, or was from Git.
        dsh.configure_pnpm("allowBuilds", &keys.iter().map(|key| (key.clone(), json!(true))).collect::<Vec<_>>())
            .await?;
        let names: Vec<_> = builds.iter().map(|build| build.name.clone()).collect();
        if has_implicit_build(trial, &names).await? {
            dsh.plugin("remove-unbuilt", &["remove", plugin.name()]).await?;
        }
        tried.extend(keys);
        approved.packages = sorted(approved.packages.iter().chain(&names));
        approved.has_unpublished |= builds.iter().any(|build| build.source_key.is_some());
        ran = dsh.add("add-approved", &plugin.spec).await?;
    }
    Ok((ran, approved))
}

/// pnpm compiles a binding.gyp that no script mentions while it installs the package, but not when approving it.
async fn has_implicit_build(trial: &Trial<'_>, packages: &[String]) -> Result<bool, Problem> {
    let (agent, profile) = (trial.site.bench.agent(), trial.site.layout.profile_dir(&trial.control.profile));
    for name in packages {
        let text = agent.read(&format!("{profile}/node_modules/{name}/package.json")).await?.unwrap_or_default();
        let Ok(manifest) = Manifest::parse(text.as_bytes(), name) else { continue };
        if ["preinstall", "install", "postinstall"].iter().all(|script| manifest.script(script).is_none())
            && agent.read(&format!("{profile}/node_modules/{name}/binding.gyp")).await?.is_some()
        {
            return Ok(true);
        }
    }
    Ok(false)
}
