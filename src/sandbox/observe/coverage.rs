//! Says what each observer covers.

use crate::report::{Coverage, ObserverCoverage};
use crate::sandbox::Abilities;
use crate::scenario::{Observers, Requirement};

pub fn coverage(wanted: &Observers, Abilities { confines, has_procfs, .. }: Abilities) -> ObserverCoverage {
    let escapes = "a process that clears its environment is not seen";
    let local = |limit: &'static str| if confines { vec![] } else { vec![limit] };
    let no_procfs = "this system has no /proc";
    let through_procfs = |mode| if has_procfs { Ok((mode, local(escapes))) } else { Err(no_procfs) };
    let files = [
        vec!["covers the DSH home, HOME, the workspace and the temporary directory, at the end of each stage"],
        local("writes anywhere else on this machine are neither seen nor prevented"),
    ];
    let network = if confines {
        Ok((
            "dns-and-gateway",
            vec!["attempts on bare addresses are counted, not named", "loopback traffic is not seen"],
        ))
    } else {
        Err("the local runner neither sees nor blocks the network")
    };
    let canary =
        vec!["finds plain text, base64, hex and URL encoding in output, results and files, but not in traffic"];
    ObserverCoverage {
        filesystem: describe(wanted.filesystem, Ok(("snapshot", files.concat()))),
        process: describe(wanted.process, through_procfs("procfs")),
        ports: describe(wanted.ports, through_procfs("procfs-tcp-udp")),
        network: describe(wanted.network, network),
        canary: describe(wanted.canary, Ok(("environment-canary", canary))),
    }
}

fn describe(requirement: Requirement, ability: Result<(&str, Vec<&str>), &str>) -> Coverage {
    let (available, mode, limitations) = match (requirement, ability) {
        (Requirement::Off, _) => (false, "off", vec!["turned off in the scenario"]),
        (_, Ok((mode, limitations))) => (true, mode, limitations),
        (_, Err(reason)) => (false, "unavailable", vec![reason]),
    };
    Coverage { available, mode: mode.to_owned(), limitations: limitations.into_iter().map(str::to_owned).collect() }
}
