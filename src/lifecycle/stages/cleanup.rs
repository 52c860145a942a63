//! Stage 13: what the whole attempt left running, tried to reach and gave away.

use serde_json::json;

use crate::finding::Problem;
use crate::lifecycle::checks;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::trial::Trial;
use crate::observe::coverage;

/// The part that needs a working sandbox.
pub async fn cleanup(trial: &Trial<'_>) -> Result<(), Stop> {
    let log = trial.log;
    if log.company().is_on_trial() {
        return Ok(trial.kill().await?);
    }
    // Only a `--case` that ends early, or a boot that should have failed, leaves the host up.
    if log.last_failure().is_none() {
        trial.stop(true).await?.into_iter().for_each(|problem| log.report(problem));
    }
    trial.kill().await?;

    let covered = coverage(&trial.scenario.observers, trial.site.bench.sandbox.is_container());
    let leftovers = trial.site.leftovers.borrow().clone();
    // Without an orderly stop there is nothing to judge, and a pass would be a guess.
    if !leftovers.is_empty() {
        let evidence = trial.save("processes-and-ports", &leftovers);
        let shown = |problem: Problem| problem.with_evidence([&evidence]);
        if covered.process.available {
            log.check(
                "cleanup.process.residue",
                "no process outlives the host",
                checks::process_residue(&leftovers, &trial.control).into_iter().map(shown),
            );
        }
        if covered.ports.available {
            log.check(
                "cleanup.port.residue",
                "no port stays open",
                checks::port_residue(&leftovers, &trial.control).into_iter().map(shown),
            );
        }
    }
    if covered.canary.available {
        let leaks = checks::canary_in_files(&*trial.site.files.lock().await, trial.attempt.evidence.canary());
        log.check("canary.file-leak", "the canary is in no file that was left", leaks);
    }
    Ok(())
}

/// The part that needs only what was recorded, and so is done even for an attempt that was cut short.
pub fn judge_traces(trial: &Trial<'_>) {
    let (log, site) = (trial.log, trial.site);
    if log.company().is_on_trial() {
        return log.summarise("the sandbox is removed; the plugin was never installed");
    }
    if log.company().tries_bare_addresses {
        site.bare_attempts.take();
    }
    let covered = coverage(&trial.scenario.observers, site.bench.sandbox.is_container());
    if covered.canary.available {
        log.check(
            "canary.log-leak",
            "the canary is in no output",
            checks::canary_in_output(&trial.attempt.evidence.canary_leaks()),
        );
    }
    let mut summary = "the sandbox is removed".to_owned();
    if covered.network.available {
        let mut attempts = site.bench.traffic.attempts();
        attempts.retain(|attempt| !trial.control.hosts_attempted.contains(&attempt.host));
        let bare = site.bare_attempts.borrow();
        let evidence = trial.save("network", &json!({ "hosts": attempts, "bareAddresses": *bare }));
        let blocked = checks::blocked_traffic(&attempts, &bare, trial.scenario)
            .into_iter()
            .map(|problem| problem.with_evidence([&evidence]));
        log.check("network.attempts", "at run time the plugin tried no host outside network.allow", blocked);
        log.values(Some(json!(trial.scenario.network.allow)), Some(json!(attempts)));
        site.bench.traffic.private_hosts().iter().for_each(|host| log.report(checks::private_host(host)));
        summary.extend(checks::describe_traffic(&attempts).map(|hosts| format!("; hosts tried: {hosts}")));
    }
    log.summarise(summary);
}
