//! Which parts of a report can hold a secret. The others are our own words, times, digests and file names.

use crate::report::{
    Assertion, Environment, Exemption, Inventory, Part, Rehearsed, Report, ScenarioIdentity, Stage, SubjectIdentity,
    Unsuccessful,
};
use crate::support::redact::{Redact, Redactor};

impl Redact for Report {
    fn redact(&mut self, redactor: &Redactor) {
        let Self {
            subject,
            scenario: ScenarioIdentity { name, suite: _, schema_version: _, profile: _, digest: _, case: _ },
            environment,
            stages,
            reproduction_command,
            schema_version: _,
            run_id: _,
            started_at: _,
            ended_at: _,
            verdict: _,
            dsh: _,
            testkit_version: _,
            observer_coverage: _,
            artifacts: _,
            repeatability: _,
        } = self;
        redactor.redact_each([subject, name, environment, stages, reproduction_command]);
    }
}

impl Redact for SubjectIdentity {
    fn redact(&mut self, redactor: &Redactor) {
        let Self { input, package_name, package_version, kind: _, source_digest: _, git_commit: _, mutable: _ } = self;
        redactor.redact_each([input, package_name, package_version]);
    }
}

impl Redact for Environment {
    fn redact(&mut self, redactor: &Redactor) {
        // `hosts` is made from reports that are redacted already.
        let Self {
            profile_reason,
            companions,
            host_changes,
            unproved,
            inventory,
            usage,
            tests,
            coverage,
            plain_home_reason,
            facts,
            costs: _,
            runner: _,
            runner_reason,
            reused,
            rehearsal,
            strict: _,
            skipped_checks: _,
            hosts: _,
        } = self;
        redactor.redact_each([
            profile_reason,
            companions,
            host_changes,
            inventory,
            plain_home_reason,
            runner_reason,
            reused,
            rehearsal,
        ]);
        let unsuccessful = usage.iter_mut().flat_map(|usage| &mut usage.never_succeeded);
        unsuccessful.for_each(|Unsuccessful { name, error }| redactor.redact_each([name, error]));
        tests.iter_mut().for_each(|test| redactor.redact_each([&mut test.name, &mut test.summary]));
        coverage.iter_mut().flatten().for_each(|it| it.file.redact(redactor));
        unproved.values_mut().for_each(|cause| cause.redact(redactor));
        facts.values_mut().for_each(|fact| fact.redact(redactor));
    }
}

impl Redact for Rehearsed {
    fn redact(&mut self, redactor: &Redactor) {
        let Self { change, parts, remedy, remedy_passed: _, boots: _ } = self;
        redactor.redact_each([change, remedy]);
        for Part { name, cause, remedy, exemption, kind: _, before: _, after: _ } in parts {
            redactor.redact_each([name, cause, remedy]);
            exemption.iter_mut().for_each(|Exemption { command, failure }| redactor.redact_each([command, failure]));
        }
    }
}

impl Redact for Inventory {
    fn redact(&mut self, redactor: &Redactor) {
        let Self { rows, services, tools, commands, skills, routes, clients } = self;
        redactor.redact_each([rows, services, tools, commands, skills, routes, clients]);
    }
}

impl Redact for Stage {
    fn redact(&mut self, redactor: &Redactor) {
        let Self {
            summary,
            command,
            assertions,
            id: _,
            status: _,
            started_at: _,
            ended_at: _,
            duration_ms: _,
            failure_kind: _,
            exit_code: _,
            signal: _,
            artifacts: _,
        } = self;
        redactor.redact_each([summary, command, assertions]);
    }
}

impl Redact for Assertion {
    fn redact(&mut self, redactor: &Redactor) {
        let Self { id, message, expected, actual, status: _, evidence: _ } = self;
        redactor.redact_each([id, message, expected, actual]);
    }
}
