//! The rows of a rehearsal's table.

use super::Inquiry;
use super::search::Settled;
use super::setup::Slot;
use crate::lifecycle::checks::rehearsal::unopened_sessions;
use crate::report::{Part, PartKind, Standing, State};
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::text::counted;

impl Inquiry<'_> {
    pub(super) fn part(&self, name: &str, kind: PartKind, before: &Settled, last: &Settled) -> Part {
        let case = last.case_of(name).or(before.case_of(name));
        let remedies = last.case_of(name).into_iter().flat_map(|case| &case.culprits);
        let remedies: Vec<_> = remedies.filter_map(|part| self.describe(last, part, part == name)).collect();
        Part {
            name: name.to_owned(),
            kind,
            before: self.standing(before, name),
            after: self.standing(last, name),
            cause: case.map(|case| case.cause_for(name)),
            remedy: (!remedies.is_empty()).then(|| remedies.join(", and ")),
            exemption: None,
        }
    }

    fn standing(&self, settled: &Settled, name: &str) -> Standing {
        let (slot, profile) = (settled.asked.slot(name), &self.plan.profile);
        let version = slot.and_then(Slot::version).map(str::to_owned);
        let is_loaded = || {
            slot.is_none_or(|slot| slot.added.is_some())
                || profile.bundles.iter().any(|bundle| bundle == name)
                || settled.asked.patches.iter().any(|entry| entry.loads(name))
        };
        let state = match (settled.case_of(name), &settled.passing) {
            _ if version.is_none() && settled.asked.patch(name).is_none() => State::Absent,
            (Some(case), _) if case.excuse.is_none() => State::Broken,
            (Some(_), _) | (None, None) => State::NotJudged,
            (None, Some(tried)) if !is_loaded() || tried.examined.idle.iter().any(|idle| idle == name) => State::Off,
            (None, Some(_)) => State::Works,
        };
        Standing { state, version }
    }

    pub(super) fn sessions(&self, before: &Settled, after: Option<&Settled>) -> Option<Part> {
        let data = self.stock.data.as_ref()?;
        let standing = |settled: &Settled| {
            let state = match self.session_fault(settled, None) {
                _ if data.sessions.is_empty() => State::Absent,
                None if settled.passing.is_some() => State::Works,
                Some(fault) if fault.code != Code::ProfileNotJudged => State::Broken,
                _ => State::NotJudged,
            };
            Standing { state, version: None }
        };
        let last = after.unwrap_or(before);
        let fault = self.session_fault(last, None).or_else(|| self.session_fault(before, None));
        let (name, cause) = (counted(data.sessions.len(), "stored session"), fault.map(|it| it.headline().to_owned()));
        let (before, after) = (standing(before), standing(last));
        Some(Part { name, kind: PartKind::Sessions, before, after, cause, remedy: None, exemption: None })
    }

    pub(super) fn session_fault(&self, settled: &Settled, before: Option<&Settled>) -> Option<Diagnostic> {
        let unopened = |settled: &'_ Settled| settled.passing.as_ref().map(|tried| tried.examined.unopened.clone());
        let is_hosts = before.is_some() && self.stock.host_loses_sessions;
        unopened_sessions(&unopened(settled)?, before.and_then(unopened).as_deref(), &settled.left_out(), is_hosts)
    }
}
