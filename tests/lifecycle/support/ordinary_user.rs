//! Runs dsh-test as a user with no privilege and no engine. Under root that is `nobody`.

use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{BINARY, DshTest, HOST, NOBODY, Plugin, stdout_of};

/// The build may lie where only root can look. The cache in here stays, so that the host is installed once.
static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
    let home = std::env::temp_dir().join(format!("dsh-embedded-tests-{}", user_id()));
    std::fs::create_dir_all(&home).unwrap();
    // A child copies it: a descriptor that is open for writing here could leak into a fork, and make the copy busy.
    let script = r#"rm -f "$2/dsh-test"; cp "$1" "$2/dsh-test"; [ ! -f ~/.npmrc ] || cp ~/.npmrc "$2/.npmrc""#;
    stdout_of(Command::new("sh").args(["-ec", script, "sh", BINARY]).arg(&home));
    std::fs::set_permissions(&home, PermissionsExt::from_mode(0o700)).unwrap();
    hand_over(&home, 1);
    home
});

fn user_id() -> String {
    stdout_of(Command::new("id").arg("-u"))
}

fn hand_over(folder: &Path, depth: usize) {
    if user_id() == "0" {
        for entry in walkdir::WalkDir::new(folder).max_depth(depth) {
            chown(entry.unwrap().path(), Some(NOBODY), None).unwrap();
        }
    }
}

pub fn ordinary_home() -> &'static Path {
    &HOME
}

impl Plugin {
    /// In the embedded sandbox, on the usual host.
    pub fn embedded(&self) -> DshTest {
        self.as_ordinary_user(DshTest::program(HOME.join("dsh-test"))).args(["--runner", "namespaces"])
    }

    /// With no runner named, on a machine that `script` has changed. It runs as root of namespaces of its own.
    pub fn on_changed_machine(&self, script: &str) -> DshTest {
        let script = format!(r#"mount -t tmpfs none /run; {script}; exec unshare --map-user=1 --map-group=1 "$@""#);
        let wrapper = DshTest::program("unshare").args(["--map-root-user", "--mount", "sh", "-ec", &script, "sh"]);
        self.as_ordinary_user(wrapper.arg(HOME.join("dsh-test")))
    }

    fn as_ordinary_user(&self, command: DshTest) -> DshTest {
        [self.path(), command.scratch()].into_iter().for_each(|folder| hand_over(folder, usize::MAX));
        command.arg(self.path()).args(["--dsh", HOST]).configure(|command| {
            for name in ["DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME"] {
                command.env_remove(name);
            }
            command.env("HOME", &*HOME).env("DSH_TEST_CACHE_DIR", HOME.join("cache")).env("PATH", "/usr/bin:/bin");
            if user_id() == "0" {
                command.uid(NOBODY).gid(NOBODY);
            }
        })
    }
}
