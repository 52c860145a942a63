//! A DSH home that the real `dsh` has made.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex};

use tempfile::TempDir;

use super::{DshTest, Package, Registry};

/// `.dsh` and whatever else a user has, in a temporary folder that stands for their own.
pub struct UserHome {
    folder: TempDir,
    pub registry: Registry,
}

impl UserHome {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), registry: Registry::start() }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        std::fs::write(self.path(relative), content).unwrap();
    }

    /// Each of these returns what `dsh plugin add` takes for it.
    pub fn tarball(&self, package: &Package) -> String {
        let name = format!("{}-{}.tgz", text(package, "name"), text(package, "version"));
        self.write(&name, package.tarball());
        self.path(&name).display().to_string()
    }

    pub fn folder(&self, package: &Package) -> String {
        let folder = self.path(text(package, "name"));
        std::fs::rename(package.write().path(), &folder).unwrap();
        folder.display().to_string()
    }

    pub fn published(&self, package: &Package) -> String {
        self.registry.publish(package);
        format!("{}@{}", text(package, "name"), text(package, "version"))
    }

    pub fn install(&self, host: &str, profile: &str, specs: &[String]) {
        self.shell(host, &format!("dsh plugin --profile {profile} add {}", specs.join(" ")));
    }

    /// Runs a script in this folder, in a container with that host's `dsh`. The folder has the same path in there.
    #[track_caller]
    pub fn shell(&self, host: &str, script: &str) {
        const FRAME: &str = r#"mkdir -p "$HOME" && cd && tar -x && export PATH=/opt/dsh-test/host-bin:/opt/dsh-test/bin:$PATH
            timeout 600 sh -ec "$0" >&2 && tar -c ."#;
        std::fs::copy(self.registry.npmrc(), self.path(".npmrc")).unwrap();
        let mut container = Command::new("docker")
            // The registry is on this machine's loopback.
            .args(["run", "--rm", "--interactive", "--init", "--network", "host", "--user", "0"])
            .args(["--env", &format!("HOME={}", self.folder.path().display()), "--env", "DSH_TELEMETRY_DISABLED=1"])
            .args([
                "--env",
                "pnpm_config_update_notifier=false",
                "--entrypoint",
                "sh",
                &image_of(host),
                "-c",
                FRAME,
                script,
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut archive = tar::Builder::new(container.stdin.take().unwrap());
        archive.follow_symlinks(false);
        archive.append_dir_all(".", self.folder.path()).unwrap();
        drop(archive.into_inner().unwrap());
        let output = container.wait_with_output().unwrap();
        assert!(output.status.success(), "{script}:\n{}", String::from_utf8_lossy(&output.stderr));
        std::fs::remove_dir_all(self.folder.path()).unwrap();
        tar::Archive::new(output.stdout.as_slice()).unpack(self.folder.path()).unwrap();
    }

    /// `installed` is the host that the user has.
    pub fn rehearse(&self, installed: &str) -> DshTest {
        let command = DshTest::new().arg("rehearse").arg("--home").arg(self.path(".dsh"));
        command.args(["--installed-dsh", installed]).registry(&self.registry)
    }

    /// Every entry with its mode, its time and its content or target.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, (String, Vec<u8>)> {
        let describe = |path: &Path| {
            let metadata = path.symlink_metadata().unwrap();
            let facts = format!("{:?} {:?} {:?}", metadata.permissions(), metadata.modified(), path.read_link().ok());
            (path.to_owned(), (facts, if metadata.is_file() { std::fs::read(path).unwrap() } else { Vec::new() }))
        };
        walkdir::WalkDir::new(self.folder.path()).into_iter().map(|entry| describe(entry.unwrap().path())).collect()
    }
}

fn text<'a>(package: &'a Package, key: &str) -> &'a str {
    package.manifest[key].as_str().unwrap()
}

fn image_of(host: &str) -> String {
    static IMAGES: LazyLock<Mutex<HashMap<String, String>>> = LazyLock::new(Mutex::default);
    let find = || {
        let run = DshTest::scenario("echo-tool").args(["--dsh", host]).case("install-dsh").run();
        run.assert_exit(0).report()["environment"]["hostImageId"].as_str().unwrap().to_owned()
    };
    IMAGES.lock().unwrap().entry(host.to_owned()).or_insert_with(find).clone()
}
