//! The arguments of a call, and the options that they stand for.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Workspace;
use crate::lifecycle::{Options, Plan, Rehearse};
use crate::report::StageId;
use crate::sandbox::Runner;
use crate::scenario::{self, Dsh, ScenarioFile, Suite};
use crate::support::diagnostic::Diagnostic;
use crate::support::process::Env;

// The comments on the fields are what the model reads.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Call {
    /// Must be true. It confirms that the user wants this plugin's code and install scripts run in a Docker container.
    #[schemars(required)]
    confirm: Option<bool>,
    /// The plugin: a directory or tarball in the workspace, name@exact-version, or a Git URL with a 40-digit commit.
    /// By default the scenario's, or else the workspace itself.
    source: Option<String>,
    /// A scenario file in the workspace, such as dsh-testkit.yaml. None is read unless it is named here.
    config: Option<String>,
    /// The host to test on: an exact version such as 0.1.0-rc.8, an npm dist-tag, or pypi:VERSION.
    /// By default the scenario's, or else the DSH version that this tool runs in or was started with.
    dsh_version: Option<String>,
    /// quick is one attempt. full is five, and finds flaky plugins.
    suite: Option<Suite>,
    /// Stop after this stage, and clean up. By default every stage runs.
    lifecycle_case: Option<StageId>,
    /// Ids of rows that the configuration must hold.
    expected_rows: Option<Vec<String>>,
    /// Names of services that the running host must offer.
    expected_services: Option<Vec<String>>,
    /// Names of tools that the running host must offer.
    expected_tools: Option<Vec<String>>,
    /// An older version of the plugin to install first and update from, written like source.
    update_from: Option<String>,
    /// The name of one of the user's own DSH profiles, such as web, to rehearse in the place of testing a plugin.
    /// A copy of it is tried with the change that dshVersion, add, update and remove describe. The answer names each
    /// plugin that is broken, and the commands that mend the profile. The real profile is only read.
    rehearse_profile: Option<String>,
    /// With rehearseProfile, plugins to add, each written like source.
    add: Option<Vec<String>>,
    /// With rehearseProfile, other versions of installed plugins, each written like source.
    update: Option<Vec<String>>,
    /// With rehearseProfile, names of plugins to remove.
    remove: Option<Vec<String>>,
}

pub(super) fn parse_arguments<T: DeserializeOwned>(arguments: &Value) -> Result<T, Diagnostic> {
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        Diagnostic::input(format!("bad argument {error}"), "pass only what the tool's schema describes")
    })
}

impl Call {
    /// Only a confirmed call parses.
    pub fn parse(arguments: &Value) -> Result<Self, Diagnostic> {
        if !arguments.is_object() {
            return Err(Diagnostic::input("the arguments are not an object", r#"pass at least {"confirm": true}"#));
        }
        let mut call: Self = parse_arguments(arguments)?;
        if call.confirm != Some(true) {
            return Err(Diagnostic::input(
                "confirm is not true, so nothing was run",
                "the test runs the plugin's code and install scripts in Docker; if the user wants that, pass confirm: true",
            ));
        }
        // Some models fill in every argument, with "" for those that they do not want.
        for text in [
            &mut call.source,
            &mut call.config,
            &mut call.dsh_version,
            &mut call.update_from,
            &mut call.rehearse_profile,
        ] {
            text.take_if(|text| text.trim().is_empty());
        }
        Ok(call)
    }

    /// For a run in the workspace. The runner is Docker, and all else that the schema lacks keeps its default.
    pub fn plan(mut self, workspace: &Workspace, default_host: Option<&Dsh>, env: Env) -> Result<Plan, Diagnostic> {
        let [add, update, remove] =
            [&mut self.add, &mut self.update, &mut self.remove].map(|it| it.take().unwrap_or_default());
        let Some(profile) = self.rehearse_profile.take() else {
            if [&add, &update, &remove].iter().any(|list| !list.is_empty()) {
                let fix = "pass rehearseProfile too, such as web, or leave them out";
                return Err(Diagnostic::input("add, update and remove change a profile, and none is named", fix));
            }
            return workspace.confine(Plan::new(self.options(workspace, default_host, &env)?, env)?);
        };
        let names =
            [&self.expected_rows, &self.expected_services, &self.expected_tools].into_iter().flatten().flatten();
        let is_longer_or_shorter = self.lifecycle_case.is_some() || self.suite == Some(Suite::Full);
        if is_longer_or_shorter
            || names.chain([&self.source, &self.config, &self.update_from].into_iter().flatten()).count() > 0
        {
            let fix = "with rehearseProfile, pass only confirm, dshVersion, add, update and remove";
            return Err(Diagnostic::input("a rehearsal has no plugin under test, and no scenario", fix));
        }
        add.iter().chain(&update).try_for_each(|text| workspace.check_source(text, workspace.root()))?;
        let options = Options { profile: Some(profile), ..self.options(workspace, None, &env)? };
        let installed_dsh = default_host.cloned();
        workspace.confine(Plan::of_rehearsal(
            options,
            Rehearse { installed_dsh, add, update, remove, ..Rehearse::default() },
            env,
        )?)
    }

    pub(super) fn options(
        self,
        workspace: &Workspace,
        default_host: Option<&Dsh>,
        env: &Env,
    ) -> Result<Options, Diagnostic> {
        self.check_paths(workspace)?;
        Ok(Options {
            dsh: self.host(default_host)?.into_iter().collect(),
            runner: Some(Runner::Docker),
            source: self.source,
            no_config: self.config.is_none(),
            config: self.config.map(PathBuf::from),
            suite: self.suite,
            case: self.lifecycle_case,
            update_from: self.update_from,
            expect_rows: self.expected_rows.unwrap_or_default(),
            expect_services: self.expected_services.unwrap_or_default(),
            expect_tools: self.expected_tools.unwrap_or_default(),
            ..Options::new(env)
        })
    }

    /// `None` leaves the choice to the scenario, or to the run.
    fn host(&self, default_host: Option<&Dsh>) -> Result<Option<Dsh>, Diagnostic> {
        const FIX: &str = "pass dshVersion, such as 0.1.0-rc.8, latest or pypi:0.2.1-rc.2";
        match (&self.dsh_version, &self.config) {
            (Some(text), _) => Dsh::parse(text)
                .map(Some)
                .map_err(|cause| Diagnostic::input(format!("bad argument dshVersion: {cause}"), FIX)),
            (None, Some(_)) => Ok(None),
            (None, None) => Ok(default_host.cloned()),
        }
    }

    fn check_paths(&self, workspace: &Workspace) -> Result<(), Diagnostic> {
        let root = workspace.root();
        let mut sources = [self.source.clone(), self.update_from.clone()].map(|text| Some((text?, root.to_owned())));
        if let Some(config) = &self.config {
            let path = root.join(config);
            // Each is checked before it is read.
            let mut next = Some(path.clone());
            for _ in 0..scenario::MAX_FILES {
                let Some(file) = next else { break };
                let named = if file == path { "" } else { "a file that is extended by " };
                workspace.check_path(&file, &format!("{named}the scenario {config}"))?;
                next = scenario::base_file(&file);
            }
            // If it does not load, the run refuses it, with the line and the fix.
            if let Ok((scenario, file)) = ScenarioFile::open(&path) {
                scenario.with.iter().try_for_each(|text| workspace.check_source(text, file.folder_of("with")))?;
                scenario
                    .attachments()
                    .try_for_each(|(key, it)| workspace.check_path(&file.folder_of(key).join(it), it))?;
                let written = [
                    ("subject.source", Some(scenario.subject.source)),
                    ("subject.updateFrom", scenario.subject.update_from),
                ];
                for (source, (key, text)) in sources.iter_mut().zip(written) {
                    *source = source.take().or(text.map(|text| (text, file.folder_of(key).to_owned())));
                }
            }
        }
        sources.iter().flatten().try_for_each(|(text, base)| workspace.check_source(text, base))
    }
}
