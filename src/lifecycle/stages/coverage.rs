//! The counts that hosts and pages have left in a sandbox.

use crate::lifecycle::testbed::Testbed;
use crate::plugin::ScriptCounts;
use crate::support::diagnostic::Diagnostic;
use crate::support::scratch::Scratch;

const LIMIT: u64 = 64 << 20;

/// A host adds its counts as it exits, so one that was killed has left none.
pub async fn counts(bed: &Testbed) -> Result<Vec<ScriptCounts>, Diagnostic> {
    let (agent, Some(file)) = (&bed.sandbox.agent, bed.layout.coverage_file()) else { return Ok(Vec::new()) };
    if !agent.list(&bed.layout.scratch).await?.iter().any(|name| file.ends_with(&format!("/{name}"))) {
        return Ok(Vec::new());
    }
    let scratch = Scratch::new().map_err(Diagnostic::no_temporary_storage)?;
    let copy = scratch.path().join("counts");
    agent.download(&file, LIMIT, &copy).await?;
    let lines = tokio::fs::read(copy).await.map_err(Diagnostic::no_temporary_storage)?;
    Ok(lines.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
}
