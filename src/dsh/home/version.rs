//! Which DSH the user has.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::{Home, MODULES, PROFILES};
use crate::dsh::NPM_PACKAGE;
use crate::plugin::Manifest;
use crate::scenario::Dsh;
use crate::support::files::is_executable;
use crate::support::process::Env;
use crate::support::scratch::Scratch;

const PATIENCE: Duration = Duration::from_secs(20);
/// It is in the path of the wheel's executable, and in the script that pip writes to start it.
const WHEEL_MODULE: &str = "deepseek_harness_runtime";
const MAX_SCRIPT_BYTES: u64 = 4096;

impl Home {
    /// The `dsh` on the PATH, or else the one that has left a link to itself in this home, as under `npx`.
    pub fn installed_host(&self, env: &Env) -> Option<Dsh> {
        let folders = env.get("PATH").into_iter().flat_map(std::env::split_paths).filter(|it| it.is_absolute());
        let mut programs = folders.map(|folder| folder.join("dsh"));
        let program = programs.find(|path| path.metadata().is_ok_and(|it| it.is_file() && is_executable(path, &it)));
        program.and_then(|program| ask(&program)).or_else(|| {
            let link = self.folder.join(PROFILES).join(MODULES).join(NPM_PACKAGE).join("package.json");
            Dsh::parse(&Manifest::read(&link, "").ok()?.version).ok()
        })
    }
}

fn ask(program: &Path) -> Option<Dsh> {
    // In a home of its own, so that it cannot write to the user's.
    let (home, mut command) = (Scratch::new().ok()?, Command::new(program));
    let answer = home.path().join("version");
    command.arg("--version").env("DSH_HOME", home.path()).current_dir(home.path());
    command.stdin(Stdio::null()).stdout(std::fs::File::create(&answer).ok()?).stderr(Stdio::null());
    let (mut child, start) = (command.spawn().ok()?, Instant::now());
    while child.try_wait().ok()?.is_none() {
        if start.elapsed() > PATIENCE {
            child.kill().ok()?;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    let origin = if is_from_wheel(program) { "pypi" } else { "npm" };
    Dsh::parse(&format!("{origin}:{}", std::fs::read_to_string(answer).ok()?.trim())).ok().filter(Dsh::is_exact)
}

fn is_from_wheel(program: &Path) -> bool {
    let mut start = dunce::canonicalize(program).unwrap_or_default().into_os_string().into_encoded_bytes();
    let _ = std::fs::File::open(program).and_then(|file| file.take(MAX_SCRIPT_BYTES).read_to_end(&mut start));
    String::from_utf8_lossy(&start).contains(WHEEL_MODULE)
}
