//! Names the process that owns a container, so that a later run can tell that it has died.

use std::sync::LazyLock;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// Pids mean something only on one machine and in one pid namespace.
static MACHINE: LazyLock<String> = LazyLock::new(|| {
    let namespace = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    format!("{} {}", System::host_name().unwrap_or_default(), namespace.display())
});

/// Start times are derived from the boot time, which moves a little when the clock is adjusted.
const START_TIME_SLACK_SECONDS: u64 = 300;

pub fn this_process() -> String {
    let pid = std::process::id();
    format!("{}/{pid}/{}", *MACHINE, start_time(pid).unwrap_or_default())
}

pub fn is_dead(owner: &str) -> bool {
    let mut parts = owner.rsplitn(3, '/');
    let (Some(Ok(started)), Some(Ok(pid)), Some(machine)) =
        (parts.next().map(str::parse::<u64>), parts.next().map(str::parse), parts.next())
    else {
        return false;
    };
    machine == *MACHINE && start_time(pid).is_none_or(|time| time.abs_diff(started) > START_TIME_SLACK_SECONDS)
}

fn start_time(pid: u32) -> Option<u64> {
    let (mut system, pid) = (System::new().ok()?, Pid::from_u32(pid));
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
    system.process(pid).map(sysinfo::Process::start_time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_process_of_this_machine_that_has_gone_is_dead() {
        assert!(!is_dead(&this_process()));
        assert!(is_dead(&format!("{}/{}/1", *MACHINE, std::process::id())), "the pid was reused");
        assert!(is_dead(&format!("{}/4194000/1", *MACHINE)));
        assert!(!is_dead("elsewhere.invalid/4194000/1"));
        assert!(!is_dead(""));
    }
}
