//! A row of the table of checks, and what comes of applying it.

use serde_json::Value;

use crate::dsh::Capability;
use crate::lifecycle::control::Control;
use crate::mcp::contract::Snapshot;
use crate::sandbox::observe::Trace;
use crate::scenario::{Check, Expected, Phase, Scenario};
use crate::support::diagnostic::Diagnostic;

/// What facts are judged against.
#[derive(Clone, Copy)]
pub struct Criteria<'a> {
    pub scenario: &'a Scenario,
    pub control: &'a Control,
    /// The file that `expect.contract` names.
    pub contract: Option<&'a Snapshot>,
    /// Tells which line made what is left behind.
    pub trace: &'a Trace,
    /// False for a companion and for the version that is updated from, whose faults the author cannot mend.
    pub is_subject: bool,
    /// A run with no update has only the new side.
    pub side: Phase,
}

impl Criteria<'_> {
    pub fn runs(&self, check: Check) -> bool {
        self.is_subject && self.scenario.runs(check)
    }

    /// Those that are expected on this side of an update, each after its place in the list.
    pub fn expected<'n>(&self, names: &'n [Expected]) -> impl Iterator<Item = (usize, &'n String)> + use<'n> {
        let side = self.side;
        names
            .iter()
            .enumerate()
            .filter(move |(_, it)| it.when.is_none_or(|when| when == side))
            .map(|(index, it)| (index, &it.name))
    }
}

/// One assertion of the report, which passes unless a diagnostic is an error.
#[derive(Default)]
pub struct Judgement {
    /// With no id, each error becomes an assertion named by its code. A warning does not.
    pub id: Option<String>,
    /// The report has the same assertion under this id too.
    pub second_id: Option<String>,
    /// What the report says if it passes.
    pub passed: String,
    pub diagnostics: Vec<Diagnostic>,
    pub expected: Option<Value>,
    pub actual: Option<Value>,
    /// If it fails, the stage cannot go on.
    pub is_required: bool,
}

impl Judgement {
    pub fn new(
        id: impl Into<String>,
        passed: impl Into<String>,
        diagnostics: impl IntoIterator<Item = Diagnostic>,
    ) -> Self {
        Self { id: Some(id.into()), passed: passed.into(), ..Self::unplanned(diagnostics) }
    }

    pub fn unplanned(diagnostics: impl IntoIterator<Item = Diagnostic>) -> Self {
        Self { diagnostics: diagnostics.into_iter().collect(), ..Self::default() }
    }

    /// The assertion `id`, as unsupported, if a capability that it needs is not proved.
    pub fn unless_proved(control: &Control, id: &str, what: &str, needs: &[Capability]) -> Option<Self> {
        let unproved = control.unproved.problems(what, needs);
        (!unproved.is_empty()).then(|| Self::new(id, "", unproved))
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn with_values(self, expected: Option<Value>, actual: Option<Value>) -> Self {
        Self { expected, actual, ..self }
    }

    /// Gives the files to each diagnostic that names none of its own.
    pub fn with_evidence(mut self, files: &[String]) -> Self {
        let bare = self.diagnostics.iter_mut().filter(|diagnostic| diagnostic.evidence.is_empty());
        bare.for_each(|diagnostic| diagnostic.evidence = files.to_vec());
        self
    }
}

type Finder<F> = fn(&F, &Criteria<'_>) -> Vec<Diagnostic>;

/// A check of facts of the type `F`.
pub struct Rule<F> {
    kind: Kind<F>,
    /// A rule with a named check applies only to the subject, and `--skip` turns it off.
    part_of: Option<Check>,
    applies: fn(&Criteria<'_>) -> bool,
}

enum Kind<F> {
    Assertion { id: &'static str, passed: &'static str, find: Finder<F>, is_required: bool },
    Unplanned(Finder<F>),
    Several(fn(&F, &Criteria<'_>) -> Vec<Judgement>),
}

impl<F> Rule<F> {
    /// One assertion, with its id and what it says if it passes.
    pub const fn assert(id: &'static str, passed: &'static str, find: Finder<F>) -> Self {
        Self::of(Kind::Assertion { id, passed, find, is_required: false })
    }

    /// Like `assert`, but a failure ends the stage.
    pub const fn require(id: &'static str, passed: &'static str, find: Finder<F>) -> Self {
        Self::of(Kind::Assertion { id, passed, find, is_required: true })
    }

    /// For a check that mostly warns, and has no assertion while it does.
    pub const fn warn(find: Finder<F>) -> Self {
        Self::of(Kind::Unplanned(find))
    }

    /// For a check that makes its own assertions, such as one for each name that the scenario expects.
    pub const fn each(judge: fn(&F, &Criteria<'_>) -> Vec<Judgement>) -> Self {
        Self::of(Kind::Several(judge))
    }

    pub const fn part_of(mut self, check: Check) -> Self {
        self.part_of = Some(check);
        self
    }

    pub const fn only_if(mut self, applies: fn(&Criteria<'_>) -> bool) -> Self {
        self.applies = applies;
        self
    }

    const fn of(kind: Kind<F>) -> Self {
        Self { kind, part_of: None, applies: |_| true }
    }
}

/// Applies the rules in order, as far as the result is read.
pub fn judge<'a, F>(
    rules: &'a [Rule<F>],
    facts: &'a F,
    criteria: Criteria<'a>,
) -> impl Iterator<Item = Judgement> + 'a {
    let applies =
        move |rule: &&Rule<F>| rule.part_of.is_none_or(|check| criteria.runs(check)) && (rule.applies)(&criteria);
    rules.iter().filter(applies).flat_map(move |rule| match rule.kind {
        Kind::Assertion { id, passed, find, is_required } => {
            vec![Judgement { is_required, ..Judgement::new(id, passed, find(facts, &criteria)) }]
        }
        Kind::Unplanned(find) => vec![Judgement::unplanned(find(facts, &criteria))],
        Kind::Several(judge) => judge(facts, &criteria),
    })
}
