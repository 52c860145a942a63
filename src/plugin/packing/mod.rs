//! The commands that pack a project as its author's package manager would publish it.

mod manager;
#[cfg(test)]
mod tests;

use self::Overlooks::{Nothing, Peers, StaleLockfile};
use super::{Lockfile, Manifest, Project};
pub use manager::Manager;

const PACK_SCRIPTS: [&str; 3] = ["prepack", "prepare", "postpack"];
const DEPENDENCY_FIELDS: [&str; 4] = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
/// Parts of the names of commands that judge a release and build nothing, such as `vitest` or `git diff`.
const CHECKS: [&str; 6] = ["test", "lint", "check", "verify", "audit", "git "];

/// Yarn 1 fetches the addresses in its lockfile, which must lead to the sandbox's registry.
const YARN_CLASSIC_INSTALL: &str = r#"[ ! -f yarn.lock ] ||
    sed -i.old -E "s#resolved \"https?://[^/]+/([^\"]*/-/)#resolved \"${npm_config_registry}\1#" yarn.lock
rm -f yarn.lock.old
exec yarn install --non-interactive --registry "$npm_config_registry""#;

/// `npm pkg delete` would drop a byte order mark, and with it a defect.
const DELETE_SCRIPTS: &str = r#"const [, mark, text] = /^(\ufeff?)(.*)$/s.exec(fs.readFileSync("package.json", "utf8"))
const manifest = JSON.parse(text)
for (const name of process.argv.slice(1)) delete manifest.scripts?.[name]
fs.writeFileSync("package.json", mark + JSON.stringify(manifest, null, 2))"#;

pub struct Packing<'a> {
    project: &'a Project,
    manager: Manager,
    /// The user's own build command, which takes the place of `prepublishOnly`.
    build: Option<&'a str>,
    /// False for a Git source: nobody publishes it, so `prepublishOnly` never runs.
    is_published: bool,
    /// Each package's `build` script runs before it is published.
    pub builds_first: bool,
}

/// What a further way to install overlooks, which says what kind of failure it can get past.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overlooks {
    Nothing,
    StaleLockfile,
    Peers,
}

/// A command that installs the dependencies.
pub type Install = (Overlooks, Vec<String>);

impl<'a> Packing<'a> {
    pub fn new(project: &'a Project, build: Option<&'a str>, is_published: bool) -> Self {
        Self { project, manager: Manager::of(project), build, is_published, builds_first: false }
    }

    /// Whether `builds_first` would add a step.
    pub fn can_build_first(&self) -> bool {
        self.is_published && self.plain_build(&self.project.manifest).is_some()
    }

    /// The range in which the project itself asks for this package, if it does.
    pub fn direct_range(&self, name: &str) -> Option<&str> {
        let manifests = self.manifests().map(|manifest| &manifest.json).chain(&self.project.root_manifest);
        manifests.flat_map(|json| [&json["dependencies"], &json["devDependencies"]]).find_map(|it| it[name].as_str())
    }

    /// Whether any of the project's own code runs while it is packed.
    pub fn runs_scripts(&self) -> bool {
        self.build.is_some() || self.manifests().any(|manifest| self.scripts(manifest).next().is_some())
    }

    /// npm specs of the package managers that the sandbox does not have. It has pnpm, at `own_pnpm`.
    pub fn tools(&self, own_pnpm: &str) -> Vec<String> {
        let scripts =
            self.manifests().flat_map(|manifest| manifest.json["scripts"].as_object()).flat_map(|table| table.values());
        let scripts: Vec<&str> = scripts.filter_map(|script| script.as_str()).chain(self.build).collect();
        let calls = |tool: &str| scripts.iter().any(|script| script.split([' ', '&', ';']).any(|word| word == tool));
        let yarn = match &self.manager {
            Manager::YarnBerry(version) => Some(format!("@yarnpkg/cli-dist@{version}")),
            manager => (*manager == Manager::YarnClassic || calls("yarn")).then(|| "yarn@1".to_owned()),
        };
        let bun = (self.manager == Manager::Bun || calls("bun")).then(|| "bun".to_owned());
        let pinned = match &self.manager {
            Manager::Pnpm(Some(pin)) if self.needs_manager() && manager::excludes(pin, own_pnpm) => Some(pin.as_str()),
            Manager::Pnpm(_) => manager::range_excluding_pnpm(self.project, own_pnpm),
            _ => None,
        };
        let others = yarn.into_iter().chain(bun).filter(|_| self.needs_manager());
        others.chain(pinned.map(|version| format!("pnpm@{version}"))).collect()
    }

    pub fn environment(&self, registry: &str) -> Vec<(&'static str, String)> {
        // What pnpm would ask its user, or do unasked, is beside the point while building.
        let mut variables = vec![
            ("CI", "true"),
            ("HUSKY", "0"),
            ("npm_config_replace_registry_host", "always"),
            // The sandbox's Node is chosen for the host, whatever the author builds with.
            ("npm_config_engine_strict", "false"),
            ("pnpm_config_engine_strict", "false"),
            // A pinned pnpm is installed as a tool. If the registry lacks it, the sandbox's own stands in.
            ("pnpm_config_pm_on_fail", "ignore"),
            ("pnpm_config_strict_dep_builds", "false"),
            ("pnpm_config_verify_deps_before_run", "false"),
            ("pnpm_config_minimum_release_age", "0"),
        ];
        if self.manager == Manager::YarnClassic {
            variables.push(("YARN_IGNORE_ENGINES", "true"));
        }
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
    pub fn installs(&self) -> Vec<Install> {
        let declares = |json: &serde_json::Value| {
            DEPENDENCY_FIELDS.iter().any(|field| json[field].as_object().is_some_and(|table| !table.is_empty()))
        };
        let has_dependencies =
            self.manifests().map(|manifest| &manifest.json).chain(&self.project.root_manifest).any(declares);
        if !(self.rewrites_specs() || self.runs_scripts() && has_dependencies) {
            return Vec::new();
        }
        let has_npm_lockfile = self.project.lockfile == Some(Lockfile::Npm);
        match self.manager {
            Manager::Pnpm(_) if self.project.lockfile == Some(Lockfile::Pnpm) => {
                vec![
                    (Nothing, self.pnpm_install("--frozen-lockfile")),
                    (StaleLockfile, self.pnpm_install("--no-frozen-lockfile")),
                ]
            }
            Manager::Pnpm(_) => vec![(Nothing, self.pnpm_install("--no-frozen-lockfile"))],
            Manager::Npm => vec![
                (Nothing, words(&["npm", if has_npm_lockfile { "ci" } else { "install" }])),
                (Peers, words(&["npm", "install", "--legacy-peer-deps"])),
            ],
            Manager::YarnClassic => vec![(Nothing, words(&["sh", "-ec", YARN_CLASSIC_INSTALL]))],
            Manager::YarnBerry(_) => vec![(Nothing, words(&["yarn", "install"]))],
            Manager::Bun => vec![(Nothing, words(&["bun", "install"]))],
        }
    }

    /// Ways that go by the manifest's ranges, for when the lockfile's versions or addresses cannot be had.
    pub fn unlocked_installs(&self) -> Vec<Install> {
        match (&self.manager, self.project.lockfile) {
            (Manager::Pnpm(_), Some(Lockfile::Pnpm)) => vec![(Nothing, self.pnpm_install("--no-lockfile"))],
            (Manager::Npm, Some(Lockfile::Npm)) => vec![
                (Nothing, words(&["npm", "install", "--no-package-lock"])),
                (Peers, words(&["npm", "install", "--no-package-lock", "--legacy-peer-deps"])),
            ],
            (Manager::YarnClassic, Some(Lockfile::Yarn)) => {
                vec![(Nothing, words(&["sh", "-ec", &format!("rm -f yarn.lock\n{YARN_CLASSIC_INSTALL}")]))]
            }
            _ => Vec::new(),
        }
    }

    /// The package's own `prepare`, where running it after the install is the same as letting the install run it.
    pub fn separable_prepare(&self) -> Option<Vec<String>> {
        let manifest = &self.project.manifest;
        let is_plain = matches!(self.manager, Manager::Npm | Manager::Pnpm(_))
            && self.project.root_manifest.is_none()
            && ["preprepare", "postprepare"].iter().all(|name| manifest.script(name).is_none());
        self.run_script(manifest, "prepare").filter(|_| is_plain)
    }

    /// What runs before the pack command, in the package's folder.
    pub fn build_command(&self, manifest: &Manifest) -> Option<Vec<String>> {
        match self.own_build(manifest) {
            Some(build) => Some(words(&["sh", "-ec", build])),
            None => self.run_script(manifest, "prepublishOnly").filter(|_| self.is_published),
        }
    }

    /// What builds the package when its publishing scripts are passed over, unless the user's command has.
    pub fn plain_build(&self, manifest: &Manifest) -> Option<Vec<String>> {
        self.run_script(manifest, "build").filter(|_| self.own_build(manifest).is_none())
    }

    /// Whether the script runs tests or the like, which can fail in a sandbox with nothing wrong for users.
    pub fn runs_checks(&self, manifest: &Manifest, script: &str) -> bool {
        let is_replaced = script == "prepublishOnly" && self.own_build(manifest).is_some();
        let command = manifest.script(script).filter(|_| self.is_published && !is_replaced);
        command.is_some_and(|command| CHECKS.iter().any(|check| command.contains(check)))
    }

    /// Leaves one tarball in `destination`.
    pub fn pack_command(&self, destination: &str) -> Vec<String> {
        match self.manager {
            Manager::Pnpm(_) => words(&["pnpm", "pack", "--pack-destination", destination]),
            Manager::YarnBerry(_) if self.needs_manager() => {
                words(&["yarn", "pack", "--out", &format!("{destination}/package.tgz")])
            }
            Manager::Bun if self.rewrites_specs() => words(&["bun", "pm", "pack", "--destination", destination]),
            _ => words(&["npm", "pack", "--pack-destination", destination]),
        }
    }

    /// Scripts are deleted, since npm runs `prepare` even when told to ignore them.
    pub fn delete_scripts(names: &[&str]) -> Vec<String> {
        words(&[&["node", "-e", DELETE_SCRIPTS], names].concat())
    }

    /// Packs the files as they are, with nothing installed.
    pub fn pack_unbuilt(destination: &str) -> [Vec<String>; 2] {
        // `--force` overlooks `devEngines`.
        [Self::delete_scripts(&PACK_SCRIPTS), words(&["npm", "pack", "--force", "--pack-destination", destination])]
    }

    /// A devDependency that lies outside the source, so that it can be installed only on the author's machine.
    pub fn outside_dependency(&self) -> Option<String> {
        let is_outside = |spec: &str| {
            let path = spec.strip_prefix("link:").or(spec.strip_prefix("file:")).unwrap_or_default();
            let depth = self.project.depth();
            path.starts_with(['/', '~'])
                || path.get(1..2) == Some(":")
                || path.split('/').filter(|part| *part == "..").count() > depth
                || spec.starts_with("workspace:") && self.project.root_manifest.is_none()
        };
        let dependencies = self.project.manifest.dependencies("devDependencies");
        dependencies.into_iter().find(|(_, spec)| is_outside(spec)).map(|(name, spec)| format!("{name} ({spec})"))
    }

    fn needs_manager(&self) -> bool {
        self.runs_scripts() || self.rewrites_specs()
    }

    fn own_build(&self, manifest: &Manifest) -> Option<&str> {
        self.build.filter(|_| manifest.name == self.project.manifest.name)
    }

    fn run_script(&self, manifest: &Manifest, name: &str) -> Option<Vec<String>> {
        manifest.script(name).map(|_| words(&[self.manager.program(), "run", name]))
    }

    fn pnpm_install(&self, lockfile_option: &str) -> Vec<String> {
        let members = format!("{}...", self.project.manifest.name);
        let only = if self.project.package_dir == "." { vec![] } else { vec!["--filter", &members, "--filter", "."] };
        words(&[&["pnpm", "install", "--reporter=append-only", lockfile_option], only.as_slice()].concat())
    }

    fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.project.siblings.iter().map(|sibling| &sibling.manifest).chain([&self.project.manifest])
    }

    fn scripts<'m>(&self, manifest: &'m Manifest) -> impl Iterator<Item = &'m str> {
        PACK_SCRIPTS
            .into_iter()
            .chain(self.is_published.then_some("prepublishOnly"))
            .chain(self.builds_first.then_some("build"))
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
