//! The commands that pack a project as its author's package manager would publish it.

use super::{Lockfile, Manifest, Project};

const PACK_SCRIPTS: [&str; 3] = ["prepack", "prepare", "postpack"];
const DEPENDENCY_FIELDS: [&str; 4] = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];

/// Yarn 1 fetches the addresses in its lockfile, which must lead to the sandbox's registry.
const YARN_CLASSIC_INSTALL: &str = r#"[ ! -f yarn.lock ] ||
    sed -i.old -E "s#resolved \"https?://[^/]+/([^\"]*/-/)#resolved \"${npm_config_registry}\1#" yarn.lock
rm -f yarn.lock.old
exec yarn install --non-interactive --registry "$npm_config_registry""#;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Manager {
    Npm,
    Pnpm,
    YarnClassic,
    /// With its version.
    YarnBerry(String),
    Bun,
}

pub struct Packing<'a> {
    project: &'a Project,
    manager: Manager,
    /// The user's own build command, which takes the place of `prepublishOnly`.
    build: Option<&'a str>,
    /// False for a Git source: nobody publishes it, so `prepublishOnly` never runs.
    is_published: bool,
}

impl<'a> Packing<'a> {
    pub fn new(project: &'a Project, build: Option<&'a str>, is_published: bool) -> Self {
        let root = project.root_manifest.as_ref().unwrap_or(&project.manifest.json);
        let pinned = root["packageManager"].as_str().and_then(|pin| pin.split('+').next()?.split_once('@'));
        let manager = match (pinned, project.lockfile) {
            (Some(("yarn", version)), _) if !version.starts_with("1.") => Manager::YarnBerry(version.to_owned()),
            (Some(("yarn", _)), _) | (None, Some(Lockfile::Yarn)) => Manager::YarnClassic,
            (Some(("bun", _)), _) | (None, Some(Lockfile::Bun)) => Manager::Bun,
            (Some(("pnpm", _)), _) | (None, Some(Lockfile::Pnpm)) => Manager::Pnpm,
            (None, None) if project.is_pnpm_workspace => Manager::Pnpm,
            _ => Manager::Npm,
        };
        Self { project, manager, build, is_published }
    }

    /// Whether any of the project's own code runs while it is packed.
    pub fn runs_scripts(&self) -> bool {
        self.build.is_some() || self.manifests().any(|manifest| self.scripts(manifest).next().is_some())
    }

    /// npm specs of the package managers that the sandbox does not have.
    pub fn tools(&self) -> Vec<String> {
        let scripts =
            self.manifests().flat_map(|manifest| manifest.json["scripts"].as_object()).flat_map(|table| table.values());
        let scripts: Vec<&str> = scripts.filter_map(|script| script.as_str()).chain(self.build).collect();
        let calls = |tool: &str| scripts.iter().any(|script| script.split([' ', '&', ';']).any(|word| word == tool));
        let yarn = match &self.manager {
            Manager::YarnBerry(version) => Some(format!("@yarnpkg/cli-dist@{version}")),
            manager => (*manager == Manager::YarnClassic || calls("yarn")).then(|| "yarn@1".to_owned()),
        };
        let bun = (self.manager == Manager::Bun || calls("bun")).then(|| "bun".to_owned());
        yarn.into_iter().chain(bun).filter(|_| self.runs_scripts() || self.rewrites_specs()).collect()
    }

    pub fn environment(&self, registry: &str) -> Vec<(&'static str, String)> {
        // What pnpm would ask its user, or do unasked, is beside the point while building.
        let mut variables = vec![
            ("CI", "true"),
            ("HUSKY", "0"),
            ("npm_config_replace_registry_host", "always"),
            ("pnpm_config_strict_dep_builds", "false"),
            ("pnpm_config_verify_deps_before_run", "false"),
            ("pnpm_config_minimum_release_age", "0"),
        ];
        if matches!(self.manager, Manager::YarnBerry(_)) {
            variables.extend([
                ("YARN_NPM_REGISTRY_SERVER", registry),
                ("YARN_UNSAFE_HTTP_WHITELIST", "127.0.0.1"),
                ("YARN_ENABLE_IMMUTABLE_INSTALLS", "false"),
                ("YARN_ENABLE_TELEMETRY", "false"),
            ]);
        }
        variables.into_iter().map(|(name, value)| (name, value.to_owned())).collect()
    }

    /// Ways to install the dependencies from the project's root, the most faithful first. None if nothing needs them.
    pub fn installs(&self) -> Vec<Vec<String>> {
        let declares = |json: &serde_json::Value| {
            DEPENDENCY_FIELDS.iter().any(|field| json[field].as_object().is_some_and(|table| !table.is_empty()))
        };
        let has_dependencies =
            self.manifests().map(|manifest| &manifest.json).chain(&self.project.root_manifest).any(declares);
        if !(self.rewrites_specs() || self.runs_scripts() && has_dependencies) {
            return Vec::new();
        }
        let members = format!("{}...", self.project.manifest.name);
        let only = if self.project.package_dir == "." { vec![] } else { vec!["--filter", &members, "--filter", "."] };
        let pnpm = |lockfile| [&["pnpm", "install", "--reporter=append-only", lockfile], only.as_slice()].concat();
        let is_locked = self.project.lockfile.is_some();
        let ways = match self.manager {
            Manager::Pnpm if is_locked => vec![pnpm("--frozen-lockfile"), pnpm("--no-frozen-lockfile")],
            Manager::Pnpm => vec![pnpm("--no-frozen-lockfile")],
            Manager::Npm => vec![
                vec!["npm", if is_locked { "ci" } else { "install" }],
                vec!["npm", "install", "--legacy-peer-deps"],
            ],
            Manager::YarnClassic => vec![vec!["sh", "-ec", YARN_CLASSIC_INSTALL]],
            Manager::YarnBerry(_) => vec![vec!["yarn", "install"]],
            Manager::Bun => vec![vec!["bun", "install"]],
        };
        ways.iter().map(|argv| words(argv)).collect()
    }

    /// What runs before the pack command, in the package's folder.
    pub fn build_command(&self, manifest: &Manifest) -> Option<Vec<String>> {
        let runner = match self.manager {
            Manager::Npm => "npm",
            Manager::Pnpm => "pnpm",
            Manager::YarnClassic | Manager::YarnBerry(_) => "yarn",
            Manager::Bun => "bun",
        };
        match self.build {
            Some(build) if manifest.name == self.project.manifest.name => Some(words(&["sh", "-ec", build])),
            _ => manifest
                .script("prepublishOnly")
                .filter(|_| self.is_published)
                .map(|_| words(&[runner, "run", "prepublishOnly"])),
        }
    }

    /// Leaves one tarball in `destination`.
    pub fn pack_command(&self, destination: &str) -> Vec<String> {
        match self.manager {
            Manager::Pnpm => words(&["pnpm", "pack", "--pack-destination", destination]),
            Manager::YarnBerry(_) if !self.tools().is_empty() => {
                words(&["yarn", "pack", "--out", &format!("{destination}/package.tgz")])
            }
            Manager::Bun if self.rewrites_specs() => words(&["bun", "pm", "pack", "--destination", destination]),
            _ => words(&["npm", "pack", "--pack-destination", destination]),
        }
    }

    /// Packs the files as they are. npm runs `prepare` even when told to ignore scripts, so they are deleted.
    pub fn pack_without_scripts(destination: &str) -> Vec<String> {
        let script =
            r#"npm pkg delete scripts.prepack scripts.prepare scripts.postpack; exec npm pack --pack-destination "$1""#;
        words(&["sh", "-ec", script, "sh", destination])
    }

    /// A devDependency that lies outside the source, so that it can be installed only on the author's machine.
    pub fn outside_dependency(&self) -> Option<String> {
        let is_outside = |spec: &str| {
            let path = spec.strip_prefix("link:").or(spec.strip_prefix("file:")).unwrap_or_default();
            let depth = self.project.package_dir.split('/').filter(|part| *part != ".").count();
            path.starts_with(['/', '~'])
                || path.get(1..2) == Some(":")
                || path.split('/').filter(|part| *part == "..").count() > depth
                || spec.starts_with("workspace:") && self.project.root_manifest.is_none()
        };
        let dependencies = self.project.manifest.dependencies("devDependencies");
        dependencies.into_iter().find(|(_, spec)| is_outside(spec)).map(|(name, spec)| format!("{name} ({spec})"))
    }

    fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.project.siblings.iter().map(|sibling| &sibling.manifest).chain([&self.project.manifest])
    }

    fn scripts<'m>(&self, manifest: &'m Manifest) -> impl Iterator<Item = &'m str> {
        PACK_SCRIPTS
            .into_iter()
            .chain(self.is_published.then_some("prepublishOnly"))
            .filter_map(|name| manifest.script(name))
    }

    /// Replacing `workspace:` with a version needs the workspace installed.
    fn rewrites_specs(&self) -> bool {
        let mut specs =
            self.manifests().flat_map(|manifest| DEPENDENCY_FIELDS.map(|field| manifest.dependencies(field))).flatten();
        !matches!(self.manager, Manager::Npm | Manager::YarnClassic)
            && specs.any(|(_, spec)| spec.starts_with("workspace:"))
    }
}

fn words(argv: &[&str]) -> Vec<String> {
    argv.iter().map(|word| (*word).to_owned()).collect()
}
