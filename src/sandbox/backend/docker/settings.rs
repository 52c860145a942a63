//! How a container is confined, and how the agent gets into it.

use std::collections::HashMap;

use bollard::models::{ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig};

use super::owner;
use crate::sandbox::agent_files;
use crate::sandbox::backend::confinement::{
    self, BUILD_MIB, HOST_NAME, LIFETIME_SECONDS, PID_LIMIT, SANDBOX_UID, places,
};

pub const OWNER_LABEL: &str = "dsh-test.owner";
pub const FACTS_LABEL: &str = "dsh-test.host";

/// The user of the container's main process and owner of the agent's files, which plugin code can neither signal nor alter.
const KEEPER_UID: u32 = 10000;

const MAX_CPUS: i64 = 4;
const MIB: i64 = 1024 * 1024;

#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    /// Runs plugin code, hardened.
    Test { memory_mib: u32 },
    /// Installs a host as root on a writable root, to be committed. No plugin code runs here.
    Build,
}

/// Without `engine_cpus`, the container has no CPU limit.
pub fn container(image: &str, purpose: Purpose, engine_cpus: Option<i64>, agent_bytes: usize) -> ContainerCreateBody {
    ContainerCreateBody {
        image: Some(image.to_owned()),
        entrypoint: Some(strings(&["/bin/sh", "-c"])),
        cmd: Some(vec![keeper_script(agent_bytes)]),
        user: Some(user(purpose, KEEPER_UID)),
        hostname: Some(HOST_NAME.to_owned()),
        working_dir: Some("/".to_owned()),
        labels: Some(HashMap::from([(OWNER_LABEL.to_owned(), owner::this_process())])),
        healthcheck: Some(HealthConfig { test: Some(strings(&["NONE"])), ..Default::default() }),
        open_stdin: Some(true),
        // The engine closes the keeper's input when this process dies, even of SIGKILL.
        stdin_once: Some(true),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        host_config: Some(confinement(purpose, engine_cpus)),
        ..Default::default()
    }
}

/// Unpacks the agent's files, then lives until its input closes or the lifetime is up. Where the engine can
/// give the disks only to the keeper, it opens them to the sandbox's user.
///
/// A process started from a file that it may not read cannot be traced or opened through `/proc`. So an execute-only
/// copy of the dynamic loader keeps the agent's stream and memory from plugin code, which runs as the same user.
fn keeper_script(agent_bytes: usize) -> String {
    format!(
        r#"set -e
node=$(command -v node) || {{ echo "the image has no node on PATH"; exit 1; }}
for disk in /work /tmp; do [ ! -O $disk ] || chmod 1777 $disk; done
head -c {agent_bytes} | tar -x -m -C /kit
for loader in /lib64/ld-linux-*.so.* /lib/ld-linux-*.so.*; do
  if [ -e "$loader" ]; then install -m 111 "$loader" /kit/loader; break; fi
done
node=$(readlink -f "$node")
if /kit/loader "$node" --version >/dev/null 2>&1; then echo "ready /kit/loader $node"; else echo "ready $node"; fi
exec timeout {LIFETIME_SECONDS} cat >/dev/null"#
    )
}

/// The agent's command, from the keeper's first line.
pub fn agent_command(greeting: &str) -> Option<Vec<String>> {
    let node = greeting.trim_end().strip_prefix("ready ")?.split(' ').map(str::to_owned);
    Some(node.chain([format!("{}/{}", places().agent_files, agent_files::AGENT_ENTRY)]).collect())
}

/// The engine could forbid core dumps too, but naming any limit makes Podman drop those that its user has configured.
pub fn without_core_dumps(command: Vec<String>) -> Vec<String> {
    [strings(&["/bin/sh", "-c", r#"ulimit -c 0; exec "$@""#, "sh"]), command].concat()
}

pub fn agent_user(purpose: Purpose) -> String {
    user(purpose, SANDBOX_UID)
}

/// An exec has the capabilities of the main process, so in a build both are root.
fn user(purpose: Purpose, uid: u32) -> String {
    match purpose {
        Purpose::Test { .. } => format!("{uid}:{uid}"),
        Purpose::Build => "0:0".to_owned(),
    }
}

fn confinement(purpose: Purpose, engine_cpus: Option<i64>) -> HostConfig {
    let tmpfs = |mib: u32| format!("rw,exec,nosuid,nodev,size={mib}m,mode=755,uid={SANDBOX_UID}");
    let keepers = format!("rw,exec,nosuid,nodev,size=16m,mode=755,uid={KEEPER_UID}");
    let disks = |mib| {
        let writable = confinement::disks(mib).map(|(path, mib)| (path, tmpfs(mib)));
        Some(writable.into_iter().chain([(places().agent_files, keepers)]).collect())
    };
    let common = HostConfig {
        network_mode: Some("none".to_owned()),
        dns: Some(strings(&["127.0.0.1"])),
        dns_search: Some(strings(&["."])),
        extra_hosts: Some(vec![format!("{HOST_NAME}:127.0.0.1")]),
        sysctls: Some(HashMap::from([("net.ipv4.ip_unprivileged_port_start".to_owned(), "0".to_owned())])),
        cap_drop: Some(strings(&["ALL"])),
        security_opt: Some(strings(&["no-new-privileges"])),
        init: Some(true),
        auto_remove: Some(true),
        pids_limit: Some(PID_LIMIT.into()),
        log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
        ..Default::default()
    };
    match purpose {
        Purpose::Test { memory_mib } => HostConfig {
            readonly_rootfs: Some(true),
            tmpfs: disks(memory_mib),
            memory: Some(i64::from(memory_mib) * MIB),
            memory_swap: Some(i64::from(memory_mib) * MIB),
            nano_cpus: engine_cpus.map(|cpus| cpus.clamp(1, MAX_CPUS) * 1_000_000_000),
            ..common
        },
        Purpose::Build => HostConfig {
            tmpfs: disks(BUILD_MIB),
            cap_add: Some(strings(&["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"])),
            ..common
        },
    }
}

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}
