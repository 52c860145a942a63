//! Runs the steps of action.yml as GitHub's runner does. Other people's actions are played by stand-ins.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::{Captures, Regex};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{BINARY, repository, stdout_of};

type Table = BTreeMap<String, String>;

pub fn action() -> Value {
    serde_yaml::from_str(&fs::read_to_string(repository().join("action.yml")).unwrap()).unwrap()
}

pub struct Job {
    /// Values of expressions, by their whole name, such as `steps.run.outputs.report`.
    pub context: Table,
    pub env: Table,
    pub log: String,
    pub has_failed: bool,
    /// The id and the `with` of each step that was not skipped.
    pub ran: Vec<(String, Table)>,
    machine: TempDir,
}

impl Job {
    pub fn new(inputs: &[(&str, &str)]) -> Self {
        let machine = tempfile::tempdir().unwrap();
        let env = [
            ("GITHUB_ACTION_PATH", repository().to_owned()),
            ("GITHUB_OUTPUT", machine.path().join("outputs")),
            ("GITHUB_STEP_SUMMARY", machine.path().join("summary")),
            ("RUNNER_TEMP", machine.path().join("temp")),
            ("GITHUB_JOB", "lifecycle".into()),
            ("DSH_TEST_BINARY", BINARY.into()),
        ];
        let env = env.map(|(name, path)| (name.to_owned(), path.display().to_string())).into();
        let defaults = table(&action()["inputs"], |input| text(&input["default"]));
        let mut context: Table = defaults.into_iter().map(|(name, value)| (format!("inputs.{name}"), value)).collect();
        for (name, value) in inputs {
            context.insert(format!("inputs.{name}"), (*value).to_owned()).expect(name);
        }
        let job = Self { context, env, log: String::new(), has_failed: false, ran: Vec::new(), machine };
        fs::create_dir(job.workspace()).unwrap();
        job.start_afresh()
    }

    /// The next job: only the workspace and the cache service remain.
    pub fn start_afresh(mut self) -> Self {
        let _ = fs::remove_dir_all(self.path("temp"));
        fs::create_dir(self.path("temp")).unwrap();
        fs::write(self.path("summary"), "").unwrap();
        self.context.retain(|name, _| !name.starts_with("steps."));
        Self { log: String::new(), has_failed: false, ran: Vec::new(), ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.machine.path().join(name)
    }

    pub fn workspace(&self) -> PathBuf {
        self.path("workspace")
    }

    pub fn summary(&self) -> String {
        fs::read_to_string(self.path("summary")).unwrap()
    }

    /// An output of the whole action.
    pub fn output(&self, name: &str) -> String {
        self.expand(action()["outputs"][name]["value"].as_str().expect(name))
    }

    pub fn ids(&self) -> Vec<&str> {
        self.ran.iter().map(|(id, _)| id.as_str()).collect()
    }

    #[track_caller]
    pub fn with(&self, id: &str) -> &Table {
        &self.ran.iter().find(|(ran, _)| ran == id).unwrap_or_else(|| panic!("{id} did not run:\n{}", self.log)).1
    }

    /// Runs the steps from one id to another.
    pub fn steps(&mut self, first: &str, last: &str) {
        let action = action();
        let steps = action["runs"]["steps"].as_array().unwrap();
        let [first, last] = [first, last].map(|id| steps.iter().position(|step| step["id"] == id).expect(id));
        for step in &steps[first..=last] {
            self.step(step);
        }
    }

    fn step(&mut self, step: &Value) {
        let id = text(&step["id"]);
        let condition = step["if"].as_str().unwrap_or("'always'").trim_start_matches("${{").trim_end_matches("}}");
        let survives_failure = condition.contains("always()") || condition.contains("cancelled()");
        if (self.has_failed && !survives_failure) || self.evaluate(condition).is_empty() {
            self.context.insert(format!("steps.{id}.outcome"), "skipped".to_owned());
            return;
        }
        let [with, env] = ["with", "env"].map(|key| table(&step[key], |value| self.expand(&text(value))));
        let (is_success, outputs) = match step["uses"].as_str().and_then(|uses| uses.split('@').next()) {
            None => self.shell(&text(&step["run"]), &env),
            Some("actions/cache/restore") => (true, self.restore(&with)),
            Some("actions/cache/save") => (true, self.save(&with)),
            Some(_) => (true, Table::new()),
        };
        self.has_failed |= !is_success;
        self.context.insert(format!("steps.{id}.outcome"), if is_success { "success" } else { "failure" }.to_owned());
        self.context.extend(outputs.into_iter().map(|(name, value)| (format!("steps.{id}.outputs.{name}"), value)));
        self.ran.push((id, with));
    }

    fn shell(&mut self, script: &str, env: &Table) -> (bool, Table) {
        fs::write(self.path("outputs"), "").unwrap();
        let mut bash = Command::new("bash");
        bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script]).current_dir(self.workspace());
        let output = bash.envs(&self.env).envs(env).output().unwrap();
        self.log.extend([&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes)));

        let written = fs::read_to_string(self.path("outputs")).unwrap();
        let (mut lines, mut outputs) = (written.lines(), Table::new());
        while let Some(line) = lines.next() {
            let (name, value) = match line.split_once("<<") {
                Some((name, end)) => (name, lines.by_ref().take_while(|line| *line != end).collect()),
                None => line.split_once('=').map(|(name, value)| (name, vec![value])).unwrap(),
            };
            outputs.insert(name.to_owned(), value.join("\n"));
        }
        (output.status.success(), outputs)
    }

    fn save(&self, with: &Table) -> Table {
        for (index, path) in with["path"].lines().enumerate() {
            copy(Path::new(path), &self.path("cache-service").join(&with["key"]).join(index.to_string()));
        }
        Table::new()
    }

    fn restore(&self, with: &Table) -> Table {
        let entries = self.path("cache-service").read_dir().into_iter().flatten();
        let mut keys = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let fits = |key: &String| *key == with["key"] || with.get("restore-keys").is_some_and(|it| key.starts_with(it));
        let Some(key) = keys.find(fits) else { return Table::new() };
        for (index, path) in with["path"].lines().enumerate() {
            copy(&self.path("cache-service").join(&key).join(index.to_string()), Path::new(path));
        }
        [("cache-hit".to_owned(), (key == with["key"]).to_string()), ("cache-matched-key".to_owned(), key)].into()
    }

    fn expand(&self, template: &str) -> String {
        let expression = Regex::new(r"\$\{\{(.*?)\}\}").unwrap();
        expression.replace_all(template, |found: &Captures| self.evaluate(&found[1])).into_owned()
    }

    /// As much of the expression language as action.yml uses. False is the empty string.
    fn evaluate(&self, expression: &str) -> String {
        let truth = |holds: bool| if holds { "true" } else { "" }.to_owned();
        let expression = expression.trim();
        if let Some((left, right)) = expression.split_once("||") {
            return Some(self.evaluate(left)).filter(|it| !it.is_empty()).unwrap_or_else(|| self.evaluate(right));
        }
        if let Some((left, right)) = expression.split_once("&&") {
            return if self.evaluate(left).is_empty() { String::new() } else { self.evaluate(right) };
        }
        for (operator, wants_equal) in [("==", true), ("!=", false)] {
            if let Some((left, right)) = expression.split_once(operator) {
                return truth((self.evaluate(left) == self.evaluate(right)) == wants_equal);
            }
        }
        match expression {
            "always()" | "!cancelled()" => truth(true),
            literal if literal.starts_with('\'') => literal.trim_matches('\'').to_owned(),
            name if name.starts_with("inputs.") => self.context[name].clone(),
            name if name.starts_with("steps.") || ["toJSON(matrix)", "github.token"].contains(&name) => {
                self.context.get(name).cloned().unwrap_or_default()
            }
            other => panic!("cannot evaluate {other}"),
        }
    }
}

/// A file or a folder, if it exists. A folder is merged into one that is there.
pub fn copy(from: &Path, to: &Path) {
    if from.exists() {
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        let from = if from.is_dir() { from.join(".") } else { from.to_owned() };
        stdout_of(Command::new("cp").arg("-Rp").args([&from, to]));
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn table(object: &Value, read: impl Fn(&Value) -> String) -> Table {
    object.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), read(value))).collect()
}
