//! Which package manager a project's author uses.

use nodejs_semver::{Range, Version};
use serde_json::Value;

use crate::plugin::{Lockfile, Project};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Manager {
    Npm,
    /// With its pinned version.
    Pnpm(Option<String>),
    YarnClassic,
    /// With its version.
    YarnBerry(String),
    Bun,
}

impl Manager {
    pub fn of(project: &Project) -> Self {
        match (pin(root_manifest(project)), project.lockfile) {
            (Some(("yarn", Some(version))), _) if !version.trim_start_matches(['^', '~']).starts_with('1') => {
                Self::YarnBerry(version.to_owned())
            }
            (Some(("yarn", _)), _) | (None, Some(Lockfile::Yarn)) => Self::YarnClassic,
            (Some(("bun", _)), _) | (None, Some(Lockfile::Bun)) => Self::Bun,
            (Some(("pnpm", version)), _) => Self::Pnpm(version.map(str::to_owned)),
            (None, Some(Lockfile::Pnpm)) => Self::Pnpm(None),
            (None, None) if project.is_pnpm_workspace => Self::Pnpm(None),
            _ => Self::Npm,
        }
    }

    pub fn program(&self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm(_) => "pnpm",
            Self::YarnClassic | Self::YarnBerry(_) => "yarn",
            Self::Bun => "bun",
        }
    }
}

/// The project's `engines.pnpm`, if it excludes this version. No setting makes pnpm overlook that.
pub fn range_excluding_pnpm<'a>(project: &'a Project, version: &str) -> Option<&'a str> {
    root_manifest(project)["engines"]["pnpm"].as_str().filter(|range| excludes(range, version))
}

pub fn excludes(range: &str, version: &str) -> bool {
    Range::parse(range).is_ok_and(|range| Version::parse(version).is_ok_and(|it| !range.satisfies(&it)))
}

fn root_manifest(project: &Project) -> &Value {
    project.root_manifest.as_ref().unwrap_or(&project.manifest.json)
}

/// The name and version in `packageManager`, or else in `devEngines`.
fn pin(manifest: &Value) -> Option<(&str, Option<&str>)> {
    let pinned = manifest["packageManager"].as_str().and_then(|pin| pin.split('+').next()?.split_once('@'));
    pinned.map(|(name, version)| (name, Some(version))).or_else(|| {
        let engines = &manifest["devEngines"]["packageManager"];
        let engine = engines.get(0).unwrap_or(engines);
        Some((engine["name"].as_str()?, engine["version"].as_str()))
    })
}
