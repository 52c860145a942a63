//! Decides whether the machine, and not the plugin or the host, explains a failure.

use std::time::Duration;

use crate::dsh::messages;
use crate::lifecycle::stages::machine::{BareBoot, Conditions};
use crate::support::diagnostic::{Blame, Code, Diagnostic, FailureKind, Severity};

/// Timers inside the sandbox, the host's and the plugin's, run on during a stall. A shorter one upsets none of the host's.
pub const HARMFUL_STALL: Duration = Duration::from_secs(3);
/// Shares of one processor.
const STARVED: f64 = 0.1;
const BUSY: f64 = 0.25;

/// Whether the machine must be ruled out before these errors stand. A limit that was reached is its own evidence.
pub fn is_in_doubt(errors: &[Diagnostic]) -> bool {
    let is_limit = |code| matches!(code, Code::ResourceMemory | Code::ResourcePids | Code::ResourceDisk);
    let is_explained = |code: Code| is_limit(code) || matches!(code.blame(), Blame::Machine | Blame::Input);
    !errors.is_empty() && !errors.iter().any(|error| is_explained(error.code))
}

/// Whether the error may be that something took too long, or found the machine full. Only a bare host can show that.
pub fn needs_bare_boot(error: &Diagnostic) -> bool {
    use Code::{BrowserElementMissing, BrowserLoadFailed, HttpMismatch, ToggleFailed, TurnFailed};
    error.code.blame() == Blame::Plugin(FailureKind::Timeout)
        || matches!(error.code, TurnFailed | HttpMismatch | ToggleFailed | BrowserLoadFailed | BrowserElementMissing)
        || messages::names_a_shortage(&error.message)
}

/// `boot_limit` is the scenario's `timeouts.bootMs`.
pub fn fault(facts: &Conditions, boot_limit: Duration) -> Option<Diagnostic> {
    let (share, limit) = (facts.processor_share.unwrap_or(1.0), boot_limit.as_millis());
    if share < STARVED {
        return Some(
            Code::MachineStarved.because(format!("the sandbox gets only {:.0}% of a processor", share * 100.0)),
        );
    }
    if facts.longest_stall >= HARMFUL_STALL {
        let seconds = facts.longest_stall.as_secs();
        return Some(Code::MachineStalled.because(format!("the run or its sandbox stood still for {seconds} s")));
    }
    let lateness = match facts.bare_boot.as_ref()? {
        BareBoot::Failed(cause) => {
            return Some(Code::MachineStarved.because("the bare host fails now too").quoting(cause));
        }
        BareBoot::TimedOut => format!("the bare host does not boot within {limit} ms either"),
        BareBoot::Took(time) if share < BUSY && *time > boot_limit / 2 => {
            format!("the machine is so busy that the bare host needs {} of the {limit} ms to boot", time.as_millis())
        }
        BareBoot::Took(_) => return None,
    };
    let problem = Code::MachineStarved.because(lateness).at_key("timeouts.bootMs");
    Some(problem.with_fix("stop other work, lower --jobs or raise timeouts.bootMs, then run again"))
}

/// A warning that something is slow stands only if the machine is sound. If it is not, that is said in its place.
pub fn excusing_slowness(problem: Diagnostic, facts: &Conditions) -> Diagnostic {
    match fault(facts, Duration::ZERO).filter(|_| is_slowness(&problem)) {
        Some(fault) => excusing(fault, &[problem]).with_severity(Severity::Warning),
        None => problem,
    }
}

pub fn is_slowness(problem: &Diagnostic) -> bool {
    !problem.is_error() && problem.code.blame() == Blame::Plugin(FailureKind::Timeout)
}

/// The machine's fault, in the place of the errors that it explains.
pub fn excusing(fault: Diagnostic, errors: &[Diagnostic]) -> Diagnostic {
    let excused = errors.iter().take(3).map(|error| format!("\nso this blames nobody: {}", error.headline()));
    let message = excused.fold(fault.message, |message, line| message + &line);
    Diagnostic { message, ..fault }.with_evidence(errors.first().into_iter().flat_map(|error| &error.evidence))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blamed(stall_seconds: u64, share: f64, bare_boot: Option<BareBoot>) -> Option<Code> {
        let longest_stall = Duration::from_secs(stall_seconds);
        fault(&Conditions { longest_stall, processor_share: Some(share), bare_boot }, Duration::from_secs(30))
            .map(|fault| fault.code)
    }

    #[test]
    fn a_machine_is_blamed_only_with_evidence() {
        let took = |seconds| Some(BareBoot::Took(Duration::from_secs(seconds)));
        for sound in [blamed(1, 0.9, None), blamed(0, 0.9, took(20)), blamed(0, 0.2, took(10))] {
            assert_eq!(sound, None);
        }
        assert_eq!(blamed(20, 0.9, None), Some(Code::MachineStalled));
        let full = Some(BareBoot::Failed("ENOSPC".into()));
        let late = Some(BareBoot::TimedOut);
        for starved in [blamed(5, 0.03, None), blamed(0, 0.2, took(20)), blamed(0, 1.0, late), blamed(0, 1.0, full)] {
            assert_eq!(starved, Some(Code::MachineStarved));
        }
    }
}
