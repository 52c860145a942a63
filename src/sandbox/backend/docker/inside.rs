//! Looks into a container whose agent has gone. The look runs as the keeper's user, which plugin code cannot signal.

use bollard::Docker;
use bollard::exec::StartExecResults;
use bollard::models::ExecConfig;
use futures_util::StreamExt;

/// Whether the kernel has killed a process of the container for lack of memory.
pub async fn has_memory_kills(docker: &Docker, container: &str) -> bool {
    let counters =
        read(docker, container, "/sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control").await;
    counters.unwrap_or_default().lines().any(|line| line.strip_prefix("oom_kill ").is_some_and(|count| count != "0"))
}

pub async fn is_agent_stopped(docker: &Docker, container: &str) -> bool {
    read(docker, container, "/proc/[0-9]*/stat").await.is_some_and(|processes| shows_stopped_agent(&processes))
}

/// The agent and the first process have their parent outside. Plugin code can stop only the agent.
fn shows_stopped_agent(processes: &str) -> bool {
    let is_stopped_with_no_parent = |line: &&str| line.rsplit_once(") ").is_some_and(|(_, it)| it.starts_with("T 0 "));
    let stopped: Vec<_> = processes.lines().filter(is_stopped_with_no_parent).collect();
    !stopped.is_empty() && !stopped.iter().any(|line| line.starts_with("1 "))
}

async fn read(docker: &Docker, container: &str, files: &str) -> Option<String> {
    let cmd = Some(["/bin/sh", "-c", &format!("cat {files} 2>/dev/null")].map(str::to_owned).to_vec());
    let exec = docker.create_exec(container, ExecConfig { cmd, attach_stdout: Some(true), ..Default::default() }).await;
    let StartExecResults::Attached { output, .. } = docker.start_exec(&exec.ok()?.id, None).await.ok()? else {
        return None;
    };
    Some(output.filter_map(async |part| Some(part.ok()?.to_string())).collect().await)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stopped_agent_in_a_running_container_counts() {
        let list =
            |first: &str, agent: &str| format!("1 (init) {first} 0 1\n9 (node) {agent} 0 9\n20 (a) T 0 ) T 9 20\n");
        let cases = [("S", "T"), ("S", "S"), ("T", "T")];
        assert_eq!(cases.map(|(first, agent)| shows_stopped_agent(&list(first, agent))), [true, false, false]);
    }
}
