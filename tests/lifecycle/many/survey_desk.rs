//! A folder in which to run surveys.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{DshTest, HOST, Registry};

pub struct Desk {
    folder: TempDir,
    /// With one there is no engine. A package that it lacks still gets a whole run, which ends at `resolve`.
    registry: Option<Registry>,
}

impl Desk {
    pub fn with_engine() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), registry: None }
    }

    pub fn without_engine() -> Self {
        Self { registry: Some(Registry::start()), ..Self::with_engine() }
    }

    pub fn registry(&self) -> &Registry {
        self.registry.as_ref().unwrap()
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, relative: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), text).unwrap();
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).expect(relative)
    }

    pub fn command(&self, words: &str) -> DshTest {
        let command = DshTest::new().default_output().cwd(self.folder.path()).args(words.split_whitespace());
        let Some(registry) = &self.registry else { return command };
        command
            .env("DOCKER_HOST", format!("unix://{}", self.path("no-engine").display()))
            .env("DSH_TEST_CACHE_DIR", self.path("cache"))
            .env("npm_config_registry", registry.url())
            .env("npm_config_userconfig", self.path("npmrc"))
    }

    /// Of `list.txt`.
    pub fn survey(&self, flags: &str) -> DshTest {
        self.command(&format!("survey list.txt --dsh {HOST} --acknowledge-untrusted-code {flags}"))
    }

    #[track_caller]
    pub fn results(&self, survey: &str) -> Vec<Value> {
        self.read(&format!("{survey}/results.jsonl")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One field of each result, such as `/findings/0/code`.
    #[track_caller]
    pub fn column(&self, survey: &str, pointer: &str) -> Vec<String> {
        let text = |result: &Value| result.pointer(pointer).and_then(Value::as_str).unwrap_or("-").to_owned();
        self.results(survey).iter().map(text).collect()
    }

    /// Equal but for times, and for messages, which can hold ids and ports.
    #[track_caller]
    pub fn assert_equal_surveys(&self, first: &str, second: &str) {
        let timeless = |survey: &str| {
            let mut results = self.results(survey);
            for result in &mut results {
                result.as_object_mut().unwrap().retain(|key, _| key != "startedAt" && key != "durationMs");
                result["findings"].as_array_mut().unwrap().iter_mut().for_each(|note| {
                    note.as_object_mut().unwrap().retain(|key, _| key != "message" && key != "fix");
                });
                let report = result["run"].as_str().map(|run| self.path(survey).join(run).join("report.html"));
                assert!(report.is_none_or(|report| report.is_file()), "{survey} lacks the run of {result}");
            }
            results
        };
        let (ours, theirs) = (timeless(first), timeless(second));
        let differing: Vec<_> = ours.iter().zip(&theirs).filter(|(ours, theirs)| ours != theirs).collect();
        assert!(differing.is_empty() && ours.len() == theirs.len(), "{first} and {second} differ: {differing:#?}");
        for file in ["survey.json", "summary.md", "summary-anonymous.md"] {
            assert_eq!(self.read(&format!("{first}/{file}")), self.read(&format!("{second}/{file}")));
        }
    }
}
