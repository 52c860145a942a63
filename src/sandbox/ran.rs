//! A command that has ended.

use crate::sandbox::{Exit, OUTPUT_LIMIT};
use crate::support::diagnostic::{Code, Diagnostic};

#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Ran {
    pub argv: Vec<String>,
    pub exit: Exit,
    /// Without terminal escapes, and less its middle if it is long.
    pub stdout: String,
    pub stderr: String,
    pub logs: [String; 2],
}

impl Ran {
    pub fn output(&self) -> String {
        format!("{}\n{}", self.stdout, self.stderr)
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    /// The limit that ended it, if one did. `what` names the command.
    pub fn limit_reached(&self, what: &str) -> Option<Diagnostic> {
        let problem = if let Some(stream) = &self.exit.flooded {
            let mib = OUTPUT_LIMIT / 1024 / 1024;
            Code::OutputFlood.because(format!("{what} wrote more than {mib} MiB of output to {stream}"))
        } else if self.exit.timed_out {
            let output = self.output();
            let last = output.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("nothing");
            Code::CommandTimeout
                .because(format!("{what} timed out\nlast output: {}", crate::support::text::excerpt(last, 300)))
        } else if self.mentions("JavaScript heap out of memory") && !self.exit.is_success() {
            Code::ResourceMemory.because(format!("{what} ran out of memory: its JavaScript heap is full"))
        } else {
            return None;
        };
        Some(problem.with_evidence(&self.logs))
    }

    pub(super) fn lacks_a_version(&self) -> bool {
        ["NO_MATCHING_VERSION", "ETARGET", "Couldn't find any versions"].iter().any(|sign| self.mentions(sign))
    }
}
