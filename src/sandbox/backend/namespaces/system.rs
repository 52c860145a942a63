//! What the embedded sandbox needs of this machine, and what to do where that is lacking.

use std::fs;
use std::path::{Path, PathBuf};

use super::protocol::{RUNTIME, SYSTEM_PATH, Share, Spec};
use crate::sandbox::BackendSettings;
use crate::sandbox::backend::unavailable;
use crate::support::cache::key;
use crate::support::diagnostic::Diagnostic;
use crate::support::process::home;

/// Earlier kernels count all of a user's processes against the sandbox's limit.
const OLDEST_KERNEL: (u32, u32) = (5, 14);

const SCRIPT_BYTES: u64 = 64 << 10;

/// A setting, the value with which it forbids user namespaces, and one with which it allows them.
const SWITCHES: [(&str, &str, &str); 3] = [
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "10000"),
];

pub struct Chromium {
    program: PathBuf,
    /// Changes when it is upgraded.
    pub id: String,
}

impl Chromium {
    /// Ubuntu's `chromium-browser` only starts a snap, which cannot run in the sandbox.
    pub fn find() -> Option<Self> {
        let mut found = ["chromium", "google-chrome", "chromium-browser"].into_iter().filter_map(find_program);
        let is_small = |path: &PathBuf| path.metadata().is_ok_and(|it| it.len() < SCRIPT_BYTES);
        let starts_snap = |path: &PathBuf| fs::read_to_string(path).is_ok_and(|script| script.contains("/snap/bin/"));
        let program = found.find(|path| !(is_small(path) && starts_snap(path)))?;
        Some(Self { id: identity(&program)?, program })
    }

    pub fn add_to(&self, spec: &mut Spec) {
        spec.links.push((Path::new(RUNTIME).join("bin/chromium"), self.program.clone()));
        let own_folder = self.program.parent().filter(|folder| folder.starts_with("/opt"));
        spec.shares.extend(own_folder.map(|folder| Share::read_only(folder, folder)));
    }
}

/// Among the system's programs, which are all that a sandbox sees.
pub fn find_program(name: &str) -> Option<PathBuf> {
    SYSTEM_PATH
        .split(':')
        .find_map(|folder| dunce::canonicalize(Path::new(folder).join(name)).ok().filter(|it| it.is_file()))
}

/// A key that changes when the file is replaced.
pub fn identity(file: &Path) -> Option<String> {
    let metadata = file.metadata().ok()?;
    Some(key(&[file.to_str()?, &format!("{} {:?}", metadata.len(), metadata.modified().ok()?)]))
}

/// What may hold the user's files or logins, and may lie among the system's programs.
pub fn private_paths(settings: &BackendSettings) -> Vec<PathBuf> {
    let own = [home(&settings.env).map(Path::to_owned), std::env::current_dir().ok(), Some(settings.cache_dir.clone())];
    // A system account's home may be /usr/sbin, and a user may work in /usr/local/bin.
    let holds_programs = |path: &Path| {
        let below = path.strip_prefix("/usr/local").or(path.strip_prefix("/usr")).ok();
        let first = below.and_then(|path| path.iter().next()?.to_str());
        first.is_none_or(|name| name.starts_with("lib") || ["bin", "sbin", "include", "share"].contains(&name))
    };
    let folders =
        own.into_iter().flatten().filter_map(|path| dunce::canonicalize(path).ok()).filter(|it| !holds_programs(it));
    folders.chain(["/usr/etc/npmrc", "/usr/local/etc"].map(PathBuf::from)).collect()
}

pub fn kernel_release() -> String {
    setting("kernel.osrelease").unwrap_or_default()
}

pub fn check_kernel() -> Result<(), Diagnostic> {
    too_old(&kernel_release()).map_or(Ok(()), Err)
}

fn too_old(release: &str) -> Option<Diagnostic> {
    let mut numbers = release.split(|letter: char| !letter.is_ascii_digit()).map(|number| number.parse::<u32>().ok());
    let (found, (major, minor)) = ((numbers.next()??, numbers.next()??), OLDEST_KERNEL);
    (found < OLDEST_KERNEL).then(|| {
        unavailable(&format!("it needs Linux {major}.{minor} or later, and this is {release}"))
            .with_fix("use Docker or a newer kernel; on Windows, use WSL2 and run `wsl --update`")
    })
}

/// `cause` is the step that was refused.
pub fn forbidden(cause: &str) -> Diagnostic {
    unavailable(&format!("this system forbids the namespaces that it needs ({cause})")).with_fix(remedy(setting))
}

fn remedy(setting: impl Fn(&str) -> Option<String>) -> String {
    match SWITCHES.into_iter().find(|(name, forbids, _)| setting(name).as_deref() == Some(forbids)) {
        Some((name, _, allows)) => format!("run `sudo sysctl -w {name}={allows}`, or start Docker"),
        None => {
            "start Docker; in a container, run dsh-test outside it, or let the container make namespaces".to_owned()
        }
    }
}

fn setting(name: &str) -> Option<String> {
    Some(fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/"))).ok()?.trim().to_owned())
}

/// How many processes of our own control group, which sandboxes share, the kernel has killed for lack of memory.
pub fn memory_kills() -> u64 {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let files = groups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(':')? {
        ("", path) => Some(format!("/sys/fs/cgroup{path}/memory.events.local")),
        ("memory", path) => Some(format!("/sys/fs/cgroup/memory{path}/memory.oom_control")),
        _ => None,
    });
    let count = |text: String| text.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse::<u64>().ok());
    files.filter_map(|file| count(fs::read_to_string(file).ok()?)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remedy_names_the_setting_that_is_in_the_way() {
        let with = |name: &'static str, value: &'static str| remedy(move |it| (it == name).then(|| value.to_owned()));
        let apparmor = "kernel.apparmor_restrict_unprivileged_userns";
        assert!(with(apparmor, "1").contains(&format!("sysctl -w {apparmor}=0")));
        assert!(with("kernel.unprivileged_userns_clone", "0").contains("userns_clone=1"));
        assert!(with(apparmor, "0").contains("in a container"));
    }

    #[test]
    fn only_a_kernel_that_is_known_to_be_too_old_is_refused() {
        let releases = ["4.4.0-19041-Microsoft", "5.10.0", "5.15.167.4-microsoft-standard-WSL2", "6.1-rc1", ""];
        assert_eq!(releases.map(|it| too_old(it).is_some()), [true, true, false, false, false]);
    }
}
