//! Narrows a failure to a smallest set of parts, such as plugins, by trying fewer of them. It knows no sandbox.

use std::collections::HashMap;

use crate::support::diagnostic::Diagnostic;

/// A larger set is more likely a failure that comes and goes, and each member costs several trials.
pub const LARGEST_SET: usize = 4;

/// What a trial does, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// Installs what the user has installed.
    Rebuild,
    /// Runs the `dsh plugin` commands of a change or a remedy.
    Change,
    Assemble,
    Boot,
    Use,
    Page,
    Restart,
}

/// What ended a trial.
#[derive(Clone, Debug)]
pub struct Failure {
    pub step: Step,
    /// The first of its faults.
    pub fault: Diagnostic,
    /// The plugins that its faults point at, those of the first fault first.
    pub named: Vec<String>,
    /// Services and packages. If there are any, nothing failed but for want of these.
    pub lacking: Vec<String>,
}

pub struct Narrowed {
    /// Empty if it fails with no part at all.
    pub culprits: Vec<String>,
    /// The culprits, and the parts that they cannot start without.
    pub set: Vec<String>,
    /// Of that set.
    pub failure: Failure,
}

/// `whole` is the failure of all the `parts`, and `trial` tries some of them, which it is given in their order.
///
/// The parts that the failure names are tried first, and the others by halving. `None` if no small set fails.
pub async fn narrow<E>(
    parts: &[String],
    whole: &Failure,
    may_fail_with_none: bool,
    trial: impl AsyncFnMut(&[String]) -> Result<Option<Failure>, E>,
) -> Result<Option<Narrowed>, E> {
    // Several parts are blamed together only if they fail a second time.
    let known = HashMap::from_iter((parts.len() == 1).then(|| (parts.to_vec(), Some(whole.clone()))));
    let mut search = Search { parts, whole, known, trial };
    let mut rest = parts.to_vec();
    rest.sort_by_key(|part| whole.named.iter().position(|name| name == part).unwrap_or(usize::MAX));
    let (first, mut set) = (rest.first().cloned(), Vec::new());
    let failure = loop {
        let Some(needed) = search.last_needed(&set, &rest).await?.filter(|_| set.len() < LARGEST_SET) else {
            return Ok(parts.is_empty().then(|| Narrowed { culprits: Vec::new(), set, failure: whole.clone() }));
        };
        set.extend(rest.drain(needed..).next());
        if let Outcome::Fails(failure) = search.outcome(&set).await? {
            break failure;
        }
    };
    // Halving takes it for granted that the empty set passes.
    let is_in_doubt = may_fail_with_none && set == Vec::from_iter(first) && failure.named.is_empty();
    if is_in_doubt && let Some(failure) = (search.trial)(&[]).await? {
        return Ok(Some(Narrowed { culprits: Vec::new(), set: Vec::new(), failure }));
    }
    let set = search.in_order(&set);
    Ok(Some(Narrowed { culprits: search.without_prerequisites(&set).await?, set, failure }))
}

enum Outcome {
    Passes,
    /// It passes without those of its parts that need something from outside it.
    Waits,
    Fails(Failure),
}

struct Search<'a, T> {
    parts: &'a [String],
    whole: &'a Failure,
    known: HashMap<Vec<String>, Option<Failure>>,
    trial: T,
}

impl<E, T: AsyncFnMut(&[String]) -> Result<Option<Failure>, E>> Search<'_, T> {
    /// The place of the last part in the shortest start of `rest` that fails together with `set`.
    async fn last_needed(&mut self, set: &[String], rest: &[String]) -> Result<Option<usize>, E> {
        let named = rest.iter().take_while(|part| self.whole.named.contains(part)).count();
        let (mut passing, mut failing) = (0, rest.len());
        while failing > passing + 1 {
            let length = if passing < named { passing + 1 } else { passing.midpoint(failing) };
            match self.outcome(&[set, &rest[..length]].concat()).await? {
                Outcome::Fails(_) => failing = length,
                Outcome::Passes | Outcome::Waits => passing = length,
            }
        }
        Ok(failing.checked_sub(1))
    }

    async fn outcome(&mut self, set: &[String]) -> Result<Outcome, E> {
        let (mut set, mut outcome) = (self.in_order(set), Outcome::Passes);
        while !set.is_empty() {
            let failure = match self.known.get(&set) {
                Some(known) => known.clone(),
                None => (self.trial)(&set).await?,
            };
            self.known.insert(set.clone(), failure.clone());
            let Some(failure) = failure else { break };
            let missing = &failure.lacking;
            if missing.is_empty() || missing.iter().any(|name| self.whole.lacking.contains(name)) {
                return Ok(Outcome::Fails(failure));
            }
            // It is the search that took their provider away, and their waiting may hide the fault.
            outcome = Outcome::Waits;
            if set.extract_if(.., |part| failure.named.contains(part)).count() == 0 {
                break;
            }
        }
        Ok(outcome)
    }

    async fn without_prerequisites(&mut self, set: &[String]) -> Result<Vec<String>, E> {
        let has_waited = self.known.values().flatten().any(|failure| !failure.lacking.is_empty());
        let mut culprits = Vec::new();
        for part in set {
            let others: Vec<_> = set.iter().filter(|other| *other != part).cloned().collect();
            if !has_waited || !matches!(self.outcome(&others).await?, Outcome::Waits) {
                culprits.push(part.clone());
            }
        }
        Ok(if culprits.is_empty() { set.to_vec() } else { culprits })
    }

    fn in_order(&self, set: &[String]) -> Vec<String> {
        self.parts.iter().filter(|part| set.contains(part)).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::support::diagnostic::Code;

    fn failure(named: &[usize], missing: &[&str]) -> Option<Failure> {
        let (named, missing) = (named.iter().map(usize::to_string), missing.iter().map(|it| it.to_string()));
        let fault = Code::BootExited.because("it failed");
        Some(Failure { step: Step::Boot, fault, named: named.collect(), lacking: missing.collect() })
    }

    /// The culprits among 16 parts, and how many trials it took.
    fn search(may_fail_with_none: bool, host: impl Fn(&[usize]) -> Option<Failure>) -> (Option<Vec<usize>>, usize) {
        let numbers = |names: &[String]| names.iter().map(|name| name.parse().unwrap()).collect::<Vec<usize>>();
        let (parts, mut trials) = ((0..16).map(|it| it.to_string()).collect::<Vec<_>>(), 0);
        let trial = async |set: &[String]| {
            trials += 1;
            Ok::<_, ()>(host(&numbers(set)))
        };
        let whole = host(&numbers(&parts)).unwrap();
        let found = narrow(&parts, &whole, may_fail_with_none, trial).now_or_never().unwrap().unwrap();
        (found.map(|it| numbers(&it.culprits)), trials)
    }

    #[test]
    fn any_one_of_sixteen_takes_five_trials_and_one_if_it_is_named() {
        for culprit in 0..16 {
            let (found, trials) = search(true, |set| failure(&[], &[]).filter(|_| set.contains(&culprit)));
            assert!(found == Some(vec![culprit]) && trials <= 5, "{culprit}: {found:?} in {trials}");
            let named = search(true, |set| failure(&[culprit], &[]).filter(|_| set.contains(&culprit)));
            assert_eq!(named, (Some(vec![culprit]), 1));
        }
    }

    #[test]
    fn every_pair_is_found_whether_or_not_one_of_it_is_named() {
        for (first, second) in (0..16).flat_map(|second| (0..second).map(move |first| (first, second))) {
            for named in [&[][..], &[first], &[second]] {
                let host =
                    |set: &[usize]| failure(named, &[]).filter(|_| set.contains(&first) && set.contains(&second));
                assert_eq!(search(false, host).0, Some(vec![first, second]));
            }
        }
    }

    #[test]
    fn a_part_that_is_named_wrongly_is_cleared() {
        let host = |set: &[usize]| failure(&[2], &[]).filter(|_| set.contains(&9));
        assert_eq!(search(false, host).0, Some(vec![9]));
    }

    #[test]
    fn a_part_that_waits_for_another_is_not_blamed_and_hides_nothing() {
        for culprit in [1, 5, 14] {
            let host = |set: &[usize]| match set.contains(&1) && !set.contains(&12) {
                true => failure(&[1], &["memory"]),
                false => failure(&[], &[]).filter(|_| set.contains(&culprit)),
            };
            assert_eq!(search(false, host).0, Some(vec![culprit]));
        }
    }

    #[test]
    fn a_service_that_the_whole_lacks_is_a_fault() {
        let host = |set: &[usize]| failure(&[7], &["memory"]).filter(|_| set.contains(&7));
        assert_eq!(search(false, host), (Some(vec![7]), 1));
    }

    #[test]
    fn nobody_is_blamed_for_a_failure_that_needs_no_part_or_never_comes_again() {
        assert_eq!(search(true, |_| failure(&[], &[])).0, Some(Vec::new()));
        assert_eq!(search(false, |set| failure(&[], &[]).filter(|_| set.len() == 16)).0, None);
    }
}
