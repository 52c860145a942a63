//! The `dsh_test` tool: its guards, the DSH bundle and the MCP server.

mod bundle;
mod guards;
mod mcp;
mod turn;

use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

use crate::faults::NEVER_STARTS;
use crate::support::{HOST, Package, containers_of, eventually, tool};

/// A workspace with the plugins `healthy` and `stuck`, and the link `link` to the plugin `outside` beside it.
struct Folders(TempDir);

impl Folders {
    fn new() -> Self {
        let folders = Self(tempfile::tempdir().unwrap());
        let healthy = Package::plugin("fixture", &tool("", "return 'hello'"));
        // Neither scenario would load, so a run that gets anywhere has ignored them.
        folders.put("workspace/healthy", &healthy.clone().file("dsh-testkit.yaml", "ignored: ["));
        std::fs::write(folders.workspace().join("dsh-testkit.yaml"), "ignored: [").unwrap();
        let stuck = Package::plugin("fixture", NEVER_STARTS).scenario("timeouts: { bootMs: 300000 }");
        folders.put("workspace/stuck", &stuck);
        folders.put("outside", &healthy);
        std::os::unix::fs::symlink("../outside", folders.workspace().join("link")).unwrap();
        folders
    }

    fn top(&self) -> PathBuf {
        dunce::canonicalize(self.0.path()).unwrap()
    }

    fn workspace(&self) -> PathBuf {
        self.top().join("workspace")
    }

    fn put(&self, path: &str, package: &Package) {
        let folder = self.top().join(path);
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::rename(package.write().path(), folder).unwrap();
    }

    /// The reports that have been written.
    fn reports(&self) -> Vec<Value> {
        let runs = self.workspace().join(".dsh-testkit/runs").read_dir().into_iter().flatten();
        let files = runs.map(|run| run.unwrap().path().join("report.json"));
        files.filter(|file| file.exists()).map(read_json).collect()
    }

    /// Checks the result of a run that passed, and returns its report.
    #[track_caller]
    fn assert_passed(&self, answer: &Value) -> Value {
        assert_eq!((&answer["verdict"], &answer["exitCode"]), (&"passed".into(), &0.into()), "{answer:#}");
        let [folder, file] = ["runDirectory", "reportPath"].map(|key| Path::new(answer[key].as_str().unwrap()));
        assert_eq!(folder.parent().unwrap(), self.workspace().join(".dsh-testkit/runs"));
        assert_eq!(file.parent().unwrap(), folder);
        let report = read_json(file);
        assert_eq!([&report["environment"]["runner"], &report["dsh"]["version"]], ["docker", HOST]);
        report
    }

    fn interrupted_runs(&self) -> usize {
        let is_interrupted = |report: &&Value| report["stages"].to_string().contains("the run was interrupted");
        self.reports().iter().filter(is_interrupted).count()
    }
}

#[track_caller]
fn read_json(file: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
}

#[track_caller]
fn await_container(pid: u32) {
    eventually("the run has a container", || !containers_of(pid).is_empty());
}
