//! In a host upgrade, the companions go first and alone, so that what breaks them is not held against the plugin.

use std::rc::Rc;

use super::{admit_traces, boot_again};
use crate::dsh::ProfileState;
use crate::lifecycle::checks::Attribution;
use crate::lifecycle::control::Control;
use crate::lifecycle::driver::Driver;
use crate::lifecycle::driver::examine::{Examination, Examined, examine};
use crate::lifecycle::narrowing::{Step, narrow};
use crate::lifecycle::recorder::Stop;
use crate::support::diagnostic::Diagnostic;

/// Takes them to the new host without the plugin, and adds what they do there to that host's control.
pub async fn upgrade(driver: &mut Driver<'_>, old_control: &Control, occasion: &str) -> Result<(), Stop> {
    let Some(mut bed) = driver.companions_home.take() else { return Ok(()) };
    driver.log.announce("upgrading the host under the companions alone");
    bed.enter(driver.bed.stage());
    let (own_bed, sessions) = (std::mem::replace(&mut driver.bed, bed), std::mem::take(&mut driver.sessions));
    let outcome = Box::pin(try_on_new_host(driver, occasion)).await;
    driver.kill().await?;
    let control = Rc::make_mut(&mut driver.control);
    control.leftover_commands.extend_from_slice(&old_control.leftover_commands);
    control.hosts_attempted.extend_from_slice(&old_control.hosts_attempted);
    driver.sessions = sessions;
    std::mem::replace(&mut driver.bed, own_bed).sandbox.handle.dismiss().await?;
    // The plugin cannot be judged beside companions that do not work, and neither can its removal.
    driver.is_abandoned |= outcome.is_err();
    outcome
}

async fn try_on_new_host(driver: &mut Driver<'_>, occasion: &str) -> Result<(), Stop> {
    let log = driver.log;
    let state = driver.bed.dsh().state().await?;
    let mut members = log.attribution().clone();
    // A companion that is left out has no rows to look for.
    *log.attribution() = Attribution::default();
    let found = find_broken(driver, &members.names(), &state).await;
    let sound = found.as_ref().ok().and_then(|found| found.as_ref().ok());
    sound.iter().for_each(|examined| members.take_rows_of(&examined.owners));
    *log.attribution() = members;
    let examined = match found? {
        Ok(examined) => examined,
        Err(broken) => {
            for (names, fault) in broken {
                log.attribution().suspect(&names.iter().map(String::as_str).collect::<Vec<_>>());
                log.check(&format!("upgrade.companion.{}", names.join("+")), "", [fault.when(occasion)]);
            }
            return Err(Stop::Recorded);
        }
    };
    log.check("upgrade.companions", format!("without the plugin, the companions work {occasion}"), []);
    let control = Rc::make_mut(&mut driver.control);
    (control.dump, control.emptied_profile) = (examined.dump, driver.bed.dsh().state().await?);
    control.prompt_size = examined.prompt_size.or(control.prompt_size);
    let names = log.attribution().names();
    log.attribution().suspect(&names.iter().map(String::as_str).collect::<Vec<_>>());
    boot_again(driver).await?;
    admit_traces(driver);
    log.attribution().clear_suspects();
    Ok(())
}

/// The error is each smallest set of companions that fails, with its fault. They are found as a rehearsal finds them.
async fn find_broken(
    driver: &mut Driver<'_>,
    all: &[String],
    state: &ProfileState,
) -> Result<Result<Examined, Vec<(Vec<String>, Diagnostic)>>, Diagnostic> {
    let mut trials = 0;
    let mut trial = async |names: &[String], last: Step| {
        let is_kept = |bundle: &String| names.contains(bundle) || !all.contains(bundle);
        let bundles = state.bundles().into_iter().map(str::to_owned).filter(is_kept).collect();
        driver.bed.dsh().load_bundles(state.clone(), bundles).await?;
        trials += 1;
        examine(driver, &Examination { label: &format!("companions-{trials}"), plugins: names, last, sessions: &[] })
            .await
    };
    let (mut left, mut broken) = (all.to_vec(), Vec::new());
    while !left.is_empty() {
        let examined = trial(&left, Step::Restart).await?;
        let Some(failure) = examined.failure.clone() else {
            return Ok(if broken.is_empty() { Ok(examined) } else { Err(broken) });
        };
        let fails = async |names: &[String]| Ok(trial(names, failure.step).await?.failure);
        let narrowed = narrow::<Diagnostic>(&left, &failure, false, fails).await?;
        let (culprits, failure) = narrowed.map_or((left.clone(), failure), |it| (it.culprits, it.failure));
        left.retain(|name| !culprits.contains(name));
        broken.push((culprits, failure.fault));
    }
    Ok(Err(broken))
}
