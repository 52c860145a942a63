//! What is the same in every sandbox that confines: its user, its paths and its limits.

use crate::sandbox::Places;

/// The user of the agent and of all that it runs.
pub const SANDBOX_UID: u32 = 10001;
pub const HOST_NAME: &str = "sandbox";
/// Holds the host's files.
pub const INSTALLATION: &str = "/opt/dsh-test";

/// Threads count too.
pub const PID_LIMIT: u32 = 1024;
pub const LIFETIME_SECONDS: u32 = 3 * 60 * 60;
/// What the disks are sized by while a host is installed.
pub const BUILD_MIB: u32 = 4096;

pub fn places() -> Places {
    Places { work: "/work".to_owned(), temporary: "/tmp".to_owned(), agent_files: "/kit".to_owned() }
}

/// Each writable folder with its size in MiB. Together they are smaller than the memory limit, so that a full disk is
/// told from a lack of memory.
pub fn disks(memory_mib: u32) -> [(String, u32); 2] {
    let Places { work, temporary, .. } = places();
    [(work, memory_mib * 5 / 8), (temporary, memory_mib / 8)]
}
