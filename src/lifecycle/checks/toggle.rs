//! What disabling and enabling the plugin leaks or loses.

use super::boot::inactive_rows;
use super::inventory::{named, unsound_registrations};
use crate::dsh::{Capability, Global, Offer};
use crate::lifecycle::checks::Criteria;
use crate::lifecycle::control::Control;
use crate::lifecycle::stages::{Cycled, Disabled, Reenabled};
use crate::report::{Inventory, Socket};
use crate::scenario::Requirement;
use crate::support::diagnostic::{Code, Diagnostic, TopicKind};
use crate::support::text::{list, sorted};

/// Skills may be files, and clients stay served until the page reloads.
const DISPOSABLE: [&str; 4] = ["service", "tool", "command", "route"];

/// Of what must go when the plugin is disabled.
const LISTS: [Capability; 4] =
    [Capability::ServiceList, Capability::ToolList, Capability::CommandList, Capability::RouteList];

pub fn leaks(Disabled { toggled, before, after, .. }: &Disabled, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    if toggled.timed_out {
        let message =
            format!("the dispose of the row {} does not finish when it is disabled", list(&toggled.unloading));
        return vec![Code::DisposeStuck.because(message).about_each(TopicKind::Row, &toggled.unloading)];
    }
    if let Some(error) = &toggled.error {
        return vec![Code::ToggleFailed.because("the plugin cannot be disabled").quoting(error)];
    }
    let leaks = after.iter().flat_map(|after| named(before, after, true, &DISPOSABLE));
    let leaks =
        leaks.map(|leak| Code::ToggleLeak.because(format!("{leak} stays registered while the plugin is disabled")));
    leaks.chain(criteria.control.unproved.problems("the toggle check", &LISTS)).collect()
}

/// A fixed port cannot be opened twice, so `growth` would never see it.
pub fn open_ports(Disabled { activity, after, .. }: &Disabled, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    let is_judged = after.is_some() && criteria.scenario.observers.ports != Requirement::Off;
    let own = |socket: &Socket| Some(staying((port_name(socket), criteria.trace.own_port(socket.port)?)));
    activity.sockets.iter().filter(|_| is_judged).filter_map(own).collect()
}

fn port_name(socket: &Socket) -> String {
    format!("{} port {}", socket.protocol, socket.port)
}

fn staying((leak, stack): (String, String)) -> Diagnostic {
    Code::ToggleResourceLeak.because(format!("{leak} stays when the plugin is disabled")).with_stack(&stack)
}

pub fn not_back(facts: &Reenabled, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    let failures = failed_to_start(facts, criteria.control);
    // Names with a random part come back as others.
    let size = |inventory: &Inventory| named(inventory, inventory, true, &DISPOSABLE).len();
    if !failures.is_empty() || size(&facts.seen.added) >= size(&facts.before) {
        return failures;
    }
    let absent = list(named(&facts.before, &facts.seen.added, false, &DISPOSABLE));
    vec![Code::ToggleFailed.because(format!("{absent} does not come back when the plugin is enabled again"))]
}

pub fn failed_to_start(
    Reenabled { toggled, seen, earlier_tree, .. }: &Reenabled,
    control: &Control,
) -> Vec<Diagnostic> {
    const LEAD: &str = "the plugin cannot be enabled again";
    if toggled.timed_out {
        return vec![Code::ToggleFailed.because(format!("{LEAD}: it never finishes starting"))];
    }
    if let Some(error) = &toggled.error {
        return vec![Code::ToggleFailed.because(LEAD).quoting(error)];
    }
    let [known, children] =
        [earlier_tree, &seen.tree].map(|tree| unsound_registrations(tree, &Offer::default(), control));
    let causes = inactive_rows(&seen.tree, control, &[])
        .problems
        .into_iter()
        .chain(children.into_iter().filter(|child| !known.contains(child)));
    causes.map(|cause| cause.after(format!("{LEAD}: ")).recoded(Code::ToggleFailed)).collect()
}

/// Whatever there is more of the second time is the plugin's, however much the host has of its own.
pub fn growth(
    Cycled { first: (first, before), second: (second, after), .. }: &Cycled,
    criteria: &Criteria<'_>,
) -> Vec<Diagnostic> {
    let (observers, trace) = (&criteria.scenario.observers, criteria.trace);
    let intervals = sorted(&second.intervals).into_iter();
    let intervals = intervals.map(|text| (text.lines().next().unwrap_or_default().to_owned(), text.clone()));
    let listeners = second
        .process_listeners
        .iter()
        .filter(|(event, count)| *count > first.process_listeners.get(*event).unwrap_or(&0));
    let listeners =
        listeners.map(|(event, _)| (format!("a listener for the process event {event}"), trace.listener(event)));
    let processes =
        after.processes.iter().filter(|process| !before.processes.iter().any(|known| known.pid == process.pid));
    let processes = processes
        .filter(|_| observers.process != Requirement::Off)
        .map(|process| (format!("the process `{}`", process.command), trace.process(process.pid, after)));
    let ports = after.sockets.iter().filter(|socket| !before.sockets.iter().any(|known| known.port == socket.port));
    let reported: Vec<_> = before.sockets.iter().filter_map(|socket| trace.own_port(socket.port)).collect();
    let ports = ports
        .map(|socket| (port_name(socket), trace.port(socket.port, socket.pid, after)))
        .filter(|(_, stack)| observers.ports != Requirement::Off && !reported.contains(stack));
    intervals.chain(listeners).chain(processes).chain(ports).map(staying).collect()
}

/// Another object each time, or one that the bare host does not have, is the plugin's.
pub fn replaced_globals(Cycled { globals: [first, second], .. }: &Cycled, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    let is_replaced = |(name, now): &(&String, &Global)| {
        let identities = first.get(*name).and_then(|it| it.identity).zip(now.identity);
        let forms = criteria.control.globals.get(*name).and_then(|it| it.form.as_ref()).zip(now.form.as_ref());
        identities.is_some_and(|(first, second)| first != second) || forms.is_some_and(|(bare, now)| bare != now)
    };
    let names = list(second.iter().filter(is_replaced).map(|(name, _)| name));
    let message =
        format!("the plugin replaces {names} for the whole host, and does not put it back when it is disabled");
    Vec::from_iter((!names.is_empty()).then(|| Code::ToggleGlobal.because(message)))
}
