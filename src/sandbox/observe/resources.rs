//! The sandbox's limits.

use serde::Deserialize;

use crate::sandbox::Sandbox;
use crate::sandbox::protocol::CountResources;
use crate::support::diagnostic::{Code, Diagnostic};

/// Counters since the sandbox started.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Resources {
    #[serde(flatten)]
    shortages: Shortages,
    full_disks: Vec<String>,
    /// Attempts to reach an address outside, without a name.
    pub unroutable: u64,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Shortages {
    pub memory_kills: u64,
    /// The kernel also kills when the whole machine is out of memory, and counts that alike.
    pub reached_memory_limit: bool,
    pub refused_forks: u64,
}

impl Resources {
    /// Without confinement the counters are the whole machine's, so there are none.
    pub async fn observe(sandbox: &Sandbox) -> Result<Self, Diagnostic> {
        if !sandbox.abilities.confines {
            return Ok(Self::default());
        }
        let disks = [sandbox.places.work.clone(), sandbox.places.temporary.clone()];
        let seen = sandbox.agent.call(CountResources { disks }).await?;
        Ok(Self { shortages: sandbox.handle.shortages().await.unwrap_or(seen.shortages), ..seen })
    }

    /// The limits that were reached since `before`.
    pub fn exhausted_since(&self, before: &Self) -> Vec<Diagnostic> {
        let (now, then) = (self.shortages, before.shortages);
        let memory = (now.memory_kills > then.memory_kills).then(|| match now.reached_memory_limit {
            true => Code::ResourceMemory.because("the sandbox ran out of memory, and a process was killed"),
            false => Code::MachineStarved.because(
                "the machine ran out of memory, and the kernel killed a process of a sandbox within its limit",
            ),
        });
        let pids = (now.refused_forks > then.refused_forks).then(|| {
            Code::ResourcePids.because("the sandbox ran out of pids: too many processes or threads were started")
        });
        let disks = self.full_disks.iter().filter(|disk| !before.full_disks.contains(disk));
        let disks = disks
            .map(|disk| Code::ResourceDisk.because(format!("the sandbox's disk is full: no space left in {disk}")));
        memory.into_iter().chain(pids).chain(disks).collect()
    }
}
