//! Keeps what a build has made, and puts it into a later sandbox in the place of building again.
//!
//! A result is kept only if making it showed nothing that a check would report. So a run that reuses one finds all
//! that a fresh run would. A cache that cannot be read or written fails no run.

pub mod dependencies;
pub mod tarball;

use crate::lifecycle::testbed::Testbed;
use crate::sandbox::observe::Resources;
use crate::sandbox::protocol::{FileUse, MarkUnread};
use crate::support::diagnostic::Diagnostic;

/// Looks for what a build does besides making its result.
pub struct SideEffects<'a> {
    bed: &'a Testbed,
    since: f64,
}

impl<'a> SideEffects<'a> {
    pub async fn watch(bed: &'a Testbed) -> Result<Self, Diagnostic> {
        Ok(Self { bed, since: bed.sandbox.agent.call(MarkUnread { paths: Vec::new() }).await? })
    }

    /// Whether nothing secret was printed, no limit was reached, and no file of the user's was written.
    pub async fn are_absent(&self) -> Result<bool, Diagnostic> {
        let Testbed { sandbox, layout, .. } = self.bed;
        for path in [&layout.home, &layout.workspace, &layout.temporary] {
            if !sandbox.agent.call(FileUse { path: path.clone(), since: self.since }).await?.written.is_empty() {
                return Ok(false);
            }
        }
        let limits = Resources::observe(sandbox).await?.exhausted_since(&Resources::default());
        Ok(limits.is_empty()
            && sandbox.evidence.canary_leaks().is_empty()
            && sandbox.evidence.printed_secrets().is_empty())
    }
}
