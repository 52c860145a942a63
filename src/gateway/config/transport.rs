//! How to connect: proxies, trust and patience.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::Certificate;

use super::proxy::Proxies;
use super::{Env, variable};
use crate::gateway::fault::Failure;

const STALL: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Transport {
    pub proxies: Proxies,
    pub verifies_certificates: bool,
    /// How long a server may stay silent.
    pub stall: Duration,
    pub(super) ca_file: Option<PathBuf>,
    pub(super) ca_text: Option<String>,
    ambient_ca_files: Vec<PathBuf>,
}

impl Transport {
    pub(super) fn new(env: &Env, proxies: Proxies) -> Transport {
        let ambient = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"].into_iter().filter_map(|name| variable(env, name));
        Transport {
            proxies,
            verifies_certificates: true,
            stall: STALL,
            ca_file: None,
            ca_text: None,
            ambient_ca_files: ambient.map(PathBuf::from).collect(),
        }
    }

    /// The certificates to trust besides the system's.
    pub fn extra_roots(&self) -> Result<Vec<Certificate>, Failure> {
        // Node carries on without a file that the environment names, so a stale variable is no error here either.
        let ambient = self.ambient_ca_files.iter().filter_map(|path| certificates(&fs::read(path).ok()?));
        let mut roots: Vec<_> = ambient.flatten().collect();
        if let Some(path) = &self.ca_file {
            let unusable = |why: String| Failure::configuration(format!("the CA file {} {why}", path.display()));
            let pem = fs::read(path).map_err(|error| unusable(format!("cannot be read: {error}")))?;
            roots.extend(certificates(&pem).ok_or_else(|| unusable("holds no PEM certificate".into()))?);
        }
        if let Some(pem) = &self.ca_text {
            let unusable = || Failure::configuration("npm's `ca` setting holds no PEM certificate");
            roots.extend(certificates(pem.as_bytes()).ok_or_else(unusable)?);
        }
        Ok(roots)
    }
}

fn certificates(pem: &[u8]) -> Option<Vec<Certificate>> {
    Certificate::from_pem_bundle(pem).ok().filter(|certificates| !certificates.is_empty())
}
