//! `--coverage`: which lines of the plugin's source the exercises, the page and the tests have run.

use super::Driver;
use crate::lifecycle::inputs::Packed;
use crate::lifecycle::stages;
use crate::plugin::{LineHits, ScriptCounts};
use crate::report::output::coverage::{LCOV_FILE, lcov};
use crate::report::{Event, FileCoverage};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::list;

/// `counts` are those of the tests' sandboxes.
pub async fn measure(driver: &Driver<'_>, plugin: &Packed, mut counts: Vec<ScriptCounts>) -> Result<(), Diagnostic> {
    if !driver.counts_lines {
        return Ok(());
    }
    counts.extend(stages::coverage::counts(&driver.bed).await?);
    let (log, LineHits { files, unmeasured }) = (driver.log, plugin.maps.line_hits(&counts));
    if !unmeasured.is_empty() {
        let notice = format!("coverage leaves out what is too large or cannot be parsed: {}", list(unmeasured));
        log.emit(Event::Notice(log.evidence.clean(&notice)));
    }
    log.evidence.save_beside_reports(LCOV_FILE, &lcov(&files));
    log.identity().environment.coverage =
        Some(files.iter().map(|(file, hits)| FileCoverage::new(file, hits)).collect());
    Ok(())
}
