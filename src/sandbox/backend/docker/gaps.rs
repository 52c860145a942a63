//! Finds where a container is less confined than was asked. An engine may accept a limit and not apply it, so the
//! container's own files are read.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;

use crate::sandbox::Agent;
use crate::sandbox::backend::confinement::PID_LIMIT;
use crate::support::diagnostic::Diagnostic;

const HOSTS_FILE: &str = "/etc/hosts";
/// The files that hold each limit, in cgroup v2 and v1.
const CPU: [&str; 2] = ["/sys/fs/cgroup/cpu.max", "/sys/fs/cgroup/cpu/cpu.cfs_quota_us"];
const MEMORY: [&str; 2] = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
const SWAP: [&str; 2] = ["/sys/fs/cgroup/memory.swap.max", "/sys/fs/cgroup/memory/memory.memsw.limit_in_bytes"];
const PIDS: [&str; 2] = ["/sys/fs/cgroup/pids.max", "/sys/fs/cgroup/pids/pids.max"];

/// A sentence for each gap.
pub async fn measure(agent: &Agent, memory_mib: u32) -> Result<Vec<String>, Diagnostic> {
    let paths = [CPU, MEMORY, SWAP, PIDS].into_iter().flatten().chain([HOSTS_FILE]);
    let read = async |path| agent.read(path).await.map(|text| (path, text.unwrap_or_default()));
    let files: BTreeMap<_, _> = try_join_all(paths.map(read)).await?.into_iter().collect();
    Ok(missing_limits(&files, memory_mib).into_iter().chain(unseen_names(&files[HOSTS_FILE])).collect())
}

fn missing_limits(files: &BTreeMap<&str, String>, memory_mib: u32) -> Option<String> {
    let memory = u64::from(memory_mib) << 20;
    let limits = [
        ("CPU", CPU, u64::MAX),
        ("memory", MEMORY, memory),
        ("swap", SWAP, memory),
        ("processes", PIDS, PID_LIMIT.into()),
    ];
    // "No limit" is written as `max`, as -1 or as a huge number.
    let value = |path: &&str| files.get(path)?.split_whitespace().next()?.parse::<u64>().ok();
    let missing: Vec<_> = (limits.into_iter())
        .filter(|(_, paths, most)| !paths.iter().filter_map(value).any(|value| value <= *most))
        .map(|(name, ..)| name)
        .collect();
    (!missing.is_empty()).then(|| format!("the engine did not apply the sandbox's limit on: {}", missing.join(", ")))
}

/// Podman copies its machine's hosts file, and a name in there never reaches the DNS stub. The names stay out of the
/// message, since reports are published.
fn unseen_names(hosts: &str) -> Option<String> {
    let mut names = hosts.lines().flat_map(|line| line.split('#').next().unwrap_or(line).split_whitespace().skip(1));
    let is_standard = |name: &str| name.starts_with("localhost") || name.ends_with(".internal");
    names.any(|name| name.contains('.') && !is_standard(name)).then(|| {
        "the engine copied its machine's /etc/hosts into the sandbox, so the names there are neither observed nor \
         relayed; for Podman, set base_hosts_file = \"none\" in containers.conf"
            .to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn missing(version: usize, values: [&str; 4]) -> Option<String> {
        let files = [CPU, MEMORY, SWAP, PIDS].into_iter().zip(values);
        let message = missing_limits(&files.map(|(paths, text)| (paths[version], format!("{text}\n"))).collect(), 1024);
        message.map(|message| message.split_once(": ").unwrap().1.to_owned())
    }

    #[test]
    fn a_limit_counts_only_if_the_cgroup_holds_it() {
        assert_eq!(missing(0, ["200000 100000", "1073741824", "0", "1024"]), None);
        assert_eq!(missing(1, ["200000", "1073741824", "1073741824", "1024"]), None);
        assert_eq!(missing(0, ["", "1073741824", "0", "1024"]).unwrap(), "CPU");
        assert_eq!(missing(0, ["max 100000", "max", "max", "38000"]).unwrap(), "CPU, memory, swap, processes");
        assert_eq!(missing(1, ["-1", "9223372036854771712", "", "max"]).unwrap(), "CPU, memory, swap, processes");
    }

    #[test]
    fn only_real_names_in_the_hosts_file_are_a_gap() {
        let usual = "127.0.0.1\tlocalhost localhost.localdomain sandbox # see a.b\n10.0.2.2 host.containers.internal\n";
        assert_eq!(unseen_names(usual), None);
        assert!(unseen_names(&format!("{usual}0.0.0.0 telemetry.invalid\n")).unwrap().contains("base_hosts_file"));
    }
}
