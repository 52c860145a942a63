//! All that a run can be asked to do. Each front end builds these.

use std::path::PathBuf;
use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use serde::Deserialize;
use serde::Serialize;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::dsh::{Habit, LiveHost, Offer, Toolbox};
use crate::report::StageId;
use crate::sandbox::backend::docker::DEFAULT_BASE_IMAGE;
use crate::sandbox::{Backend, BackendSettings, Runner, Shell};
use crate::scenario::{Check, Dsh, Suite};
use crate::support::diagnostic::Diagnostic;
use crate::support::process::Env;

pub const DEFAULT_MEMORY_MIB: u32 = 4096;

/// A field with no comment is the flag of that name. Paths are relative to the working directory.
#[derive(Clone, Serialize, Deserialize)]
pub struct Options {
    pub source: Option<String>,
    pub dsh: Vec<Dsh>,
    pub upgrade_host_from: Option<Dsh>,
    pub config: Option<PathBuf>,
    pub no_config: bool,
    pub profile: Option<String>,
    pub update_from: Option<String>,
    pub with: Vec<String>,
    pub allow_mutable_source: bool,
    pub expect_rows: Vec<String>,
    pub expect_services: Vec<String>,
    pub expect_tools: Vec<String>,
    pub skip: Vec<Check>,
    pub tests: Vec<String>,
    pub coverage: bool,
    pub case: Option<StageId>,
    pub strict: bool,
    pub suite: Option<Suite>,
    pub repeat: Option<u32>,
    pub jobs: Option<u16>,
    pub runner: Option<Runner>,
    pub unsafe_local: bool,
    pub unsafe_calls: bool,
    pub base_image: String,
    pub memory_mib: u32,
    pub offline: bool,
    pub no_cache: bool,
    pub allow_private_hosts: bool,
    pub output: Option<PathBuf>,
    /// Fetches the plugin and its dependencies without the user's npm and Git credentials. The host still has them.
    pub anonymous: bool,
    #[serde(skip)]
    pub purpose: Purpose,
}

#[derive(Clone, Default)]
pub enum Purpose {
    #[default]
    Test,
    /// The first failure ends the attempt, and this is given a shell in its sandbox. It returns when the shell ends.
    Debug(fn(Shell) -> LocalBoxFuture<'static, Result<(), Diagnostic>>),
    /// The host's tools are served to an MCP client, in place of the exercises.
    Bridge(BridgeSession),
}

/// What a rehearsal is asked besides its `Options`. Each field is the flag of that name.
#[derive(Clone, Default)]
pub struct Rehearse {
    pub home: Option<PathBuf>,
    pub installed_dsh: Option<Dsh>,
    pub add: Vec<String>,
    pub update: Vec<String>,
    pub remove: Vec<String>,
    pub with_data: bool,
}

#[derive(Clone)]
pub struct BridgeSession {
    /// Gets the tools once the host is up.
    pub tools: mpsc::UnboundedSender<HostTools>,
    /// Cancelled when the client has gone.
    pub ended: CancellationToken,
}

pub struct HostTools {
    pub toolbox: Toolbox,
    /// The tools that are not the subject's.
    pub bare_host: Vec<String>,
}

impl Options {
    /// Those of `dsh-test` with no flag.
    pub fn new(env: &Env) -> Self {
        Self {
            source: None,
            dsh: Vec::new(),
            upgrade_host_from: None,
            config: None,
            no_config: false,
            profile: None,
            update_from: None,
            with: Vec::new(),
            allow_mutable_source: false,
            expect_rows: Vec::new(),
            expect_services: Vec::new(),
            expect_tools: Vec::new(),
            skip: Vec::new(),
            tests: Vec::new(),
            coverage: false,
            case: None,
            strict: false,
            suite: None,
            repeat: None,
            jobs: None,
            runner: None,
            unsafe_local: false,
            unsafe_calls: false,
            base_image: env.get("DSH_TEST_BASE_IMAGE").map_or(DEFAULT_BASE_IMAGE, String::as_str).to_owned(),
            memory_mib: DEFAULT_MEMORY_MIB,
            offline: false,
            no_cache: false,
            allow_private_hosts: false,
            output: None,
            anonymous: false,
            purpose: Purpose::Test,
        }
    }

    pub fn backend(&self, env: &Env) -> Result<Rc<dyn Backend>, Diagnostic> {
        Runner::choose(self.runner, env).0.backend(self.backend_settings(env))
    }

    pub fn backend_settings(&self, env: &Env) -> BackendSettings {
        BackendSettings {
            env: env.clone(),
            cache_dir: crate::support::cache::root(env),
            base_image: self.base_image.clone(),
            memory_mib: self.memory_mib,
            offline: self.offline,
            home_name: Habit::home_name(Habit::ALL),
        }
    }
}

impl HostTools {
    /// The agent has the default preset, unless the subject's tools are all in others.
    pub(super) fn of(live: &LiveHost, offer: &Offer, bare: &Offer) -> Self {
        let mut toolbox = live.toolbox();
        let own = offer.tools_added_to(bare);
        toolbox.preset = own.map(|tool| tool.preset.clone()).min().flatten();
        Self { toolbox, bare_host: bare.names().tools }
    }
}
