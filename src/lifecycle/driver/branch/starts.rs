//! The branches that start the host in another way than the lifecycle does.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Branch, Found};
use crate::dsh::{HEADLESS_PROFILE, LiveHost};
use crate::lifecycle::checks::{self, Judgement, table};
use crate::lifecycle::stages::copy;
use crate::sandbox::observe::kill_all;
use crate::support::diagnostic::{Code, Diagnostic};

/// For an error that a host meets just after it has settled, such as a port that is taken.
const FIRST_MOMENTS: Duration = Duration::from_millis(200);

pub async fn crash(branch: &Branch<'_>, found: &mut Found) -> Result<(), Diagnostic> {
    let first = working_host(branch, "boot", &[]).await?;
    let second = working_host(branch, "second-host", &[]).await;
    let fault = blamed(&second, "in a second host beside the first", Code::CrashSecondHost)?;
    found.judgements.push(Judgement::new("crash.second-host", "a second host works beside the first", fault));

    for live in [Ok(first), second].into_iter().flatten() {
        live.kill().await?;
    }
    kill_all(&branch.bed.sandbox.agent).await?;
    let next = working_host(branch, "after-kill", &[]).await;
    let fault = blamed(&next, "after the host was killed", Code::CrashNoRecovery)?;
    found.judgements.push(Judgement::new("crash.recovery", "the host works again after it was killed", fault));
    branch.spare.set(next.ok());
    Ok(())
}

pub async fn move_home(branch: &mut Branch<'_>, found: &mut Found) -> Result<(), Diagnostic> {
    let usual = copy::move_dsh_home(&mut branch.bed).await?;
    let host = working_host(branch, "boot", &[]).await;
    let fault = blamed(&host, "with DSH_HOME set to another folder", Code::HomesFailed)?;
    let strays = checks::homes::strays(&copy::strays(&branch.bed, usual).await?);
    found.judgements.push(Judgement::new("homes.moved", "the plugin follows DSH_HOME", fault.or(strays)));
    branch.spare.set(host.ok());
    Ok(())
}

pub async fn turn_off(branch: &Branch<'_>, found: &mut Found) -> Result<(), Diagnostic> {
    let ids = branch.trunk.seen.rows.iter().filter_map(|row| row.id.as_ref());
    let patches: Vec<_> = ids.map(|id| json!({ "id": id, "disabled": true })).collect();
    let host = working_host(branch, "boot", &patches).await;
    let fault = blamed(&host, "with the plugin's rows turned off", Code::PatchesOffFails)?;
    found.judgements.push(Judgement::new("patches.off", "the host works with the plugin's rows turned off", fault));
    branch.spare.set(host.ok());
    Ok(())
}

pub async fn headless(branch: &mut Branch<'_>, found: &mut Found) -> Result<(), Diagnostic> {
    copy::change_profile(&mut branch.bed, HEADLESS_PROFILE).await?;
    let facts =
        branch.bed.dsh().run_task(&branch.bed.model, &branch.control.launch, &branch.starter().settings()).await?;
    found.judgements.extend(branch.judge(table::HEADLESS, "headless", &facts));
    Ok(())
}

/// One that has booted and taken a turn, since many plugins take their lock or write their file at first use.
async fn working_host(branch: &Branch<'_>, label: &str, patches: &[Value]) -> Result<Box<LiveHost>, Diagnostic> {
    let live = branch.start(label, patches).await?;
    if branch.takes_turns() {
        let speaker = branch.speaker(&live);
        if let Some(problem) = checks::exercises::broken_turn(&speaker.say(&speaker.new_session(), "").await?) {
            return Err(problem.with_evidence(&live.kill().await?.logs));
        }
    }
    live.stay_up_until(live.settled_at + FIRST_MOMENTS).await.map(|()| live)
}

/// The plugin's fault under this code, if it has one. The error is anyone else's.
fn blamed<T>(host: &Result<T, Diagnostic>, occasion: &str, code: Code) -> Result<Option<Diagnostic>, Diagnostic> {
    match host {
        Ok(_) => Ok(None),
        Err(problem) if problem.blames_plugin() => Ok(Some(problem.clone().when(occasion).recoded(code))),
        Err(problem) => Err(problem.clone()),
    }
}
