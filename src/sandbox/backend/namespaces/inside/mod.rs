//! The processes that set a sandbox up. Each is this binary started again, since `fork` is not safe in Rust.
//!
//! ```text
//! Unshare       makes the namespaces, and waits
//! └─ Keep       is the first process in them: builds the root, then watches the limits
//!    └─ Demote  gives up every privilege, and becomes the agent
//! ```

mod demote;
mod filter;
mod keeper;
mod root;
mod usage;

use std::fs::{self, File};
use std::io::{self, Write};
use std::process::{Child, Command, ExitCode};

use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{close, dup2_stdin, dup2_stdout, getegid, geteuid};

use super::protocol::{MARK, Readiness};

#[derive(Clone, Copy, strum::EnumString, strum::IntoStaticStr)]
pub enum Step {
    Unshare,
    Keep,
    Demote,
}

/// Whose files and processes the sandbox's are, as the kernel sees it.
#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr)]
enum Owner {
    /// The user who started `dsh-test`.
    User,
    /// Root has started it. Root's id could change the kernel's settings even in a namespace, so another is used.
    Stranger,
}

struct Failure {
    operation: String,
    error: io::Error,
}

/// Names the operation that an error is of.
trait Doing<T> {
    fn doing(self, operation: impl ToString) -> Result<T, Failure>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, operation: impl ToString) -> Result<T, Failure> {
        self.map_err(|error| Failure { operation: operation.to_string(), error: error.into() })
    }
}

impl Step {
    /// It stays this very binary, even if the file is replaced meanwhile.
    pub const PROGRAM: &str = "/proc/self/exe";

    /// The next process takes the agent's streams over, so that they close when the agent ends.
    fn start(self, owner: Owner) -> Result<Child, Failure> {
        let arguments = [MARK, self.into(), owner.into()];
        let nothing = File::options().read(true).write(true).open("/dev/null").doing("open /dev/null")?;
        let child = Command::new(Self::PROGRAM).args(arguments).spawn().doing("start the next process")?;
        dup2_stdin(&nothing).and_then(|()| dup2_stdout(&nothing)).doing("let go of the agent's streams")?;
        Ok(child)
    }
}

/// Does this process's step, if it is one of a sandbox. It must be called before any thread is started.
pub fn enter() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1).filter_map(|word| word.into_string().ok());
    arguments.next().filter(|first| first == MARK)?;
    let (step, owner) = (arguments.next()?.parse().ok()?, arguments.next().and_then(|word| word.parse().ok()));
    let outcome = match (step, owner) {
        (Step::Unshare, _) => make_namespaces(),
        (Step::Keep, Some(owner)) => keeper::keep(owner),
        (Step::Demote, Some(owner)) => demote::become_agent(owner),
        (_, None) => return None,
    };
    let Err(Failure { operation, error }) = outcome else { return Some(ExitCode::SUCCESS) };
    // The last two are how a kernel refuses where user namespaces are limited to none, or are not built in.
    let refusals = [Errno::EPERM, Errno::EACCES, Errno::ENOSPC, Errno::EINVAL];
    let is_forbidden = error.raw_os_error().is_some_and(|code| refusals.contains(&Errno::from_raw(code)));
    answer(&Readiness::Failed { cause: format!("cannot {operation}: {error}"), is_forbidden });
    Some(ExitCode::FAILURE)
}

/// To `dsh-test`. If that has gone, the keeper finds the socket closed.
fn answer(message: &impl serde::Serialize) {
    let _ = io::stderr().write_all(format!("{}\n", serde_json::json!(message)).as_bytes());
}

fn make_namespaces() -> Result<(), Failure> {
    close_inherited_files()?;
    let map = fs::read_to_string("/proc/self/uid_map").doing("read /proc/self/uid_map")?;
    let is_root = geteuid().is_root() && map.split_whitespace().take(2).eq(["0", "0"]);
    if !is_root {
        // As any other user there, the next process would start with no capability.
        become_user(0)?;
    }
    let kinds = [
        CloneFlags::CLONE_NEWNS,
        CloneFlags::CLONE_NEWPID,
        CloneFlags::CLONE_NEWNET,
        CloneFlags::CLONE_NEWIPC,
        CloneFlags::CLONE_NEWUTS,
        CloneFlags::CLONE_NEWCGROUP,
    ];
    unshare(kinds.into_iter().collect()).doing("make namespaces")?;
    Step::Keep.start(if is_root { Owner::Stranger } else { Owner::User })?.wait().map(drop).doing("wait")
}

/// Whatever started `dsh-test` may have left a folder open, which would lead out of the sandbox.
fn close_inherited_files() -> Result<(), Failure> {
    let open = fs::read_dir("/proc/self/fd").doing("list open files")?.flatten();
    let numbers: Vec<i32> = open.filter_map(|file| file.file_name().to_str()?.parse().ok()).collect();
    for number in numbers.into_iter().filter(|number| *number > 2) {
        // One of them was the listing's own, and is closed already.
        let _ = close(number);
    }
    Ok(())
}

/// Enters a new user namespace, in which this process's user and group have this id, and no other exists.
fn become_user(id: u32) -> Result<(), Failure> {
    let (user, group) = (format!("{id} {} 1", geteuid()), format!("{id} {} 1", getegid()));
    unshare(CloneFlags::CLONE_NEWUSER).doing("make a user namespace")?;
    for (file, text) in [("setgroups", "deny"), ("uid_map", &user), ("gid_map", &group)] {
        fs::write(format!("/proc/self/{file}"), text).doing(format!("write {file}"))?;
    }
    Ok(())
}
