//! Where things are in a sandbox, and the environment in which commands run there.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Habit;
use crate::sandbox::observe::{PLUGIN_ROOT, TEMPORARY_ROOT, Watch};
use crate::sandbox::protocol::Link;
use crate::sandbox::{Command, Sandbox};
use crate::support::diagnostic::Diagnostic;

/// A user's files, there from the start so that changing or removing one is seen.
const WORKSPACE_NOTE: (&str, &str) = ("README.md", "# Workspace\n\nThis file belongs to the user.\n");
const SHELL_PROFILE: (&str, &str) = (".bashrc", "# This file belongs to the user.\n");
/// What the scripted turn reads. A plugin has no business with it, as it may have with a README.
const TURN_READING: (&str, &str) = ("reading.txt", "Something for the agent to read.\n");
/// pnpm hides `npm_config_*` from the npm that builds a Git dependency. Variables keep the text the same in every run.
const NPM_SETTINGS: &str =
    "registry=${DSH_TEST_REGISTRY}\ncache=${DSH_TEST_NPM_CACHE}\nupdate-notifier=false\naudit=false\nfund=false\n";
/// node-gyp downloads the headers again if its own revision is higher.
const HEADERS_REVISION: &str = "99\n";
const SYSTEM_AUTHORITIES: &str = "/etc/ssl/certs/ca-certificates.crt";

#[derive(Clone)]
pub struct Layout {
    pub home: String,
    pub dsh_home: String,
    pub workspace: String,
    pub temporary: String,
    /// The working directory of commands.
    start: String,
    /// Our own files and the package managers' caches. No observer looks here.
    pub scratch: String,
    agent_files: String,
    /// Holds the pnpm that the host ships or names, if it does.
    host_tools: String,
    node_headers: String,
    env: BTreeMap<String, String>,
    uid: Option<u32>,
    pub traced: Option<Traced>,
}

/// The plugin under test, once it is installed.
#[derive(Clone)]
pub struct Traced {
    pub package: String,
    /// The packed file that the page loads.
    pub client: Option<String>,
    pub counts_lines: bool,
}

impl Layout {
    /// `installation` holds the host's and pnpm's files.
    pub fn new(sandbox: &Sandbox, installation: &str, habits: &[Habit]) -> Self {
        let (places, registry) = (&sandbox.places, &sandbox.registry_url);
        let (home, scratch) = (Self::home_in(sandbox, habits), format!("{}/scratch", places.work));
        let (dsh_home, workspace) = (format!("{home}/.dsh"), format!("{}/workspace", places.work));
        let variables = [
            ("PATH", format!("{installation}/bin:{}", sandbox.runtime.path)),
            ("HOME", home.clone()),
            ("TMPDIR", places.temporary.clone()),
            ("LANG", "C.UTF-8".to_owned()),
            ("NO_COLOR", "1".to_owned()),
            ("DSH_TELEMETRY_DISABLED", "1".to_owned()),
            ("NODE_COMPILE_CACHE", format!("{installation}/compile-cache")),
            ("GIT_TERMINAL_PROMPT", "0".to_owned()),
            ("DSH_TEST_WORKSPACE", workspace.clone()),
            ("DSH_TEST_REGISTRY", registry.clone()),
            ("DSH_TEST_NPM_CACHE", format!("{scratch}/npm")),
            ("npm_config_registry", registry.clone()),
            ("npm_config_cache", format!("{scratch}/npm")),
            ("npm_config_update_notifier", "false".to_owned()),
            ("npm_config_audit", "false".to_owned()),
            ("npm_config_fund", "false".to_owned()),
            ("pnpm_config_registry", registry.clone()),
            ("pnpm_config_store_dir", format!("{scratch}/pnpm/store")),
            ("pnpm_config_cache_dir", format!("{scratch}/pnpm/cache")),
            ("pnpm_config_state_dir", format!("{scratch}/pnpm/state")),
            ("pnpm_config_update_notifier", "false".to_owned()),
            // The gateway has retried already.
            ("pnpm_config_fetch_retries", "0".to_owned()),
            ("pnpm_config_fetch_timeout", "600000".to_owned()),
        ];
        let variable = (!habits.contains(&Habit::NoVariable)).then(|| ("DSH_HOME", dsh_home.clone()));
        Self {
            start: if habits.contains(&Habit::StartsElsewhere) { home.clone() } else { workspace.clone() },
            temporary: places.temporary.clone(),
            agent_files: places.agent_files.clone(),
            host_tools: format!("{installation}/host-bin"),
            node_headers: format!("{installation}/node/include"),
            env: variables.into_iter().chain(variable).map(|(name, value)| (name.to_owned(), value)).collect(),
            uid: None,
            traced: None,
            workspace,
            home,
            dsh_home,
            scratch,
        }
    }

    pub(super) fn home_in(sandbox: &Sandbox, habits: &[Habit]) -> String {
        format!("{}/{}", sandbox.places.work, Habit::home_name(habits))
    }

    /// As a user does who keeps DSH's files somewhere else.
    pub fn move_dsh_home(&mut self, folder: String) {
        self.set_env("DSH_HOME", &folder);
        self.dsh_home = folder;
    }

    /// The same with a home, a workspace and a temporary directory of its own, where no observer looks.
    pub fn apart(&self, name: &str) -> Self {
        let [home, workspace, temporary] =
            ["home", "workspace", "tmp"].map(|it| format!("{}/{name}/{it}", self.scratch));
        let (dsh_home, mut env) = (format!("{home}/.dsh"), self.env.clone());
        let places =
            [("HOME", &home), ("DSH_HOME", &dsh_home), ("DSH_TEST_WORKSPACE", &workspace), ("TMPDIR", &temporary)];
        env.extend(places.map(|(name, folder)| (name.to_owned(), folder.clone())));
        Self { start: home.clone(), home, dsh_home, workspace, temporary, env, ..self.clone() }
    }

    pub async fn create(&self, sandbox: &Sandbox) -> Result<(), Diagnostic> {
        let files = [(&self.workspace, WORKSPACE_NOTE), (&self.workspace, TURN_READING), (&self.home, SHELL_PROFILE)]
            .map(|(folder, (name, text))| (format!("{folder}/{name}"), text.to_owned()));
        sandbox.agent.write(&[&self.dsh_home, &self.temporary, &self.scratch], &files).await?;
        self.furnish_home(sandbox, &self.home).await
    }

    /// Points npm at the gateway. Fills node-gyp's cache, as pnpm passes it no `nodedir`, so add-ons need no download.
    pub async fn furnish_home(&self, sandbox: &Sandbox, home: &str) -> Result<(), Diagnostic> {
        let folder = format!("{home}/.cache/node-gyp/{}", sandbox.runtime.node.trim_start_matches('v'));
        let files = [(format!("{folder}/installVersion"), HEADERS_REVISION), (format!("{home}/.npmrc"), NPM_SETTINGS)];
        sandbox.agent.write(&[], &files.map(|(path, text)| (path, text.to_owned()))).await?;
        sandbox.agent.call(Link { path: format!("{folder}/include"), target: self.node_headers.clone() }).await
    }

    /// Has Node, curl, Git and Python trust this authority besides the system's own.
    pub async fn trust(&mut self, sandbox: &Sandbox, certificate: &str) -> Result<(), Diagnostic> {
        let system = sandbox.agent.read(SYSTEM_AUTHORITIES).await?.unwrap_or_default();
        let [alone, all] = ["mock-authority", "authorities"].map(|name| format!("{}/{name}.pem", self.scratch));
        self.set_env("NODE_EXTRA_CA_CERTS", &alone);
        for name in ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE"] {
            self.set_env(name, &all);
        }
        sandbox.agent.write(&[], &[(alone, certificate.to_owned()), (all, system + certificate)]).await
    }

    /// The URL of a module in the probe's folder, as a row names it.
    pub fn module_url(&self, name: &str) -> String {
        let mut url = url::Url::parse("file:///").ok();
        url.iter_mut().for_each(|url| url.set_path(&format!("{}/docker/probe/{name}.mjs", self.agent_files)));
        url.map(String::from).unwrap_or_default()
    }

    pub(super) fn mend(&self) -> String {
        format!("{}/npm/lib/adapter/mend.cjs", self.agent_files)
    }

    pub(super) fn tracer(&self) -> String {
        format!("{}/docker/probe/trace.cjs", self.agent_files)
    }

    pub fn trace_file(&self) -> String {
        format!("{}/trace.jsonl", self.scratch)
    }

    /// `None` unless lines are counted.
    pub fn coverage_file(&self) -> Option<String> {
        self.traced.as_ref().filter(|it| it.counts_lines).map(|_| format!("{}/coverage.jsonl", self.scratch))
    }

    pub fn turn_reading(&self) -> String {
        format!("{}/{}", self.workspace, TURN_READING.0)
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.insert(name.to_owned(), value.to_owned());
    }

    /// For a sandbox whose agent is root.
    pub(super) fn as_user(&self, uid: u32) -> Self {
        Self { uid: Some(uid), ..self.clone() }
    }

    pub fn profile_dir(&self, profile: &str) -> String {
        format!("{}/profiles/{profile}", self.dsh_home)
    }

    /// A command run from the user's terminal.
    pub fn command(&self, argv: &[&str], deadline: Option<Duration>) -> Command {
        let argv = argv.iter().map(|word| (*word).to_owned()).collect();
        Command { argv, cwd: self.start.clone(), env: self.env.clone(), uid: self.uid, deadline, ..Command::default() }
    }

    /// Like `command`, but `pnpm` is the host's own, where it has one.
    pub fn host_command(&self, argv: &[&str], deadline: Option<Duration>) -> Command {
        let mut command = self.command(argv, deadline);
        command.env.entry("PATH".to_owned()).and_modify(|path| *path = format!("{}:{path}", self.host_tools));
        command
    }

    /// The real place of a path that starts with one of the roots, such as `$DSH_HOME/notes`.
    pub fn resolve(&self, shown: &str) -> String {
        let below = |(name, folder): (&str, String)| Some(format!("{folder}{}", shown.strip_prefix(name)?));
        self.roots().into_iter().find_map(below).unwrap_or_else(|| shown.to_owned())
    }

    /// Spells each real path in a text by its root, the other way from `resolve`.
    pub fn shown(&self, text: &str) -> String {
        // Only at the start of a path, or else `/tmp` would be found in `~/notes/tmp`.
        let spell = |text: String, (name, folder): (&str, String)| {
            let pieces = text.split_inclusive(&folder).map(|piece| match piece.strip_suffix(&folder) {
                Some(before) if before.is_empty() || before.ends_with([' ', '=', '"', '\'', '>']) => {
                    format!("{before}{name}")
                }
                _ => piece.to_owned(),
            });
            pieces.collect()
        };
        self.roots().into_iter().fold(text.to_owned(), spell)
    }

    /// Like `shown`, with the plugin's own folder as a root too.
    pub fn shown_with_plugin(&self, text: &str, profile: &str) -> String {
        let folder = self.traced.as_ref().map(|traced| self.package_dir(profile, &traced.package));
        self.shown(&folder.map_or_else(|| text.to_owned(), |folder| text.replace(&folder, PLUGIN_ROOT)))
    }

    pub fn package_dir(&self, profile: &str, package: &str) -> String {
        format!("{}/node_modules/{package}", self.profile_dir(profile))
    }

    fn roots(&self) -> Vec<(&'static str, String)> {
        vec![
            ("$DSH_HOME", self.dsh_home.clone()),
            ("~", self.home.clone()),
            ("$WORKSPACE", self.workspace.clone()),
            (TEMPORARY_ROOT, self.temporary.clone()),
        ]
    }

    /// The profile's `node_modules` is the package manager's, and is judged by its list of packages.
    pub fn watch(&self, profile: &str, plugin: Option<&str>) -> Watch {
        let modules = format!("{}/node_modules", self.profile_dir(profile));
        let mut watch = Watch { roots: self.roots(), ..Watch::default() };
        if let Some(name) = plugin {
            watch.roots.push((PLUGIN_ROOT, format!("{modules}/{name}")));
            watch.skip.push(format!("{modules}/{name}/node_modules"));
        }
        watch.skip.push(modules);
        watch
    }
}
