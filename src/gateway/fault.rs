//! What can go wrong between the gateway and a registry.

use std::time::Duration;

/// A package that could not be had, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{subject}: {message}")]
pub struct RegistryFault {
    pub kind: FaultKind,
    /// A package name, or `name@version`.
    pub subject: String,
    /// The cause, in one line that holds no credential.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    NotFound,
    /// The registry answered 401 or 403.
    Denied,
    /// 429, 5xx, a stall, a refused connection or a failed TLS handshake.
    Unavailable,
    /// A truncated body, a wrong hash or bad JSON.
    Corrupt,
    /// Not in the cache, and the run is offline.
    Offline,
    /// No registry can be determined, a setting is unusable, or the address policy forbids the registry.
    Configuration,
    /// The cache directory cannot be written.
    Cache,
}

/// A fault that has no subject yet, and knows whether another try could help.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub kind: FaultKind,
    pub message: String,
    /// The least time to wait before another try. `None` if the failure is final.
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Failure {
        Failure { kind, message: message.into(), retry_after: None }
    }

    pub fn transient(kind: FaultKind, message: impl Into<String>) -> Failure {
        Failure { kind, message: message.into(), retry_after: Some(Duration::ZERO) }
    }

    pub fn configuration(message: impl Into<String>) -> Failure {
        Failure::new(FaultKind::Configuration, message)
    }

    pub fn offline() -> Failure {
        Failure::new(FaultKind::Offline, "not in the cache, and the run is offline")
    }

    pub fn about(self, subject: impl Into<String>) -> RegistryFault {
        RegistryFault { kind: self.kind, subject: subject.into(), message: self.message.replace(char::is_control, " ") }
    }
}
