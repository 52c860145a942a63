//! Sets up an attempt on the fake backend: a recorded run, and what is to be different this time.

use std::fs;
use std::path::Path;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;
use serde_json::json;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
use walkdir::WalkDir;

use super::recorded::{self, PLUGINS, in_repository};
use crate::lifecycle::control::Control;
use crate::lifecycle::{Options, Plan, run};
use crate::report::Outcome;
use crate::report::evidence::RunDir;
use crate::sandbox::backend::fake::{Answer, Fake, Script};
use crate::scenario::FILE_NAME;
use crate::support::diagnostic::Verdict;
use crate::support::process::{Env, with_large_stack};

pub struct Play {
    folder: TempDir,
    pub script: Script,
    /// The one in the cache. With none, the run measures it.
    pub control: Option<Control>,
    /// The cache also has it as the control for the scenario's `env`.
    pub knows_env: bool,
    pub options: Options,
    pub interrupted: CancellationToken,
}

/// A healthy plugin with a tool and a service.
pub fn echo() -> Play {
    Play::of(PLUGINS[0])
}

/// A healthy plugin with a page and a command, on the web profile.
pub fn board() -> Play {
    Play::of(PLUGINS[1])
}

impl Play {
    fn of(plugin: &str) -> Self {
        let ((control, recording), folder) = (recorded::read(plugin), tempfile::tempdir().unwrap());
        let source = Some(folder.path().join("plugin").display().to_string());
        let options = Options {
            source,
            output: Some(folder.path().join("run")),
            runner: Some(crate::sandbox::Runner::Docker),
            ..Options::new(&Env::new())
        };
        let script = Script { recording, ..Script::default() };
        let (control, interrupted) = (Some(control), CancellationToken::new());
        let play = Self { folder, script, control, knows_env: true, options, interrupted };

        let original = in_repository("scenarios").join(plugin);
        let files = WalkDir::new(&original).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        files.fold(play, |play, file| {
            play.file(file.path().strip_prefix(&original).unwrap(), &fs::read_to_string(file.path()).unwrap())
        })
    }

    /// In the plugin's folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join("plugin").join(name)
    }

    pub fn file(self, name: impl AsRef<Path>, text: &str) -> Self {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    pub fn manifest(self, fields: Value) -> Self {
        self.with_fields("package.json", fields)
    }

    pub fn scenario(self, keys: Value) -> Self {
        self.with_fields(FILE_NAME, keys)
    }

    fn with_fields(self, name: &str, fields: Value) -> Self {
        let mut whole: Value = serde_yaml::from_str(&fs::read_to_string(self.path(name)).unwrap()).unwrap();
        whole.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.file(name, &whole.to_string())
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// Changes each answer with this key. `*` may stand for the label.
    pub fn edit(self, key: &'static str, edit: impl Fn(&mut Answer) + Send + Sync + 'static) -> Self {
        self.edit_by_request(key, move |answer, _| edit(answer))
    }

    pub fn edit_by_request(
        mut self,
        key: &'static str,
        edit: impl Fn(&mut Answer, &Value) + Send + Sync + 'static,
    ) -> Self {
        self.script.edits.push((key, Box::new(edit)));
        self
    }

    /// Gives fields of the reply other values.
    pub fn reply(self, key: &'static str, fields: Value) -> Self {
        self.edit(key, move |answer| answer.reply.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone()))
    }

    /// Makes a command exit with code 1.
    pub fn fail(self, label: &'static str, output: impl Into<String>) -> Self {
        let output = output.into();
        self.reply(label, json!({ "code": 1 })).edit(label, move |answer| answer.stdout.clone_from(&output))
    }

    pub fn run(self) -> Outcome {
        self.perform(async |plan, interrupted| run::run(plan, &|_| {}, interrupted).await.unwrap().outcome)
    }

    /// Also gives each file of the run directory by its name, and all that the terminal is told.
    pub fn run_for_outputs(self) -> (Outcome, Vec<(String, String)>) {
        self.perform(async |plan, interrupted| {
            let events = std::cell::RefCell::new(String::new());
            let emit = |event| *events.borrow_mut() += &format!("{event:?}\n");
            let outcome = run::complete(plan, &emit, interrupted).await.unwrap().outcome;
            let terminal = events.take() + &crate::report::output::summary(&outcome, &plan.output, false);
            let files = WalkDir::new(&plan.output).into_iter().flatten().filter_map(|file| {
                let name = file.path().strip_prefix(&plan.output).unwrap().display().to_string();
                Some((name, fs::read_to_string(file.path()).ok()?))
            });
            (outcome, files.chain([("the terminal".to_owned(), terminal)]).collect())
        })
    }

    /// Time is simulated, so a deadline passes as soon as nothing else can happen.
    fn perform<T: Send>(self, work: impl AsyncFnOnce(&Plan, &CancellationToken) -> T + Send) -> T {
        let Self { folder, mut script, control, knows_env, options, interrupted } = self;
        let mut tarball = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
        tarball.follow_symlinks(false);
        tarball.append_dir_all("package", folder.path().join("plugin")).unwrap();
        script.tarball = tarball.into_inner().unwrap().finish().unwrap();

        let cache = folder.path().join("cache").display().to_string();
        let env = Env::from([("DSH_TEST_CACHE_DIR".to_owned(), cache)]);
        simulate(async || {
            let plan =
                Plan { backend: Rc::new(Fake(Arc::new(script))), builds: None, ..Plan::new(options, env).unwrap() };
            let _directory = RunDir::create(plan.output.clone()).unwrap();
            if let Some(control) = &control {
                let [plain, with_env] = recorded::control_entries(&plan, &control.profile).await.unwrap();
                for entry in std::iter::once(plain).chain(knows_env.then_some(with_env)) {
                    let _lock = entry.lock(|| {}).await.unwrap();
                    entry.write(control).unwrap();
                }
            }
            work(&plan, &interrupted).await
        })
    }
}

pub fn simulate<T: Send>(work: impl AsyncFnOnce() -> T + Send) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
    with_large_stack(|| runtime.block_on(Box::pin(work()))).unwrap()
}

#[test]
fn the_recorded_runs_pass_as_they_did() {
    for plugin in PLUGINS {
        let outcome = Play::of(plugin).run();
        assert_eq!((outcome.findings, outcome.report.verdict), (Vec::new(), Verdict::Passed), "{plugin}");
    }
}
