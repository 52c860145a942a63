//! `dsh plugin add` and `dsh plugin remove`, as a user runs them.

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use crate::dsh::{DshCli, ProfileState, messages};
use crate::lifecycle::inputs::{Installable, PackageId};
use crate::lifecycle::testbed::Testbed;
use crate::plugin::Manifest;
use crate::sandbox::Ran;
use crate::sandbox::observe::Writer;
use crate::support::diagnostic::Diagnostic;
use crate::support::text::sorted;

/// Approving one package can bring to light the scripts of its dependencies.
const APPROVAL_ROUNDS: usize = 6;

#[derive(Serialize)]
pub struct Installation {
    pub package: PackageId,
    pub ran: Arc<Ran>,
    pub approval: Approval,
    pub state: ProfileState,
}

/// The build scripts that had to be approved.
#[derive(Default, Serialize)]
pub struct Approval {
    pub packages: Vec<String>,
    /// One of them is not from a registry.
    pub has_unpublished: bool,
    /// The install succeeded without them, as it does with pnpm 10.
    pub is_optional: bool,
    /// One of them is an add-on that approving alone does not compile.
    pub has_implicit_build: bool,
    /// The host loaded the plugin only after it was removed and added afresh.
    pub was_passed_over: bool,
}

#[derive(Serialize)]
pub struct Removal {
    pub ran: Arc<Ran>,
    pub state: ProfileState,
}

/// Does whatever a user would have to do to get the plugin in.
pub async fn install(bed: &mut Testbed, plugin: &Installable) -> Result<Installation, Diagnostic> {
    let (dsh, name) = (bed.dsh(), plugin.package.name.as_str());
    if !plugin.siblings.is_empty() {
        // The profile's settings must point pnpm at siblings that may not be published yet.
        dsh.create_profile().await?;
        let overrides: Vec<_> =
            plugin.siblings.iter().map(|(name, path)| (name.clone(), json!(format!("file:{path}")))).collect();
        dsh.configure_pnpm("overrides", &overrides).await?;
    }
    let (mut ran, mut approval) = add_approving_builds(&dsh, plugin).await?;
    // Newer hosts make a bundle only of a dependency that is new, and the refused add has left it in the profile.
    approval.was_passed_over =
        ran.exit.is_success() && !approval.packages.is_empty() && !dsh.state().await?.bundles().contains(&name);
    if approval.was_passed_over {
        dsh.plugin("remove-inactive", &["remove", name]).await?;
        ran = dsh.add("add-afresh", &plugin.spec).await?;
    }
    approval.has_implicit_build = has_implicit_build(&dsh, &approval.packages).await?;
    let state = dsh.state().await?;
    bed.scan(Writer::PackageManager).await?;
    Ok(Installation { package: plugin.package.clone(), ran, approval, state })
}

pub async fn uninstall(bed: &mut Testbed, name: &str) -> Result<Removal, Diagnostic> {
    let ran = bed.dsh().plugin("remove", &["remove", name]).await?;
    bed.scan(Writer::PackageManager).await?;
    Ok(Removal { ran, state: bed.dsh().state().await? })
}

async fn add_approving_builds(dsh: &DshCli<'_>, plugin: &Installable) -> Result<(Arc<Ran>, Approval), Diagnostic> {
    let mut ran = dsh.add("add", &plugin.spec).await?;
    let mut approved = Approval { is_optional: ran.exit.is_success(), ..Approval::default() };
    let mut tried = Vec::new();
    for _ in 0..APPROVAL_ROUNDS {
        let builds = messages::unapproved_builds(&ran);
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
        if approval.exit.timed_out || approval.exit.flooded.is_some() || messages::failed_script(&approval).is_some() {
            return Ok((approval, approved));
        }
        // It has nothing to approve if the failed install was rolled back, or was from Git.
        dsh.configure_pnpm("allowBuilds", &keys.iter().map(|key| (key.clone(), json!(true))).collect::<Vec<_>>())
            .await?;
        let names: Vec<_> = builds.iter().map(|build| build.name.clone()).collect();
        if has_implicit_build(dsh, &names).await? {
            dsh.plugin("remove-unbuilt", &["remove", &plugin.package.name]).await?;
        }
        tried.extend(keys);
        approved.packages = sorted(approved.packages.iter().chain(&names));
        approved.has_unpublished |= builds.iter().any(|build| build.source_key.is_some());
        ran = dsh.add("add-approved", &plugin.spec).await?;
    }
    Ok((ran, approved))
}

/// pnpm compiles a binding.gyp that no script mentions while it installs the package, but not when approving it.
async fn has_implicit_build(dsh: &DshCli<'_>, packages: &[String]) -> Result<bool, Diagnostic> {
    let (agent, profile) = (&dsh.sandbox.agent, dsh.layout.profile_dir(dsh.profile));
    for name in packages {
        let text = agent.read(&format!("{profile}/node_modules/{name}/package.json")).await?.unwrap_or_default();
        let Ok(manifest) = Manifest::parse(text.as_bytes(), name) else { continue };
        if manifest.install_scripts().next().is_none()
            && agent.read(&format!("{profile}/node_modules/{name}/binding.gyp")).await?.is_some()
        {
            return Ok(true);
        }
    }
    Ok(false)
}
