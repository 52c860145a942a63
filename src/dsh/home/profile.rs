//! One profile of a user's home: its packages in their order, its patches and its settings for pnpm.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::{Credentials, Dependency, Home, MODULES, PROFILES, PatchEntry, UserPackage, read_settings};
use crate::dsh::release::is_of_host_family;
use crate::dsh::{DEFAULT_PROFILE, HEADLESS_PROFILE, ProfileState, WEB_PROFILE};
use crate::support::diagnostic::Diagnostic;
use crate::support::files::typed_path;
use crate::support::process::Env;
use crate::support::text::split_spec;

/// In a profile, the releases that may load although their declared range excludes the host.
pub const EXEMPTIONS_FILE: &str = "compatibility.json";
/// The settings that decide what an install does. The others name places and logins of the user's machine.
const PNPM_SETTINGS: [&str; 10] = [
    "nodeLinker",
    "autoInstallPeers",
    "allowBuilds",
    "onlyBuiltDependencies",
    "ignoredBuiltDependencies",
    "dangerouslyAllowAllBuilds",
    "strictDepBuilds",
    "minimumReleaseAge",
    "minimumReleaseAgeExclude",
    "minimumReleaseAgeStrict",
];

/// It holds secrets only in `credentials`.
#[derive(Clone)]
pub struct Profile {
    pub home: Home,
    pub name: String,
    pub folder: PathBuf,
    /// Its package.json, less the dependencies.
    pub manifest: Value,
    /// In the order in which they load, with those that ship with DSH.
    pub bundles: Vec<String>,
    /// The bundles that the user has installed, and then the packages that are no bundles.
    pub plugins: Vec<UserPackage>,
    /// The plugins whose tarball, folder or local repository is no longer there. pnpm needs it for each command.
    pub orphans: Vec<String>,
    pub dependencies: Vec<Dependency>,
    /// The profile's, and then the home's.
    pub patches: Vec<PatchEntry>,
    pub pnpm_settings: Map<String, Value>,
    pub exemptions: Option<String>,
    pub credentials: Credentials,
}

impl Profile {
    pub(super) fn read(home: &Home, name: &str, env: &Env) -> Result<Self, Diagnostic> {
        let folder = home.folder.join(PROFILES).join(name);
        let mut credentials = Credentials::of(&home.folder, &folder, env);
        let state = ProfileState { manifest: read_manifest(&folder.join("package.json"))?, packages: Vec::new() };
        let mut pnpm_settings = read_pnpm_settings(&folder.join("pnpm-workspace.yaml"))?;
        let changed = changed_packages(&pnpm_settings);
        pnpm_settings.retain(|key, _| PNPM_SETTINGS.contains(&key.as_str()));
        if let Some(Value::Object(builds)) = pnpm_settings.get_mut("allowBuilds") {
            *builds = std::mem::take(builds).into_iter().map(|(key, value)| (without_source(key), value)).collect();
        }

        let (bundles, dependencies) = (state.bundles(), state.dependencies());
        let installed = bundles.iter().filter(|name| dependencies.contains(name) || !is_of_host_family(name));
        let mut plugins: Vec<UserPackage> = Vec::new();
        for plugin in installed.chain(&dependencies) {
            if plugins.iter().all(|known| known.name != *plugin) {
                let spec = state.manifest["dependencies"][plugin].as_str();
                let found = UserPackage::read(&folder.join(MODULES).join(plugin), plugin, spec, &changed);
                plugins.push(found.map_err(|problem| not_installed(name, plugin, spec.is_some(), &problem))?);
            }
        }
        let mut patches = PatchEntry::read_all(&folder, false, &mut credentials)?;
        patches.extend(PatchEntry::read_all(&home.folder, true, &mut credentials)?);
        let is_orphan =
            |name: &&str| state.manifest["dependencies"][name].as_str().is_some_and(|it| is_gone(it, &folder));
        Ok(Self {
            orphans: dependencies.iter().copied().filter(is_orphan).map(str::to_owned).collect(),
            home: home.clone(),
            name: name.to_owned(),
            manifest: json!({ "name": state.manifest["name"], "private": true, "dsh": state.manifest["dsh"] }),
            bundles: bundles.into_iter().map(str::to_owned).collect(),
            dependencies: Dependency::of_all(&plugins, &changed),
            exemptions: read_settings(&folder.join(EXEMPTIONS_FILE))?.map(|(text, _)| text),
            folder,
            plugins,
            patches,
            pnpm_settings,
            credentials,
        })
    }

    /// The profile of DSH's own that this one was made from, and whose control therefore fits it.
    pub fn template(&self) -> &str {
        let has = |bundle: &str| self.bundles.iter().any(|name| name == bundle);
        match self.bundles.iter().filter(|name| self.plugin(name).is_none()).count() {
            _ if has("@deepseek-ai/dsh-headless") => HEADLESS_PROFILE,
            _ if has("@deepseek-ai/dsh-web-app") => WEB_PROFILE,
            1 if has("@deepseek-ai/dsh-base") => DEFAULT_PROFILE,
            _ => &self.name,
        }
    }

    pub fn plugin(&self, name: &str) -> Option<&UserPackage> {
        self.plugins.iter().find(|plugin| plugin.name == name)
    }

    /// Whether this package may run its build scripts. `None` if the user has not said.
    pub fn allows_build(&self, package: &str) -> Option<bool> {
        self.pnpm_settings.get("allowBuilds")?.get(package)?.as_bool()
    }
}

fn read_manifest(path: &Path) -> Result<Value, Diagnostic> {
    let refuse = |cause: String, fix: &str| Diagnostic::input(format!("{} {cause}", path.display()), fix);
    let damaged = |cause: String| refuse(cause, "correct the file, or restore it from a backup");
    let (text, has_mark) = read_settings(path)?.ok_or_else(|| damaged("is missing".to_owned()))?;
    if has_mark {
        let cause = "starts with a byte order mark, so DSH cannot read it".to_owned();
        return Err(refuse(cause, "save it as UTF-8 without a byte order mark"));
    }
    if text.trim().is_empty() {
        return Err(damaged("is empty".to_owned()));
    }
    let manifest: Value = serde_json::from_str(&text).map_err(|error| damaged(format!("is not JSON: {error}")))?;
    match manifest.pointer("/dsh/profile/bundles").and_then(Value::as_array) {
        Some(bundles) if !bundles.is_empty() && bundles.iter().all(Value::is_string) => Ok(manifest),
        _ => Err(damaged("has no list of names under dsh.profile.bundles".to_owned())),
    }
}

fn read_pnpm_settings(path: &Path) -> Result<Map<String, Value>, Diagnostic> {
    let text = read_settings(path)?.map(|(text, _)| text).unwrap_or_default();
    // The parser's own words may quote a login.
    let damaged = |error: serde_yaml::Error| {
        let line = error.location().map_or(1, |place| place.line());
        Diagnostic::input(format!("{}:{line}: these are not settings in YAML", path.display()), "correct the file")
    };
    Ok(serde_yaml::from_str::<Option<_>>(&text).map_err(damaged)?.unwrap_or_default())
}

/// The packages that the user has had pnpm patch, or take from a file.
fn changed_packages(settings: &Map<String, Value>) -> Vec<String> {
    let table = |key: &str| settings.get(key).and_then(Value::as_object).into_iter().flatten();
    let from_files = table("overrides").filter(|(_, spec)| !UserPackage::is_from_registry(spec.as_str().unwrap_or("")));
    let keys = table("patchedDependencies").chain(from_files).filter_map(|(key, _)| key.rsplit('>').next());
    keys.map(|key| split_spec(key).map_or(key, |(name, _)| name).to_owned()).collect()
}

fn is_gone(spec: &str, profile: &Path) -> bool {
    let repository = || url::Url::parse(spec.strip_prefix("git+")?).ok()?.to_file_path().ok();
    let file = spec.strip_prefix("file:").map(|path| typed_path(path, profile));
    file.or_else(|| repository().filter(|_| spec.starts_with("git+file:"))).is_some_and(|path| !path.exists())
}

/// A key such as `a@file:../a.tgz` names a place of the user's, and older pnpm refuses it.
fn without_source(key: String) -> String {
    let name = key.split_once(':').and_then(|(start, _)| split_spec(start)).map(|(name, _)| name.to_owned());
    name.unwrap_or(key)
}

fn not_installed(profile: &str, plugin: &str, is_dependency: bool, problem: &Diagnostic) -> Diagnostic {
    let cause = format!("the profile {profile} lists {plugin}, which is not installed whole: {}", problem.message);
    let dsh = format!("dsh plugin --profile {profile}");
    match is_dependency {
        true => Diagnostic::input(cause, format!("run `{dsh} install`, or else `{dsh} remove {plugin}`")),
        false => Diagnostic::input(cause, "delete it from dsh.profile.bundles in the profile's package.json"),
    }
}
