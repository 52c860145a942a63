//! Tells when a failure comes of a program that the sandbox lacks, and that a user's machine would have.

use super::protocol::{Hello, Runtime};
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::text::list;

/// Most users' machines have these, so a plugin is not blamed for needing one.
pub const USUAL_PROGRAMS: [&str; 4] = ["make", "c++", "python3", "git"];
/// What node-gyp needs to build a native add-on.
const TOOLCHAIN: [&str; 3] = ["make", "c++", "python3"];

impl Default for Hello {
    fn default() -> Self {
        Self { programs: USUAL_PROGRAMS }
    }
}

impl Runtime {
    pub fn has(&self, program: &str) -> bool {
        !self.lacks.iter().any(|name| name == program)
    }

    /// `failure` is the output of a command that failed, or an error's message.
    pub fn missing_program(&self, failure: &str) -> Option<Diagnostic> {
        let is_needed = |name: &&str| {
            let signs =
                [format!(" {name}: not found"), format!(" {name}: command not found"), format!(" {name} ENOENT")];
            signs.iter().any(|sign| failure.contains(sign)) || TOOLCHAIN.contains(name) && failure.contains("gyp ERR!")
        };
        let needed: Vec<_> = self.lacks.iter().map(String::as_str).filter(is_needed).collect();
        let packages = Vec::from_iter(needed.iter().map(|name| name.replace("c++", "g++"))).join(" ");
        (!needed.is_empty()).then(|| {
            Code::SandboxMissingProgram
                .because(format!("a command failed for want of {}, which the sandbox lacks", list(&needed)))
                .with_fix(format!("install it here, or in the base image; on Debian: sudo apt install {packages}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fix(lacks: &[&str], failure: &str) -> Option<String> {
        let runtime = Runtime { lacks: lacks.iter().map(|name| (*name).to_owned()).collect(), ..Runtime::default() };
        Some(runtime.missing_program(failure)?.fix.rsplit_once("apt install ")?.1.to_owned())
    }

    #[test]
    fn only_a_program_that_is_both_lacking_and_needed_excuses_a_failure() {
        assert_eq!(fix(&["make", "c++", "git"], "gyp ERR! build error").as_deref(), Some("make g++"));
        assert_eq!(fix(&["make", "git"], "sh: 1: git: not found").as_deref(), Some("git"));
        assert_eq!(fix(&["git"], "Error: spawnSync git ENOENT").as_deref(), Some("git"));
        assert_eq!(fix(&["git"], "gyp ERR! build error"), None);
        assert_eq!(fix(&["git"], "sh: 1: lazygit: not found"), None);
        assert_eq!(fix(&[], "sh: 1: git: not found"), None);
    }
}
