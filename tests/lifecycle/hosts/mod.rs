//! Which host a run gets, and whether its verdicts can be trusted there.

mod capabilities;
mod default;
mod installing;
mod node_and_pnpm;
mod selftest;
mod stand_in;

use serde_json::Value;

use crate::support::{Package, Registry};

/// A registry that serves these manifests as the releases of DSH. The last one is `latest`.
fn registry_of_hosts(manifests: impl IntoIterator<Item = Value>) -> Registry {
    let registry = Registry::start();
    registry.configure(&format!("@deepseek-ai:registry={}", registry.url()));
    for manifest in manifests {
        registry.publish(&Package::library("@deepseek-ai/dsh", "").manifest(manifest));
    }
    registry
}
