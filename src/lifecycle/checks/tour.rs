//! The stops of the tour, as differences from the bare host's.

use std::collections::BTreeSet;

use super::browser::{frozen, new_messages, script_problems, slot_error, with_stacks};
use super::{Criteria, Judgement};
use crate::dsh::{Capability, PageLoad, StopKind, TourStop, View};
use crate::report::Share;
use crate::support::diagnostic::{Code, Diagnostic, Severity};
use crate::support::text::{list, sorted};

/// A stop that was not reached is no fault, since a plugin may rearrange the UI. The summary counts it as not opened.
pub fn faults(load: &PageLoad, bare: &PageLoad, criteria: &Criteria<'_>) -> Judgement {
    const ID: &str = "browser.tour";
    if let Some(unproved) =
        Judgement::unless_proved(criteria.control, ID, "the tour of the web UI", &[Capability::Tour])
    {
        return unproved;
    }
    let mut known = Known::of(bare, load);
    let clickable: BTreeSet<_> = bare.clickable().collect();
    let (mut problems, mut is_covered) = (Vec::new(), false);
    for (index, stop) in load.stops.iter().enumerate() {
        let mut found = with_stacks(known.faults_at(stop, load), stop.exceptions.iter().chain(&stop.console_errors));
        found.extend(stop.view.iter().filter(|_| !is_covered).filter_map(|view| covered(view, &clickable)));
        is_covered |= found.iter().any(|problem| problem.code == Code::BrowserCovered);
        let picture = stop.screenshot(index).map(|(name, _)| format!("evidence/{name}"));
        problems.extend(found.into_iter().map(|it| it.when(&stop.occasion()).with_evidence(picture.clone())));
    }
    Judgement::new(ID, "the web UI works in a session and in Settings", problems)
}

/// What the bare page shows at any stop, and what this one has shown so far.
struct Known {
    messages: Vec<String>,
    slot_errors: Vec<String>,
}

impl Known {
    fn of(bare: &PageLoad, load: &PageLoad) -> Self {
        let at_load = load.exceptions.iter().chain(&load.console_errors).cloned();
        Self { messages: bare.messages().into_iter().chain(at_load).collect(), slot_errors: bare.slot_errors() }
    }

    fn faults_at(&mut self, stop: &TourStop, load: &PageLoad) -> Vec<Diagnostic> {
        let [exceptions, logged] = [&stop.exceptions, &stop.console_errors].map(|it| new_messages(it, &self.messages));
        let slots = stop.view.iter().flat_map(|view| new_messages(&view.slot_errors, &self.slot_errors)).collect();
        self.messages.extend(exceptions.iter().chain(&logged).cloned());
        self.slot_errors.extend(BTreeSet::clone(&slots));
        if stop.is_frozen {
            return vec![frozen()];
        }
        let has_lost_box =
            stop.kind == StopKind::Command && stop.view.as_ref().is_some_and(|view| !view.has_message_box);
        let lost_box = has_lost_box.then(|| Code::BrowserMessageBox.because("the message box goes away"));
        match slot_error(&slots, &exceptions, &logged) {
            Some(problem) => vec![problem],
            None => lost_box.into_iter().chain(script_problems(&load.hosts, &exceptions, &logged)).collect(),
        }
    }
}

fn covered(view: &View, clickable: &BTreeSet<&String>) -> Option<Diagnostic> {
    let of_host = view.controls.iter().filter(|control| clickable.contains(&control.label));
    let (blocked, free): (Vec<_>, Vec<_>) = of_host.partition(|control| control.cover.is_some());
    let cover = blocked.first()?.cover.as_ref()?;
    let labels = sorted(blocked.iter().map(|control| &control.label));
    let message = format!(
        "{cover} covers the host's controls, and takes their clicks: {}",
        list(labels.iter().map(|it| format!("{it:?}")))
    );
    let is_total = free.is_empty() && blocked.len() > 1;
    Some(Code::BrowserCovered.because(message).with_severity(if is_total {
        Severity::Error
    } else {
        Severity::Warning
    }))
}

pub fn opened(load: &PageLoad, kind: StopKind) -> Share {
    let stops = || load.stops.iter().filter(|stop| stop.kind == kind);
    Share { added: stops().count(), used: stops().filter(|stop| stop.view.is_some()).count() }
}
