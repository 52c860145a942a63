//! What disabling and enabling the plugin leaks or loses.

use super::boot::inactive_rows;
use super::inventory::{named, unsound_registrations};
use super::wording::list;
use crate::finding::{Code, Problem};
use crate::host::{Control, Offer, Toggled, Tree, sorted};
use crate::observe::Activity;
use crate::report::Inventory;
use crate::scenario::{Observers, Requirement};

/// Skills may be files, and clients stay served until the page reloads.
const DISPOSABLE: [&str; 4] = ["service", "tool", "command", "route"];

pub fn stuck_when_disabled(toggled: &Toggled) -> Option<Problem> {
    let stuck = || {
        Code::DisposeStuck
            .because(format!("the dispose of the row {} does not finish when it is disabled", list(&toggled.unloading)))
    };
    let failed = |error| Code::ToggleFailed.because(format!("the plugin cannot be disabled: {error}"));
    toggled.timed_out.then(stuck).or(toggled.error.as_ref().map(failed))
}

pub fn leaked_registrations(enabled: &Inventory, disabled: &Inventory) -> Vec<Problem> {
    let leaks = named(enabled, disabled, true, &DISPOSABLE);
    leaks
        .into_iter()
        .map(|leak| Code::ToggleLeak.because(format!("{leak} stays registered while the plugin is disabled")))
        .collect()
}

pub fn failed_to_start_again(toggled: &Toggled, tree: &Tree, control: &Control, before: &Tree) -> Vec<Problem> {
    let children = |tree| unsound_registrations(tree, &Offer::default(), control);
    let causes: Vec<String> = match &toggled.error {
        _ if toggled.timed_out => vec!["it never finishes starting".to_owned()],
        Some(error) => vec![error.clone()],
        None => {
            let (known, rows) = (children(before), inactive_rows(tree, control, &[]).problems);
            rows.into_iter()
                .chain(children(tree).into_iter().filter(|child| !known.contains(child)))
                .map(|problem| problem.message)
                .collect()
        }
    };
    causes
        .into_iter()
        .map(|cause| Code::ToggleFailed.because(format!("the plugin cannot be enabled again: {cause}")))
        .collect()
}

pub fn not_back(before: &Inventory, after: &Inventory) -> Option<Problem> {
    let absent = named(before, after, false, &DISPOSABLE);
    // Names with a random part come back as others.
    let size = |inventory: &Inventory| named(inventory, inventory, true, &DISPOSABLE).len();
    (size(after) < size(before)).then(|| {
        Code::ToggleFailed.because(format!("{} does not come back when the plugin is enabled again", list(absent)))
    })
}

/// Compares the host after the first and the second time that the plugin was disabled.
pub fn growth(
    (first, before): &(Toggled, Activity),
    (second, after): &(Toggled, Activity),
    observers: &Observers,
) -> Vec<Problem> {
    let intervals = sorted(&second.intervals).into_iter().map(|place| format!("the interval started at {place}"));
    let listeners = second
        .process_listeners
        .iter()
        .filter(|(event, count)| *count > first.process_listeners.get(*event).unwrap_or(&0));
    let listeners = listeners.map(|(event, _)| format!("a listener for the process event {event}"));
    let processes =
        after.processes.iter().filter(|process| !before.processes.iter().any(|known| known.pid == process.pid));
    let processes = processes
        .filter(|_| observers.process != Requirement::Off)
        .map(|process| format!("the process `{}`", process.command));
    let ports = after.sockets.iter().filter(|socket| !before.sockets.iter().any(|known| known.port == socket.port));
    let ports = ports
        .filter(|_| observers.ports != Requirement::Off)
        .map(|socket| format!("{} port {}", socket.protocol, socket.port));
    let leaks = intervals.chain(listeners).chain(processes).chain(ports);
    leaks.map(|leak| Code::ToggleResourceLeak.because(format!("{leak} stays when the plugin is disabled"))).collect()
}
