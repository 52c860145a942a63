//! The last step: this process gives up every privilege, and becomes the agent.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::{Gid, Uid, setgid, setgroups, setuid};

use super::root::LOADER;
use super::{Doing, Failure, Owner, answer, become_user, filter};
use crate::sandbox::agent_files::AGENT_ENTRY;
use crate::sandbox::backend::confinement::{HOST_NAME, PID_LIMIT, SANDBOX_UID, places};
use crate::sandbox::backend::namespaces::protocol::{RUNTIME, Readiness, SYSTEM_PATH};

pub fn become_agent(owner: Owner) -> Result<(), Failure> {
    if owner == Owner::Stranger {
        let changed = setgroups(&[]).and(setgid(Gid::from_raw(SANDBOX_UID))).and(setuid(Uid::from_raw(SANDBOX_UID)));
        // A change of user takes this process's own files in /proc away from it.
        changed.and_then(|()| prctl::set_dumpable(true)).doing("give up root")?;
    }
    become_user(SANDBOX_UID)?;
    // The kernel counts processes for each user namespace, so this limit is the sandbox's own.
    for (resource, most) in [(Resource::RLIMIT_NPROC, PID_LIMIT.into()), (Resource::RLIMIT_CORE, 0)] {
        let limit = getrlimit(resource).doing("read a limit")?.1.min(most);
        setrlimit(resource, limit, limit).doing("set a limit")?;
    }
    prctl::set_no_new_privs().doing("give up new privileges")?;
    filter::apply().doing("filter system calls")?;

    let (kit, node) = (places().agent_files, format!("{RUNTIME}/bin/node"));
    let loader = Some(format!("{kit}/{LOADER}")).filter(|loader| Path::new(loader).exists());
    answer(&Readiness::Ready { is_agent_shielded: loader.is_some() });
    // The shell starts with no capability. This process still has them, and could read the loader.
    let error = Command::new("/bin/sh")
        .args(["-c", r#"exec "$@""#, "sh"])
        .args(loader)
        .args([node, format!("{kit}/{AGENT_ENTRY}")])
        .envs([("PATH", &*format!("{RUNTIME}/bin:{SYSTEM_PATH}")), ("HOSTNAME", HOST_NAME)])
        .stderr(Stdio::null())
        .exec();
    Err(error).doing("start /bin/sh")
}
