//! Holds a sandbox to its memory, and notes when it is out of pids. Only root could have the kernel do that for it.

use std::{fs, io};

use nix::sys::signal::{Signal, kill};
use nix::sys::statvfs::statvfs;
use nix::unistd::Pid;

use super::root::SHARED_MEMORY;
use crate::sandbox::backend::confinement::{PID_LIMIT, places};
use crate::sandbox::backend::namespaces::protocol::Status;

/// A process that is refused a child often ends, and takes its own threads out of the count.
const NEAR_PID_LIMIT: u64 = PID_LIMIT as u64 - 24;

pub struct Watch {
    agent: u32,
    memory_kib: Option<u64>,
    is_out_of_pids: bool,
    /// The process that was killed last. Its memory takes a moment to be freed.
    victim: Option<u32>,
    status: Status,
}

struct Process {
    pid: u32,
    threads: u64,
    /// A page that several share counts for each.
    kib: u64,
    is_stopped: bool,
}

impl Watch {
    pub fn new(agent: u32, memory_mib: Option<u32>) -> Self {
        let memory_kib = memory_mib.map(|mib| u64::from(mib) << 10);
        Self { agent, memory_kib, is_out_of_pids: false, victim: None, status: Status::default() }
    }

    pub fn look(&mut self) -> io::Result<Status> {
        let pids = fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let processes: Vec<_> = pids.filter(|pid| *pid != 1).filter_map(Process::read).collect();
        self.status.is_agent_stopped = processes.iter().any(|it| it.pid == self.agent && it.is_stopped);

        let is_out_of_pids = processes.iter().map(|it| it.threads).sum::<u64>() >= NEAR_PID_LIMIT;
        self.status.times_out_of_pids += u64::from(is_out_of_pids && !self.is_out_of_pids);
        self.is_out_of_pids = is_out_of_pids;

        if self.memory_kib.is_some_and(|limit| is_over(&processes, limit.saturating_sub(disks_kib()))) {
            // The agent is spared, so that it can say what happened.
            let largest = processes.iter().filter(|it| it.pid != self.agent).max_by_key(|it| it.kib).map(|it| it.pid);
            if let Some(pid) = largest.filter(|_| largest != self.victim) {
                self.status.memory_kills += u64::from(kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL).is_ok());
                self.victim = largest;
            }
        }
        Ok(self.status)
    }
}

/// The exact sum is slow to get, so it is taken only when the rough one is too high.
fn is_over(processes: &[Process], limit_kib: u64) -> bool {
    let exact = |process: &Process| match fs::read_to_string(format!("/proc/{}/smaps_rollup", process.pid)) {
        Ok(text) => sum(&text, &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]),
        Err(_) => process.kib,
    };
    processes.iter().map(|it| it.kib).sum::<u64>() > limit_kib && processes.iter().map(exact).sum::<u64>() > limit_kib
}

/// The disks are in memory too.
fn disks_kib() -> u64 {
    let places = places();
    let disks = [&*places.work, &places.temporary, SHARED_MEMORY].into_iter().filter_map(|disk| statvfs(disk).ok());
    disks.map(|disk| (disk.blocks().saturating_sub(disk.blocks_free()) * disk.fragment_size()) >> 10).sum()
}

impl Process {
    fn read(pid: u32) -> Option<Self> {
        // A process can give itself a name that is not text.
        let status = fs::read(format!("/proc/{pid}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let (threads, kib) = (sum(&status, &["Threads:"]), sum(&status, &["RssAnon:", "RssShmem:", "VmSwap:"]));
        Some(Self { pid, threads, kib, is_stopped: status.contains("\nState:\tT") })
    }
}

/// Of the numbers that follow these names, each at the start of a line.
fn sum(text: &str, names: &[&str]) -> u64 {
    let value = |name: &&str| text.split_once(&format!("\n{name}"))?.1.split_whitespace().next()?.parse::<u64>().ok();
    names.iter().filter_map(value).sum()
}
