//! The branch in which the plugin's routes are requested, and its tools and commands called.

use super::{Branch, Found, Trunk};
use crate::dsh::{Capability, Conversation, Habit, LiveHost};
use crate::lifecycle::checks::{self, Judgement, table};
use crate::lifecycle::stages::calls::{Target, targets};
use crate::lifecycle::stages::exercises::Caller;
use crate::lifecycle::stages::register::Lookout;
use crate::lifecycle::stages::{self, Called, history, idle};
use crate::sandbox::observe::kill_all;
use crate::scenario::Check;
use crate::support::diagnostic::Diagnostic;

/// After this many calls have timed out or ended the host, the rest are left uncalled.
const SETBACKS: usize = 4;

pub async fn call(branch: &Branch<'_>, found: &mut Found) -> Result<(), Diagnostic> {
    let (trunk, seen) = (branch.trunk, &branch.trunk.seen);
    let live = ready_host(branch, "boot").await?;
    if !seen.added.routes.is_empty() && branch.runs(Check::Routes, &[Capability::Fence], found) {
        knock(branch, &live, found).await?;
    }
    let all = targets(&seen.offer, &seen.added);
    let needs: Vec<_> =
        all.iter().flat_map(|it| &it.inputs).flat_map(|it| caller(branch, &live).needs(it)).copied().collect();
    if all.is_empty() || !branch.runs(Check::Calls, &needs, found) {
        return live.kill().await.map(drop);
    }
    let (excluded, names) = (&trunk.scenario.calls.exclude, Vec::from_iter(all.iter().map(|it| it.name.clone())));
    found.judgements.push(Judgement::unplanned(checks::calls::unknown_exclusions(excluded, &names)));
    let is_wanted = |target: &Target| !trunk.scenario.calls.excludes(&target.name);
    let (called, intact) = call_each(branch, live, all.into_iter().filter(is_wanted)).await?;

    let evidence = branch.save("calls", &called);
    let faults = called.iter().filter_map(|it| checks::calls::fault(it, trunk.working.contains(&it.name)));
    let texts = called.iter().filter(|_| trunk.runs(Check::Prompt)).filter_map(checks::calls::object_text);
    let stalls = called.iter().filter_map(|it| {
        let mut judged = it
            .calls
            .iter()
            .flat_map(|call| &call.stalled)
            .flat_map(|it| checks::judge(table::STALLED, it, branch.criteria()));
        judged
            .find_map(|it| it.diagnostics.into_iter().next())
            .map(|stall| stall.when(&format!("during the call of {}", it.name)))
    });
    let passed = "no tool or command breaks on made-up arguments";
    let judgements = [Judgement::new("calls.sound", passed, faults), Judgement::unplanned(texts.chain(stalls))];
    found.judgements.extend(judgements.map(|it| it.with_evidence(&evidence)));
    found.outcomes = called
        .iter()
        .filter(|it| !it.calls.is_empty())
        .map(|it| (it.name.clone(), checks::calls::outcome(it)))
        .collect();

    let Some((live, session)) = intact else { return Ok(()) };
    if trunk.runs(Check::History) && branch.control.can(Capability::History) {
        read_history(branch, &live, &session, found).await?;
    }
    live.kill().await.map(drop)
}

/// A host that has all that the plugin adds, and no network: made-up arguments must not reach a real service.
async fn ready_host(branch: &Branch<'_>, label: &str) -> Result<Box<LiveHost>, Diagnostic> {
    let (trunk, seen) = (branch.trunk, &branch.trunk.seen);
    branch.bed.sandbox.traffic.allow(&trunk.scenario.network.allow);
    let live = branch.start(label, &[]).await?;
    Lookout { live: &live, rows: &seen.rows, bare: &branch.control.offer }.await_all_of(seen).await?;
    branch.bed.sandbox.traffic.allow(&[]);
    branch.bed.sandbox.traffic.take_contacts_of_stage();
    live.take_stall().await.map(|_| live)
}

async fn knock(branch: &Branch<'_>, live: &LiveHost, found: &mut Found) -> Result<(), Diagnostic> {
    let Trunk { seen, origin, .. } = branch.trunk;
    let may_post = branch.bed.sandbox.abilities.confines || branch.trunk.runs(Check::Calls);
    let facts = stages::routes::knock(live, &seen.added.routes, &origin.fetched, may_post).await?;
    found.routes_requested = facts.routes;
    found.judgements.extend(branch.judge(table::KNOCKED, "routes", &facts));
    let stalled = idle::stall(live).await?;
    let stalls = checks::judge(table::STALLED, &stalled, branch.criteria()).flat_map(|it| it.diagnostics);
    found.judgements.push(Judgement::unplanned(stalls.map(|it| it.when("when the plugin's routes are requested"))));
    Ok(())
}

/// Also returns the last host and its session, unless a call has left it unfit for more.
async fn call_each(
    branch: &Branch<'_>,
    mut live: Box<LiveHost>,
    mut targets: impl Iterator<Item = Target>,
) -> Result<(Vec<Called>, Option<(Box<LiveHost>, Conversation)>), Diagnostic> {
    let mut called = Vec::<Called>::new();
    let setbacks = |called: &[Called]| called.iter().filter(|it| it.has_ended_host() || it.has_timed_out()).count();
    loop {
        let (mut caller, mut has_ended) = (caller(branch, &live), false);
        while !has_ended
            && setbacks(&called) < SETBACKS
            && let Some(target) = targets.next()
        {
            let made = stages::calls::call(&mut caller, &target).await?;
            has_ended = made.has_ended_host();
            called.push(made);
        }
        let session = caller.session;
        if setbacks(&called) == 0 {
            return Ok((called, Some((live, session))));
        }
        live.kill().await?;
        if !has_ended || setbacks(&called) == SETBACKS {
            return Ok((called, None));
        }
        kill_all(&branch.bed.sandbox.agent).await?;
        live = match ready_host(branch, "boot-again").await {
            // Whether it starts after a crash is for the `crash` check to say.
            Err(problem) if problem.blames_plugin() => return Ok((called, None)),
            booted => booted?,
        };
    }
}

fn caller<'a>(branch: &'a Branch<'_>, live: &'a LiveHost) -> Caller<'a> {
    let mut caller = Caller::new(&branch.bed, live, &branch.control.unproved, branch.control.model.clone());
    caller.turns_work = branch.takes_turns();
    caller
}

/// A made-up call may have put the plugin in any state, so only what is written in the session is surely a fault.
async fn read_history(
    branch: &Branch<'_>,
    live: &LiveHost,
    session: &Conversation,
    found: &mut Found,
) -> Result<(), Diagnostic> {
    const OCCASION: &str = "after the calls";
    let facts = history::compact(branch.speaker(live), session).await?;
    let judged = branch.judge(table::COMPACTED, "calls-history", &facts).into_iter().flat_map(|it| it.diagnostics);
    let mut problems: Vec<_> = judged.filter_map(checks::history::after_calls).collect();
    if branch.control.can(Capability::Sessions) && !facts.turns.iter().any(|turn| turn.call.timed_out) {
        let unsaved = live.close_sessions().await?.err();
        let causes = match unsaved {
            Some(cause) => vec![cause],
            None => stages::boot::reopen(live, std::slice::from_ref(session)).await?,
        };
        problems.extend(checks::boot::unreadable_sessions(&causes));
    }
    let problems = problems.into_iter().map(|problem| problem.when(OCCASION));
    found.judgements.push(Judgement::new(
        "history.calls",
        "the session of the calls can be read and compacted",
        problems,
    ));
    Ok(())
}

/// Makes the calls that never succeeded again in a sandbox with none of a user's habits, and then with each alone.
pub async fn try_plain_machine(
    trunk: &Trunk<'_>,
    outcomes: &[(String, Result<(), String>)],
) -> Result<Option<Judgement>, Diagnostic> {
    let mut failing = targets(&trunk.seen.offer, &trunk.seen.added);
    failing.retain(|it| {
        outcomes.iter().any(|(name, outcome)| *name == it.name && outcome.is_err()) && !trunk.working.contains(&it.name)
    });
    let plain = call_again(trunk, "calls-plain", &[], &failing).await?;
    failing.retain(|it| plain.iter().any(|called| called.name == it.name && called.has_succeeded()));
    let mut problems = Vec::new();
    for habit in trunk.habits {
        let called = call_again(trunk, "calls-habit", &[*habit], &failing).await?;
        for called in called.iter().filter(|called| !called.has_succeeded()) {
            failing.retain(|it| it.name != called.name);
            problems.push(checks::calls::needs_habit_gone(called, *habit));
        }
    }
    Ok((!problems.is_empty()).then(|| Judgement::unplanned(problems)))
}

/// A host that does not start in that sandbox shows nothing.
async fn call_again(
    trunk: &Trunk<'_>,
    name: &str,
    habits: &[Habit],
    targets: &[Target],
) -> Result<Vec<Called>, Diagnostic> {
    if targets.is_empty() {
        return Ok(Vec::new());
    }
    let mut branch = trunk.open(habits, true).await?;
    branch.bed.log_prefix = format!("{name}-");
    let calls = async {
        let (called, intact) = call_each(&branch, ready_host(&branch, "boot").await?, targets.iter().cloned()).await?;
        if let Some((live, _)) = intact {
            live.kill().await?;
        }
        Ok(called)
    };
    let called = calls.await;
    match branch.close_after(called).await {
        Err(problem) if problem.blames_plugin() => Ok(Vec::new()),
        called => called,
    }
}
