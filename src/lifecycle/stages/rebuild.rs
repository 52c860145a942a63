//! Builds a user's profile again in a testbed.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::dsh::home::{Data, EXEMPTIONS_FILE, PATCH_FILE, PatchEntry, Profile};
use crate::dsh::messages;
use crate::lifecycle::testbed::Testbed;
use crate::sandbox::observe::kill_all;
use crate::sandbox::{Command, Ran, UploadMode};
use crate::support::diagnostic::Diagnostic;
use crate::support::redact::StandIns;

/// The user has installed these packages already, so pnpm's guards against new ones do not apply.
const INSTALL: [&str; 5] =
    ["pnpm", "install", "--no-frozen-lockfile", "--config.minimum-release-age=0", "--config.strict-dep-builds=false"];

const AGE_EXCEPTIONS: &str = "minimumReleaseAgeExclude";

/// Installs some of the profile's packages, by their names and specs. `pins` are pnpm's `overrides`.
///
/// It runs pnpm itself, since `dsh plugin` would refuse a plugin that a user keeps through an upgrade.
pub async fn install(
    bed: &Testbed,
    profile: &Profile,
    packages: Map<String, Value>,
    pins: Map<String, Value>,
) -> Result<Arc<Ran>, Diagnostic> {
    let folder = bed.layout.profile_dir(&bed.profile);
    let is_kept = |name: &&String| packages.contains_key(*name) || profile.plugin(name).is_none();
    let mut manifest = profile.manifest.clone();
    manifest["dsh"]["profile"]["bundles"] = json!(profile.bundles.iter().filter(is_kept).collect::<Vec<_>>());
    manifest["dependencies"] = packages.into();
    let mut settings = profile.pnpm_settings.clone();
    // pnpm would otherwise look each one up again at the next command, and a copy is in no registry.
    let installed =
        profile.plugins.iter().chain(profile.dependencies.iter().map(|it| &it.package)).map(|it| json!(it.id()));
    let mut excluded = settings.get(AGE_EXCEPTIONS).and_then(Value::as_array).cloned().unwrap_or_default();
    excluded.extend(installed);
    settings.extend([
        (AGE_EXCEPTIONS.to_owned(), excluded.into()),
        ("packages".to_owned(), json!(["."])),
        ("overrides".to_owned(), pins.into()),
        // With it, the scripts of a package would run in only the first trial's home.
        ("sideEffectsCache".to_owned(), json!(false)),
    ]);
    let files = [
        ("package.json", Some(manifest.to_string())),
        ("pnpm-workspace.yaml", serde_yaml::to_string(&settings).ok()),
        (PATCH_FILE, Some("[]\n".to_owned())),
        (EXEMPTIONS_FILE, profile.exemptions.clone()),
    ];
    let files: Vec<_> =
        files.into_iter().filter_map(|(name, text)| Some((format!("{folder}/{name}"), text?))).collect();
    bed.sandbox.agent.write(&[], &files).await?;

    let pnpm = async |argv: &[&str]| {
        let deadline = Some(Duration::from_millis(bed.timeouts.install_ms));
        let command = Command { cwd: folder.clone(), ..bed.layout.host_command(argv, deadline) };
        bed.sandbox.run_online(&bed.dsh().log_name("rebuild"), &command).await
    };
    let ran = pnpm(&INSTALL).await?;
    // Newer pnpm takes a decision on the build scripts of a copy only under a key that names the copy.
    let decide =
        |build: messages::UnapprovedBuild| Some((build.source_key?, json!(profile.allows_build(&build.name)?)));
    let decisions: Vec<_> = messages::unapproved_builds(&ran).into_iter().filter_map(decide).collect();
    if decisions.is_empty() || !ran.exit.is_success() {
        return Ok(ran);
    }
    bed.dsh().configure_pnpm("allowBuilds", &decisions).await?;
    pnpm(&["sh", "-c", r#"rm -rf node_modules && exec "$@""#, "sh"].into_iter().chain(INSTALL).collect::<Vec<_>>())
        .await
}

/// Adds what the user has written. That comes last, since the network is open while packages are installed.
pub async fn furnish(
    bed: &Testbed,
    patches: &[&PatchEntry],
    stand_ins: &StandIns,
    data: Option<&Data>,
) -> Result<(), Diagnostic> {
    let (agent, layout) = (&bed.sandbox.agent, &bed.layout);
    kill_all(agent).await?;
    let file = |(folder, is_of_home): (String, bool)| {
        let mut entries = patches.iter().copied().filter(|entry| entry.is_of_home == is_of_home).peekable();
        entries.peek()?;
        let text = stand_ins.replace_known(PatchEntry::join(entries).as_bytes());
        Some((format!("{folder}/{PATCH_FILE}"), String::from_utf8_lossy(&text).into_owned()))
    };
    let folders = [(layout.profile_dir(&bed.profile), false), (layout.dsh_home.clone(), true)];
    agent.write(&[], &folders.into_iter().filter_map(file).collect::<Vec<_>>()).await?;
    match data {
        Some(data) => agent.upload(&data.archive, &layout.dsh_home, UploadMode::Archive).await,
        None => Ok(()),
    }
}
