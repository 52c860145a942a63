//! Stage 6: the host starts with the plugin in it.

use std::rc::Rc;

use serde_json::json;

use crate::finding::{Code, Problem};
use crate::host::{Capability, DumpRow, LiveHost};
use crate::lifecycle::checks;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::trial::{Started, Trial};
use crate::scenario::BootOutcome::{Failure, Success};

const OUTCOME: &str = "boot.outcome";

/// Returns no host if the boot failed as the scenario expects.
pub async fn boot(trial: &Trial<'_>, rows: &[DumpRow]) -> Result<Option<Rc<LiveHost>>, Stop> {
    let (log, expected) = (trial.log, trial.scenario.expect.boot);
    let started = trial.start("boot", Some(rows)).await?;
    if let Started::Down { missing_services, .. } = &started
        && !missing_services.is_empty()
        && let Some(web) = trial.web_alternative().await?
        && let Some(reason) = checks::web_only_services("the plugin", missing_services, &web)
    {
        return Err(Stop::NeedsWeb(reason));
    }

    let actual = if matches!(started, Started::Up { .. }) { Success } else { Failure };
    let (summary, problems, live) = match (expected, started) {
        (Success, Started::Up { live, active_rows }) => (format!("{active_rows} rows active"), Vec::new(), Some(live)),
        (Success, Started::Down { problems, .. }) => (String::new(), problems, None),
        (Failure, Started::Up { live, .. }) => (
            String::new(),
            vec![Code::BootUnexpectedSuccess.because("the host booted, though the scenario expects it to fail")],
            Some(live),
        ),
        (Failure, Started::Down { problems, .. }) => {
            let summary = format!("failed as expected: {}", problems.first().map_or("", Problem::headline));
            // Running into a limit is not a way of refusing to start.
            let is_limit = |problem: &Problem| matches!(problem.code, Code::OutputFlood | Code::ResourceMemory);
            (summary, problems.into_iter().filter(is_limit).collect(), None)
        }
    };
    log.summarise(&summary);
    log.check(OUTCOME, summary, problems);
    log.values(Some(json!(expected)), Some(json!(actual)));
    if live.is_some() {
        // Some hosts keep a row active when a part of it has failed, or when its dispose is stuck.
        trial.supports("boot.fibers", "looking inside the rows", &[Capability::Fibers]);
    }
    Ok(live)
}
