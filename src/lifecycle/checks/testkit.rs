//! Gives the results of other checks the ids and values that consumers of dsh-testkit's report read.

use serde_json::json;

use super::{Criteria, Judgement, install, residue};
use crate::lifecycle::stages::{Assembly, Difference, FileChange, FileChanges, Installation};
use crate::report::RESIDUE_ASSERTION;
use crate::sandbox::observe::TEMPORARY_ROOT;
use crate::scenario::keeps_matcher;
use crate::support::diagnostic::{Code, TopicKind};

const FILES_LISTED: usize = 2000;
/// Our name for each watched folder, and its name in the list.
const ROOTS: [(&str, &str); 4] =
    [("$DSH_HOME", "dsh-home"), ("$WORKSPACE", "workspace"), ("~", "home"), (TEMPORARY_ROOT, "tmp")];

/// With an older version to start from, the subject is installed only by the update.
pub fn is_update(criteria: &Criteria<'_>) -> bool {
    criteria.is_subject && criteria.scenario.subject.update_from.is_some()
}

pub fn updated_version(facts: &Installation, criteria: &Criteria<'_>) -> Vec<Judgement> {
    let (wanted, installed) = (&facts.package.version, facts.state.version_of(&facts.package.name));
    let stale = install::not_installed(facts, criteria).into_iter().filter(|it| it.code == Code::UpdateNotApplied);
    let judgement = Judgement::new("update.version", format!("the profile holds version {wanted}"), stale).required();
    Vec::from_iter(installed.map(|version| judgement.with_values(Some(json!(wanted)), Some(json!(version)))))
}

pub fn expected_rows(facts: &Assembly, criteria: &Criteria<'_>) -> Vec<Judgement> {
    let second_id = |row: &Judgement| row.id.as_ref().filter(|_| is_update(criteria)).map(|id| format!("update.{id}"));
    let rows = install::expected_rows(facts, criteria).into_iter();
    rows.map(|row| Judgement { second_id: second_id(&row), ..row }).collect()
}

/// `actual` lists each file that a finding is about, such as `added:dsh-home/notes.db`.
pub fn file_residue(facts: &FileChanges, criteria: &Criteria<'_>) -> Vec<Judgement> {
    let problems = residue::file_residue(facts, criteria);
    let patterns = problems.iter().flat_map(|problem| problem.names(TopicKind::Path)).map(str::to_owned);
    let reported = keeps_matcher(&patterns.collect::<Vec<_>>());
    let left = residue::undeclared(&facts.changes, &criteria.scenario.expect).filter(|it| reported.is_match(&it.path));
    let left = left.take(FILES_LISTED).map(describe).collect();
    let judgement = Judgement::new(RESIDUE_ASSERTION, "no undeclared file outlives the plugin", problems);
    vec![judgement.with_values(Some(json!([])), Some(left))]
}

fn describe(FileChange { path, difference, .. }: &FileChange) -> String {
    let kind = match difference {
        Difference::Added => "added",
        Difference::Changed => "modified",
        Difference::Removed => "removed",
    };
    let (root, rest) =
        ROOTS.iter().find_map(|(ours, name)| Some((*name, path.strip_prefix(ours)?))).unwrap_or(("", path));
    format!("{kind}:{root}{rest}")
}
