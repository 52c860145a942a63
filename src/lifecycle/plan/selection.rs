//! Which stages and checks a scenario asks for.

use crate::report::StageId::{self, Cleanup, Exercise, Reboot, Recover, Register, Uninstall, Update};
use crate::scenario::{BootOutcome, Check, Dsh, Exercise as Call, OnBootFailure, Phase, Scenario};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::list;

/// Why the scenario, or `--case`, leaves a stage out.
pub fn exclusion(scenario: &Scenario, case: Option<StageId>, stage: StageId) -> Option<String> {
    let expects_failure = scenario.expect.boot == BootOutcome::Failure;
    let reason = match stage {
        Cleanup => return None,
        _ if case.is_some_and(|last| stage > last) => {
            return case.map(|last| format!("after --case {}", last.as_str()));
        }
        Register | Exercise | Update | Uninstall | Reboot if expects_failure => "the boot is expected to fail",
        Update if scenario.subject.update_from.is_some() || scenario.old_host().is_some() => return None,
        Update if scenario.upgrade_host_from.is_some() => "the host to upgrade from is this one",
        Update => "no version to update from",
        Recover if scenario.recovery.on_boot_failure == OnBootFailure::None => "recovery.onBootFailure is none",
        _ => return None,
    };
    Some(reason.to_owned())
}

/// Adds the checks that cannot or must not run, so that the report lists them too.
pub fn complete_skips(scenario: &mut Scenario, may_make_up_calls: bool) {
    if !scenario.runs(Check::Turn) {
        scenario.skip.extend([Check::History, Check::Prompt, Check::Headless]);
    }
    scenario.skip.extend((!may_make_up_calls).then_some(Check::Calls));
    scenario.skip.sort();
    scenario.skip.dedup();
}

/// The host to start on, if the run goes as far as upgrading it. If not, no stage runs on the old host.
pub fn old_host(scenario: &Scenario, case: Option<StageId>) -> Option<Dsh> {
    scenario.old_host().filter(|_| exclusion(scenario, case, Update).is_none())
}

/// Of the plugin, or of the host under it.
pub fn has_update(scenario: &Scenario) -> bool {
    scenario.subject.update_from.is_some() || scenario.old_host().is_some()
}

/// The exercises that belong to a stage, each with its number in the scenario.
pub fn exercises(scenario: &Scenario, stage: StageId) -> impl Iterator<Item = (usize, &Call)> {
    (1..).zip(&scenario.exercise).filter(move |(_, call)| is_due(scenario, stage, call.when))
}

/// Whether a call or a request with this `when` belongs to the stage.
pub fn is_due(scenario: &Scenario, stage: StageId, when: Option<Phase>) -> bool {
    let side = if stage == Update { Phase::AfterUpdate } else { Phase::BeforeUpdate };
    when.is_none_or(|when| when == side && has_update(scenario))
}

/// Leaves out the tests whose names fit none of the patterns.
pub fn choose_tests(scenario: &mut Scenario, patterns: &[String]) {
    let fits = |name: &str, pattern: &String| {
        let as_regex = regex::RegexBuilder::new(pattern).case_insensitive(true).build();
        name.to_lowercase().contains(&pattern.to_lowercase()) || as_regex.is_ok_and(|regex| regex.is_match(name))
    };
    for test in scenario.tests.iter_mut().filter(|_| !patterns.is_empty()) {
        test.is_left_out = !patterns.iter().any(|pattern| fits(&test.name, pattern));
    }
}

/// `names` are those of the tests that there are.
pub fn no_such_test(patterns: &[String], names: &[String]) -> Diagnostic {
    let fix = match names {
        [] => "name a scenario that has `tests` with --config, or pass --all".to_owned(),
        _ => format!("give a part of one of these: {}", list(names.iter().map(|name| format!("\"{name}\"")))),
    };
    Diagnostic::input(format!("no test's name fits --test {}", list(patterns)), fix)
}

/// Refuses a `--case` that names a stage which can never run.
pub fn check_case(scenario: &Scenario, case: StageId) -> Result<(), String> {
    // Each host's own run must be able to, or its reproduction command would be refused.
    let reason = scenario.hosts().find_map(|host| exclusion(&scenario.on(host), None, case));
    reason.map_or(Ok(()), |reason| Err(format!("--case {} cannot run: {reason}", case.as_str())))
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    fn planned(scenario: &Scenario, case: Option<StageId>) -> Vec<&'static str> {
        StageId::iter().filter(|stage| exclusion(scenario, case, *stage).is_none()).map(StageId::as_str).collect()
    }

    #[test]
    fn a_case_ends_early_and_still_cleans_up() {
        let scenario = Scenario::new("n".into(), ".".into(), Dsh::parse("latest").unwrap());
        assert_eq!(planned(&scenario, Some(StageId::Package)), ["resolve", "install-dsh", "package", "cleanup"]);
        assert_eq!(check_case(&scenario, Update).unwrap_err(), "--case update cannot run: no version to update from");
    }

    #[test]
    fn the_old_host_is_used_only_by_a_run_that_upgrades_it() {
        let mut scenario = Scenario::new("n".into(), ".".into(), Dsh::parse("2.0.0").unwrap());
        scenario.upgrade_host_from = Some("1.0.0".into());
        assert_eq!(old_host(&scenario, Some(Update)), Dsh::parse("1.0.0").ok());
        assert_eq!(old_host(&scenario, Some(Exercise)), None);
        scenario.upgrade_host_from = Some("2.0.0".into());
        assert_eq!(old_host(&scenario, None), None);
        assert_eq!(exclusion(&scenario, None, Update).unwrap(), "the host to upgrade from is this one");
    }

    #[test]
    fn a_limited_exercise_runs_on_its_side_of_an_update_and_keeps_its_number() {
        let mut scenario = Scenario::new("n".into(), ".".into(), Dsh::parse("latest").unwrap());
        scenario.exercise = [Some(Phase::BeforeUpdate), None, Some(Phase::AfterUpdate)]
            .map(|when| Call { when, ..Call::default() })
            .to_vec();
        let numbers = |scenario: &Scenario, stage| exercises(scenario, stage).map(|it| it.0).collect::<Vec<_>>();
        assert_eq!(numbers(&scenario, Exercise), [2]);
        scenario.subject.update_from = Some("../old".into());
        assert_eq!([Register, Exercise, Update].map(|stage| numbers(&scenario, stage)), [[1, 2], [1, 2], [2, 3]]);
    }

    #[test]
    fn an_expected_failure_goes_from_boot_to_recover() {
        let mut scenario = Scenario::new("n".into(), ".".into(), Dsh::parse("latest").unwrap());
        scenario.expect.boot = BootOutcome::Failure;
        assert!(planned(&scenario, None).ends_with(&["boot", "recover", "cleanup"]));
        assert!(check_case(&scenario, Reboot).is_err());
    }
}
