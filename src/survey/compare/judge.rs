//! Judges one pair. A difference counts only where both sides looked.

use std::collections::BTreeSet;

use super::{Change, Difference, Pair, Presence, Rigour, Side};
use crate::report::{Assertion, RESIDUE_ASSERTION, StageId};
use crate::sandbox::observe::mask_ids;
use crate::support::diagnostic::{Code, Severity, Verdict};
use crate::survey::{Note, Record};

/// A side whose verdict is about the plugin.
struct Conclusive<'a> {
    /// `A` or `B`.
    name: &'static str,
    record: &'a Record,
    rigour: &'a Rigour,
    failed_assertions: &'a [(StageId, Assertion)],
    works: bool,
}

impl Conclusive<'_> {
    fn has_passed(&self, stage: StageId) -> bool {
        let passed = &self.record.passed_stages;
        // Cleanup judges only what ran, so after an early failure its pass shows little.
        passed.contains(&stage) && (stage != StageId::Cleanup || self.works || passed.contains(&StageId::Reboot))
    }
}

pub fn judge<'a>(before: Option<&'a Side>, after: Option<&'a Side>) -> Pair<'a> {
    let sides = conclusive("A", before).and_then(|old| Ok((old, conclusive("B", after)?)));
    let differences = sides.as_ref().map(|(old, new)| differences(old.record, new.record)).unwrap_or_default();
    let (change, reason) =
        sides.and_then(|(old, new)| change(&old, &new)).unwrap_or_else(|reason| (Change::Inconclusive, Some(reason)));
    Pair { before, after, change, reason, differences }
}

fn conclusive<'a>(name: &'static str, side: Option<&'a Side>) -> Result<Conclusive<'a>, String> {
    let side = side.ok_or_else(|| format!("{name} has nothing to pair it with"))?;
    let record = side.record.as_ref().ok_or_else(|| format!("{name} has not tested it"))?;
    let works = match record.verdict {
        Verdict::Passed => true,
        // Every check held for what the source was on that day.
        Verdict::Unsupported if record.codes(Severity::Error) == [Code::SourceMutable.as_str()] => true,
        Verdict::Failed | Verdict::Flaky => false,
        Verdict::Unsupported | Verdict::Invalid | Verdict::InfrastructureError => {
            let cause = record.cause().map(|note| format!(": {}", describe(note))).unwrap_or_default();
            return Err(format!("{name} has no verdict on the plugin{cause}"));
        }
    };
    Ok(Conclusive { name, record, rigour: &side.rigour, failed_assertions: &side.failed_assertions, works })
}

fn change(old: &Conclusive<'_>, new: &Conclusive<'_>) -> Result<(Change, Option<String>), String> {
    let broken = new.record.failed_stages.iter().copied().find(|stage| old.has_passed(*stage));
    match (old.works, new.works, broken) {
        (_, false, Some(stage)) => {
            looked_as_hard(old, new)?;
            Ok((Change::Regressed, Some(failure(new.record, Some(stage)))))
        }
        (true, false, None) => Err(format!("A did not run the stage that B fails: {}", failure(new.record, None))),
        (false, true, _) => {
            let unchecked = old.record.failed_stages.iter().find(|stage| !new.record.passed_stages.contains(stage));
            // Recovery follows a failed boot, so a plugin that works has none.
            if let Some(stage) = unchecked.filter(|stage| **stage != StageId::Recover) {
                return Err(format!("B did not run {}, which A fails", stage.as_str()));
            }
            looked_as_hard(new, old).map(|()| (Change::Fixed, None))
        }
        (false, false, None) => change_of_failure(old, new),
        (true, true, _) => Ok((Change::Same, None)),
    }
}

/// Both fail, and B fails no stage that A passed.
fn change_of_failure(old: &Conclusive<'_>, new: &Conclusive<'_>) -> Result<(Change, Option<String>), String> {
    let (shared, unseen): (Vec<_>, Vec<_>) =
        new.record.failed_stages.iter().partition(|stage| old.record.failed_stages.contains(stage));
    if let Some(error) =
        shared.into_iter().find_map(|stage| new_code(old, new, stage).or_else(|| new_assertion(old, new, stage)))
    {
        return looked_as_hard(old, new).map(|()| (Change::Regressed, Some(error)));
    }
    match unseen.first() {
        Some(&stage) => Err(format!("A did not get to the stage that B fails: {}", failure(new.record, Some(stage)))),
        None => Ok((Change::Same, Some(failure(new.record, None)))),
    }
}

fn new_code(old: &Conclusive<'_>, new: &Conclusive<'_>, stage: StageId) -> Option<String> {
    // A report that was saved alone has no codes. A failure that has become flaky is not a new one.
    let known = Some(old.record.codes(Severity::Error)).filter(|codes| !codes.is_empty())?;
    let is_new = |code: &str| !known.contains(&code) && code != Code::RunFlaky.as_str();
    new.record.notes(Severity::Error).find(|note| note.stage == stage && is_new(&note.code)).map(describe)
}

fn new_assertion(old: &Conclusive<'_>, new: &Conclusive<'_>, stage: StageId) -> Option<String> {
    let earlier: Vec<_> = old.failed_assertions.iter().filter(|(id, _)| *id == stage).map(|(_, it)| it).collect();
    let mut failed = new.failed_assertions.iter().filter(|(id, _)| *id == stage && !earlier.is_empty());
    failed.find_map(|(_, assertion)| {
        let error = match earlier.iter().find(|it| it.id == assertion.id) {
            None => assertion.message.lines().next().unwrap_or_default().to_owned(),
            Some(same) => files_left(assertion)?.difference(&files_left(same)?).next()?.clone(),
        };
        Some(format!("{} in {}: {error}", assertion.id, stage.as_str()))
    })
}

/// Less the ids and dates in their names.
fn files_left(assertion: &Assertion) -> Option<BTreeSet<String>> {
    let files = assertion.actual.as_ref().filter(|_| assertion.id == RESIDUE_ASSERTION)?.as_array()?;
    Some(files.iter().filter_map(|file| Some(mask_ids(file.as_str()?).into_owned())).collect())
}

/// Whether the side that passed would have seen what the other found.
fn looked_as_hard(passing: &Conclusive<'_>, failing: &Conclusive<'_>) -> Result<(), String> {
    let (lax, keen) = (passing.rigour, failing.rigour);
    let lacked = match lax.skipped_checks.iter().find(|check| !keen.skipped_checks.contains(check)) {
        Some(check) => format!("skipped the {check} check"),
        None if keen.is_strict && !lax.is_strict => "ran without --strict".to_owned(),
        None if failing.record.verdict == Verdict::Flaky && !lax.is_repeated => "made one attempt".to_owned(),
        None => return Ok(()),
    };
    Err(format!("only {} {lacked}, so it may have missed this: {}", passing.name, failure(failing.record, None)))
}

fn failure(record: &Record, stage: Option<StageId>) -> String {
    let in_stage = record.notes(Severity::Error).find(|note| Some(note.stage) == stage);
    match (in_stage.or(record.cause()), stage.or(record.failed_stages.first().copied())) {
        (Some(note), _) => describe(note),
        (None, Some(stage)) => format!("{} failed", stage.as_str()),
        (None, None) => "it failed".to_owned(),
    }
}

fn describe(note: &Note) -> String {
    format!("{} in {}: {}", note.code, note.stage.as_str(), note.message)
}

fn differences(old: &Record, new: &Record) -> Vec<Difference> {
    let mut found = Vec::new();
    // A run that failed before `register` has no inventory, which is not the same as an empty one.
    if let Some((old, new)) = old.inventory.as_ref().zip(new.inventory.as_ref()) {
        for ((kind, old), (_, new)) in old.kinds().into_iter().zip(new.kinds()) {
            found.extend(between(
                kind,
                old.iter().map(String::as_str).collect(),
                new.iter().map(String::as_str).collect(),
            ));
        }
    }
    // A failure without findings is a report that was saved alone.
    if [old, new].iter().all(|record| record.verdict == Verdict::Passed || !record.findings.is_empty()) {
        for (kind, severity) in [("error", Severity::Error), ("warning", Severity::Warning)] {
            found.extend(between(
                kind,
                old.codes(severity).into_iter().collect(),
                new.codes(severity).into_iter().collect(),
            ));
        }
    }
    found
}

fn between(kind: &'static str, old: BTreeSet<&str>, new: BTreeSet<&str>) -> Vec<Difference> {
    let vanished = old.difference(&new).map(|name| (Presence::Vanished, name));
    let appeared = new.difference(&old).map(|name| (Presence::Appeared, name));
    vanished.chain(appeared).map(|(change, name)| Difference { change, kind, name: (*name).to_owned() }).collect()
}
