//! What a whole attempt left running and tried to reach.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::lifecycle::testbed::Testbed;
use crate::report::{Activity, StageId};
use crate::sandbox::Contact;

/// What was still running after each orderly stop of the host.
#[derive(Serialize)]
pub struct Leftovers(pub Vec<Activity>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Traces {
    pub hosts: Vec<Contact>,
    /// The stages in which something tried an address that had no name, and how often.
    pub bare_addresses: Vec<(StageId, u64)>,
    /// Hosts in `network.allow` that turned out to have no public address.
    pub private_hosts: BTreeSet<String>,
}

/// Needs no working sandbox. `usual_hosts` are those that are tried without the plugin too.
pub fn traces(bed: &Testbed, usual_hosts: &[String]) -> Traces {
    let traffic = &bed.sandbox.traffic;
    let hosts = traffic.contacts().into_iter().filter(|contact| !usual_hosts.contains(&contact.host)).collect();
    Traces { hosts, bare_addresses: bed.seen.bare_addresses.clone(), private_hosts: traffic.private_hosts() }
}
