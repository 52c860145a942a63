//! What can go wrong between the gateway and a registry.

use std::time::Duration;

use regex::Regex;

use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::text::split_spec;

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

impl RegistryFault {
    /// Whether this is why a command failed. Package managers go on without an optional package, so a fault can be
    /// unrelated: it counts only if the command's errors name the package, or its time ran out while it waited.
    pub fn explains(&self, output: &str, timed_out: bool) -> bool {
        match self.kind {
            FaultKind::NotFound => false,
            FaultKind::Pending if timed_out => true,
            _ => self.is_named_in(output),
        }
    }

    fn is_named_in(&self, output: &str) -> bool {
        let name = split_spec(&self.subject).map_or(&*self.subject, |(name, _)| name);
        let name = regex::escape(name).replace('/', "(?:/|%2[fF])");
        // A name can be a common word, so it must have a scope or a version, or stand in quotes or in the registry's URL.
        let before = if name.starts_with('@') { "" } else { r#"(?::\d+/|['"`])"# };
        let pattern = Regex::new(&format!(r"{before}{name}\.?(?:[^\w.-]|$)|(?:^|\s){name}@"));
        let is_aside = |line: &str| {
            let line = line.trim_start_matches("npm ").trim_start_matches(|letter: char| !letter.is_alphanumeric());
            ["warn", "WARN", "info", "notice"].iter().any(|level| line.starts_with(level))
        };
        pattern.is_ok_and(|pattern| output.lines().any(|line| pattern.is_match(line) && !is_aside(line)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    NotFound,
    /// The registry answered 401 or 403.
    Denied,
    /// 429, 5xx, a stall, a refused connection or a failed TLS handshake.
    Unavailable,
    /// The registry is slow, and a sandbox is still waiting for it.
    Pending,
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

/// `missing` is the code for a package that does not exist, whose fault depends on who asked for it.
pub fn registry_problem(fault: &RegistryFault, missing: Code) -> Diagnostic {
    let code = match fault.kind {
        FaultKind::NotFound => missing,
        FaultKind::Denied => Code::RegistryDenied,
        FaultKind::Unavailable | FaultKind::Pending | FaultKind::Corrupt | FaultKind::Configuration => {
            Code::RegistryUnavailable
        }
        FaultKind::Offline => Code::RegistryOffline,
        FaultKind::Cache => Code::RunStorage,
    };
    code.because(fault.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(kind: FaultKind, subject: &str) -> RegistryFault {
        Failure::new(kind, "").about(subject)
    }

    #[test]
    fn a_fault_explains_a_failure_that_names_its_package() {
        for (subject, output) in [
            // As pnpm 11, pnpm 12, Yarn 1 and npm report the gateway's answer.
            ("@s/a", "[ERR_PNPM_FETCH_424] GET http://127.0.0.1:1/@s%2Fa: Failed Dependency - 424"),
            ("@s/a@1.0.0", "  ╰─▶ Tarball server returned HTTP 424 for http://127.0.0.1:1/@s/a/-/a-1.0.0.tgz"),
            ("a@1.0.0", "error Error: http://127.0.0.1:1/a/-/a-1.0.0.tgz: Request failed \"424 Failed Dependency\""),
            ("a", "npm error code E424\nnpm error 424 Failed Dependency - GET http://127.0.0.1:1/a - no"),
            // An optional package was left out, and a script needs it after all.
            ("@s/a-linux", "Error: Cannot find module @s/a-linux. Install it."),
            ("a.js@1.0.0", "Error: Cannot find module 'a.js'"),
            ("a", "cannot resolve a@^1.0.0"),
        ] {
            assert!(fault(FaultKind::Unavailable, subject).explains(output, false), "{output}");
            assert!(!fault(FaultKind::NotFound, subject).explains(output, false));
        }
    }

    #[test]
    fn a_fault_does_not_explain_another_failure() {
        for (subject, output) in [
            ("@s/a", "postinstall: Error: no compiler here"),
            ("@s/a", "[WARN] GET http://127.0.0.1:1/@s%2Fa error\npostinstall: Failed"),
            ("@s/a", "npm warn optional @s/a@1.0.0 is skipped\nnpm error command failed"),
            ("@s/a", "[ERR_PNPM_FETCH_404] GET http://127.0.0.1:1/@s%2Fa-b: Not Found - 404"),
            ("a", "Cannot find module 'a.js' or '@s/a' in /tmp/a"),
            ("npm", "npm error command failed"),
        ] {
            let unrelated = fault(FaultKind::Denied, subject);
            assert!(!unrelated.explains(output, false) && !unrelated.explains(output, true), "{output}");
        }
    }

    #[test]
    fn a_request_that_still_waits_explains_only_a_timeout() {
        let waiting = fault(FaultKind::Pending, "a");
        assert!(waiting.explains("", true) && !waiting.explains("", false));
    }
}
