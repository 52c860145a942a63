//! Where the plugin writes when the DSH home has been moved.

use crate::support::diagnostic::{Code, Diagnostic, TopicKind};
use crate::support::text::list;

/// `paths` have appeared where the DSH home is by default.
pub fn strays(paths: &[String]) -> Option<Diagnostic> {
    let message = format!("the plugin writes {}, although DSH_HOME names another folder", list(paths));
    (!paths.is_empty()).then(|| Code::HomesIgnored.because(message).about_each(TopicKind::Path, paths.iter().take(1)))
}
