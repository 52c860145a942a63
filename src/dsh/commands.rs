//! The `dsh` command line, for one profile.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::{Boot, Capability, InstalledPackage, Launch, Layout, LiveHost, Unproved};
use crate::dsh::protocol::agent::ListPackages;
use crate::sandbox::{Command, Ran, Sandbox};
use crate::scenario::Timeouts;
use crate::support::diagnostic::Diagnostic;

pub const PROBE_ROW: &str = "dsh-test-probe";

pub struct DshCli<'a> {
    pub sandbox: &'a Sandbox,
    pub layout: &'a Layout,
    pub profile: &'a str,
    pub timeouts: &'a Timeouts,
    /// Goes before the name of each log, such as `control-`.
    pub log_prefix: &'a str,
}

/// What the package manager has put in a profile.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProfileState {
    pub manifest: Value,
    pub packages: Vec<InstalledPackage>,
}

impl ProfileState {
    pub fn bundles(&self) -> Vec<&str> {
        let list = self.manifest.pointer("/dsh/profile/bundles").and_then(Value::as_array);
        list.into_iter().flatten().filter_map(Value::as_str).collect()
    }

    pub fn dependencies(&self) -> Vec<&str> {
        let table = self.manifest.get("dependencies").and_then(Value::as_object);
        table.into_iter().flatten().map(|(name, _)| name.as_str()).collect()
    }

    pub fn version_of(&self, name: &str) -> Option<&str> {
        self.packages
            .iter()
            .find(|package| package.name == name && !package.nested)
            .map(|package| package.version.as_str())
    }
}

impl DshCli<'_> {
    /// `dsh plugin`, which passes its arguments to pnpm in the profile.
    pub async fn plugin(&self, label: &str, arguments: &[&str]) -> Result<Arc<Ran>, Diagnostic> {
        let argv = [&["dsh", "plugin", "--profile", self.profile], arguments].concat();
        let deadline = Duration::from_millis(self.timeouts.install_ms);
        self.sandbox.run_online(&self.log_name(label), &self.layout.host_command(&argv, Some(deadline))).await
    }

    /// Any command for pnpm creates it. This one changes nothing else.
    pub async fn create_profile(&self) -> Result<Arc<Ran>, Diagnostic> {
        self.plugin("create-profile", &["root"]).await
    }

    pub async fn add(&self, label: &str, spec: &str) -> Result<Arc<Ran>, Diagnostic> {
        self.plugin(label, &["add", spec, "--save-exact"]).await
    }

    pub async fn dump(&self, label: &str, patches: &[Value]) -> Result<Arc<Ran>, Diagnostic> {
        let overlay = self.write_overlay("dump", patches).await?;
        self.query(label, &["--patch", &overlay, "--dump-config"]).await
    }

    pub(super) async fn query(&self, label: &str, arguments: &[&str]) -> Result<Arc<Ran>, Diagnostic> {
        let argv = [&["dsh", "--profile", self.profile], arguments].concat();
        let deadline = Duration::from_millis(self.timeouts.install_ms);
        self.sandbox.run(&self.log_name(label), &self.layout.command(&argv, Some(deadline))).await
    }

    /// Starts the host with the probe in it, and waits until its rows have settled.
    pub async fn boot(
        &self,
        label: &str,
        launch: &Launch,
        unproved: &Unproved,
        patches: &[Value],
    ) -> Result<Boot, Diagnostic> {
        let without: Vec<_> = Capability::iter().filter(|capability| unproved.includes(*capability)).collect();
        let config = json!({ "ownRow": PROBE_ROW, "without": without });
        let probe = json!({ "id": PROBE_ROW, "name": self.layout.module_url("index"), "config": config });
        let ours = launch.one_shot_rows.iter().map(|id| json!({ "id": id, "disabled": true }));
        let ours = ours.chain([json!({ "insert": [probe] })]);
        let mut command = self.host(launch, &patches.iter().cloned().chain(ours).collect::<Vec<_>>()).await?;
        command.argv.extend(launch.arguments.iter().cloned());
        command.linked = true;
        LiveHost::start(self.sandbox, &self.log_name(label), &command, self.timeouts, without).await
    }

    /// The command that starts the host, less the arguments of its app.
    pub(super) async fn host(&self, launch: &Launch, patches: &[Value]) -> Result<Command, Diagnostic> {
        let overlay = self.write_overlay("boot", patches).await?;
        let mut command = self.layout.host_command(&["dsh", "--profile", self.profile, "--patch", &overlay], None);
        for script in self.preloads(launch).await? {
            // A wheel ignores `--import`.
            *command.env.entry("NODE_OPTIONS".to_owned()).or_default() += &format!(" --require {}", json!(script));
        }
        command.env.insert("DSH_TEST_TRACE".to_owned(), self.layout.trace_file());
        if let Some((output, traced)) = self.layout.coverage_file().zip(self.layout.traced.as_ref()) {
            let settings = json!({ "output": output, "package": traced.package });
            command.env.insert("DSH_TEST_COVERAGE".to_owned(), settings.to_string());
            // Code from that cache is counted only by whole functions. A confined plugin's cannot get into it.
            command.env.retain(|name, _| self.sandbox.abilities.confines || name != "NODE_COMPILE_CACHE");
        }
        Ok(command)
    }

    pub fn log_name(&self, label: &str) -> String {
        format!("{}{label}", self.log_prefix)
    }

    async fn preloads(&self, launch: &Launch) -> Result<Vec<String>, Diagnostic> {
        let mut scripts = Vec::from_iter(launch.is_mended.then(|| self.layout.mend()));
        if let Some(text) = &launch.preload {
            let path = format!("{}/preload.cjs", self.layout.scratch);
            self.sandbox.agent.write(&[], &[(path.clone(), text.clone())]).await?;
            scripts.push(path);
        }
        scripts.push(self.layout.tracer());
        Ok(scripts)
    }

    /// Edits the profile's manifest, as a user could by hand. No package is installed or removed.
    pub async fn load_bundles(&self, mut state: ProfileState, bundles: Vec<String>) -> Result<(), Diagnostic> {
        state.manifest.pointer_mut("/dsh/profile/bundles").into_iter().for_each(|list| *list = json!(bundles));
        let path = format!("{}/package.json", self.layout.profile_dir(self.profile));
        self.sandbox.agent.write(&[], &[(path, state.manifest.to_string())]).await
    }

    pub async fn state(&self) -> Result<ProfileState, Diagnostic> {
        let (agent, folder) = (&self.sandbox.agent, self.layout.profile_dir(self.profile));
        let manifest = agent.read(&format!("{folder}/package.json")).await?.unwrap_or_default();
        let packages = agent.call(ListPackages { path: format!("{folder}/node_modules") }).await?;
        Ok(ProfileState { manifest: serde_json::from_str(&manifest).unwrap_or_default(), packages })
    }

    /// Sets entries of a table in the profile's pnpm settings, as a user would by hand.
    pub async fn configure_pnpm(&self, table: &str, entries: &[(String, Value)]) -> Result<(), Diagnostic> {
        let path = format!("{}/pnpm-workspace.yaml", self.layout.profile_dir(self.profile));
        let text = self.sandbox.agent.read(&path).await?.unwrap_or_default();
        let mut settings: serde_json::Map<String, Value> = serde_yaml::from_str(&text).unwrap_or_default();
        let mut values = settings.get(table).and_then(Value::as_object).cloned().unwrap_or_default();
        values.extend(entries.iter().cloned());
        settings.insert(table.to_owned(), values.into());
        self.sandbox.agent.write(&[], &[(path, serde_yaml::to_string(&settings).unwrap_or_default())]).await
    }

    /// JSON is YAML, and holds no tag that the host would evaluate.
    async fn write_overlay(&self, name: &str, patches: &[Value]) -> Result<String, Diagnostic> {
        let path = format!("{}/{name}.patch.yml", self.layout.scratch);
        self.sandbox.agent.write(&[], &[(path.clone(), json!(patches).to_string())]).await?;
        Ok(path)
    }
}
