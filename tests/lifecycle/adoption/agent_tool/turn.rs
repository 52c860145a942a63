//! The bundle in a real host on this machine, where a scripted model calls it in real turns.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};
use url::Url;

use super::{Folders, await_container};
use crate::faults::EngineProxy;
use crate::runners::installed_host;
use crate::support::{BINARY, Peer, assert_contains, containers_of, eventually, repository, script, with_node};

struct Host {
    user: Peer,
    _model: Peer,
    engine: EngineProxy,
    folders: Folders,
}

impl Host {
    fn start() -> Self {
        let (folders, engine) = (Folders::new(), EngineProxy::start());
        let (top, dsh) = (folders.top(), installed_host().join("dsh"));
        let row = |id: &str, file: PathBuf| json!({ "id": id, "name": Url::from_file_path(file).unwrap().as_str() });
        let rows = [row("dsh-test", repository().join("npm/bundle/index.mjs")), row("user", script("dsh-user.mjs"))];
        std::fs::write(top.join("patch.yml"), json!([{ "insert": rows }]).to_string()).unwrap();
        // Containers are named after the pid of the binary.
        let binary = top.join("binary");
        std::fs::write(&binary, "#!/bin/sh\necho $$ >\"$0.pid\"\nexec \"$REAL_BINARY\" \"$@\"\n").unwrap();
        std::fs::set_permissions(&binary, PermissionsExt::from_mode(0o755)).unwrap();
        let profile = top.join("dsh-home/profiles/tests");
        std::fs::create_dir_all(&profile).unwrap();
        let manifest = json!({ "private": true, "dsh": { "profile": { "bundles": ["@deepseek-ai/dsh-base"] } } });
        std::fs::write(profile.join("package.json"), manifest.to_string()).unwrap();

        let mut model = Peer::start(with_node("node").arg(script("scripted-model.mjs")));
        let mut command = with_node(dsh);
        command.args(["--profile", "tests", "--patch", "patch.yml"]).current_dir(&top);
        command.env("DSH_HOME", top.join("dsh-home")).env("DSH_TELEMETRY_DISABLED", "1");
        // The session's folder is not the host's, as in the web UI.
        command.env("DSH_TEST_WORKSPACE", folders.workspace());
        command.env("DEEPSEEK_BASE_URL", model.receive().as_str().unwrap()).env("DEEPSEEK_API_KEY", "not-a-key");
        command.env("DSH_TEST_BINARY", binary).env("REAL_BINARY", BINARY).env("DOCKER_HOST", engine.address());
        Self { user: Peer::start(&mut command), _model: model, engine, folders }
    }

    fn begin_turn(&mut self, arguments: Value, approve: bool) {
        let _ = std::fs::remove_file(self.folders.top().join("binary.pid"));
        self.user.send(json!({ "do": "turn", "args": arguments, "approve": approve }));
    }

    fn turn(&mut self, arguments: Value, approve: bool) -> Value {
        self.begin_turn(arguments, approve);
        let turn = self.user.receive();
        assert_eq!(turn["turnError"], Value::Null);
        turn
    }

    fn binary_pid(&self) -> Option<u32> {
        std::fs::read_to_string(self.folders.top().join("binary.pid")).ok()?.trim().parse().ok()
    }

    /// Returns the pid of a run that has a container, and would not end by itself.
    fn begin_stuck_run(&mut self) -> u32 {
        self.begin_turn(json!({ "confirm": true, "config": "stuck/dsh-testkit.yaml" }), true);
        eventually("the binary has started", || self.binary_pid().is_some());
        self.binary_pid().inspect(|pid| await_container(*pid)).unwrap()
    }
}

#[test]
fn in_a_turn_a_plugin_runs_only_if_confirmed_approved_and_inside_the_workspace() {
    let mut host = Host::start();
    let wanted =
        json!({ "confirm": true, "source": "healthy", "expectedTools": ["fixture_tool"], "lifecycleCase": "register" });
    let refused = [
        (wanted.clone(), false, true, "the user rejected"),
        (json!({ "source": "healthy" }), true, false, "confirm is not true"),
        (json!({ "confirm": true, "source": "../outside" }), true, true, "leads outside the workspace"),
        (json!({ "confirm": true, "source": "link" }), true, true, "leads outside the workspace"),
    ];
    for (arguments, approve, asks, cause) in refused {
        let turn = host.turn(arguments, approve);
        assert_eq!([&turn["result"]["isError"], &turn["askedApproval"]], [true, asks], "{turn:#}");
        assert_contains(turn["result"]["text"].as_str().unwrap(), cause);
        assert_eq!(host.binary_pid().is_some(), approve, "whether the binary was started");
    }
    assert!(!host.engine.was_reached() && !host.folders.workspace().join(".dsh-testkit").exists());

    let turn = host.turn(wanted, true);
    assert!(turn["askedApproval"] == true && host.engine.was_reached(), "{turn:#}");
    let report = host.folders.assert_passed(&turn["result"]["value"]);
    assert_contains(&report["stages"].to_string(), "tool.fixture_tool");
    assert_contains(turn["result"]["text"].as_str().unwrap(), "PASSED");
    assert_eq!(containers_of(host.binary_pid().unwrap()), [""; 0]);
}

#[test]
#[ignore = "long tier"]
fn a_cancelled_turn_an_unloaded_bundle_and_a_dead_host_leave_no_container() {
    let mut host = Host::start();
    for (order, runs) in [("cancel", 1), ("unload", 2)] {
        let pid = host.begin_stuck_run();
        host.user.send(json!({ "do": order }));
        let turn = host.user.receive();
        assert_eq!((containers_of(pid).len(), host.folders.interrupted_runs()), (0, runs), "{order}: {turn:#}");
    }

    host.user.send(json!({ "do": "reload" }));
    host.user.receive();
    let pid = host.begin_stuck_run();
    drop(host.user);
    eventually("the orphaned run has ended", || host.folders.interrupted_runs() == 3);
    assert_eq!(containers_of(pid), [""; 0]);
}
