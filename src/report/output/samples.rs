//! Small runs for tests.

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::json;

use crate::report::evidence::exhibits::{Exhibit, Exhibits, Log};
use crate::report::{Assertion, AssertionStatus, Event, Finding, Outcome, Stage, StageId, StageStatus};
use crate::support::diagnostic::{Code, FailureKind, Verdict};

fn start() -> DateTime<Utc> {
    "2026-01-02T03:04:05Z".parse().unwrap()
}

pub fn stage(id: StageId, status: StageStatus, summary: &str) -> Stage {
    let failed = status == StageStatus::Failed;
    let log = format!("evidence/{}.log", id.as_str());
    let assertion = Assertion {
        id: format!("{}.outcome", id.as_str()),
        status: if failed { AssertionStatus::Failed } else { AssertionStatus::Passed },
        message: summary.into(),
        expected: None,
        actual: None,
        evidence: vec![log.clone()],
    };
    Stage {
        id,
        status,
        started_at: start(),
        ended_at: start() + TimeDelta::milliseconds(1300),
        duration_ms: 1300,
        summary: summary.into(),
        failure_kind: failed.then_some(FailureKind::Assertion),
        command: None,
        exit_code: None,
        signal: None,
        assertions: vec![assertion],
        artifacts: vec![log],
    }
}

pub fn error(stage: StageId, message: &str) -> Finding {
    let fix = r#"if it is meant to stay, declare it:  expect: { keeps: ["~/.dsh-notes/**"] }"#;
    Code::ResidueFile.because(message).with_fix(fix).with_evidence(["evidence/files.json"]).in_stage(stage)
}

pub fn warning(message: &str) -> Finding {
    Code::ResidueTemporary.because(message).with_fix("remove it once it has served").in_stage(StageId::Cleanup)
}

pub fn passed() -> Outcome {
    let watched = json!({ "available": true, "mode": "snapshot", "limitations": [] });
    let report = json!({
        "schemaVersion": 1, "runId": "run-1", "startedAt": start(), "endedAt": start() + TimeDelta::seconds(5),
        "verdict": "passed",
        "subject": { "input": ".", "kind": "local-directory", "packageName": "@acme/notes", "packageVersion": "1.2.0",
                     "sourceDigest": "sha256:abc", "gitCommit": null, "mutable": false },
        "dsh": { "version": "0.1.0", "integrity": null },
        "scenario": { "name": "notes", "suite": "quick", "schemaVersion": 1, "profile": "web",
                      "digest": format!("sha256:{}", "0".repeat(64)) },
        "testkitVersion": "0.1.0",
        "environment": { "runner": "docker", "profileReason": "the plugin serves routes", "node": "24.1.0",
                         "inventory": { "rows": ["notes"], "tools": ["notes_add", "notes_find"] } },
        "observerCoverage": { "filesystem": watched, "process": watched, "ports": watched, "network": watched,
                              "canary": watched },
        "stages": [
            stage(StageId::InstallDsh, StageStatus::Passed, "DSH 0.1.0"),
            stage(StageId::Register, StageStatus::Passed, "2 tools"),
            stage(StageId::Update, StageStatus::Skipped, "no update source"),
            stage(StageId::Uninstall, StageStatus::Passed, "nothing is left"),
            stage(StageId::Cleanup, StageStatus::Passed, "no process is left"),
        ],
        "artifacts": ["report.json", "evidence/files.json"],
        "reproductionCommand": "dsh-test . --dsh 0.1.0",
    });
    Outcome { report: serde_json::from_value(report).unwrap(), findings: Vec::new() }
}

/// A pass, but for one stage.
pub fn failed_at(id: StageId, summary: &str, message: &str) -> Outcome {
    let mut outcome = passed();
    outcome.report.verdict = Verdict::Failed;
    *outcome.report.stages.iter_mut().find(|stage| stage.id == id).unwrap() = stage(id, StageStatus::Failed, summary);
    outcome.findings.push(error(id, message));
    outcome
}

pub fn failed() -> Outcome {
    let message = "~/.dsh-notes/index.db, first seen during boot\n4 KiB, mode 644";
    let mut outcome = failed_at(StageId::Uninstall, "1 file outlives the plugin", message);
    outcome.findings.push(warning("/tmp/notes.lock is left"));
    let report = &mut outcome.report;
    report.stages.insert(4, stage(StageId::Reboot, StageStatus::Unsupported, "the host cannot restart"));
    report.environment.skipped_checks = vec!["toggle".into()];
    report.observer_coverage.network.available = false;
    report.observer_coverage.network.limitations = vec!["no DNS stub".into(), "no listeners".into()];
    outcome
}

pub fn host_fault() -> Outcome {
    let mut outcome = failed_at(StageId::InstallDsh, "the control failed", "the bare host does not boot");
    outcome.report.verdict = Verdict::InfrastructureError;
    outcome.report.stages[0].failure_kind = Some(FailureKind::Dsh);
    outcome
}

/// One of each kind, with `text` for every string.
pub fn exhibits(text: &str) -> Exhibits {
    fn exhibit<T: serde::de::DeserializeOwned>(path: &str, content: serde_json::Value) -> Option<Exhibit<T>> {
        Some(Exhibit { path: path.into(), content: Some(serde_json::from_value(content).unwrap()) })
    }
    let change = json!({ "path": text, "difference": text, "kind": text, "lastChanged": "boot" });
    let socket = json!({ "protocol": text, "port": 8080, "pid": 7 });
    let stop = json!({ "processes": [{ "pid": 7, "parent": 1, "command": text }], "sockets": [socket] });
    let contact = json!({ "stage": "boot", "host": text, "allowed": false });
    let log = Log { bytes: 100_000, head: text.into(), tail: Some(text.into()) };
    let test = json!({
        "name": text,
        "steps": [{ "text": text, "status": "failed", "result": text, "durationMs": 5 }],
        "conversation": [{ "role": text, "text": text }, { "role": text, "text": format!("{text:500}") }],
        "requests": [{ "method": text, "url": text, "headers": { text: text }, "body": text, "status": 501 }],
    });
    Exhibits {
        tests: Vec::from_iter(exhibit(text, test)),
        files: exhibit(text, json!({ "count": 1, "changes": [change] })),
        stops: exhibit(text, json!([stop, stop])),
        network: exhibit(text, json!({ "hosts": [contact], "bareAddresses": [["boot", 2]] })),
        screenshots: Vec::from_iter(exhibit(text, json!(text.as_bytes()))),
        logs: [Some(log), None].map(|content| Exhibit { path: text.into(), content }).into(),
        empty_logs: Vec::new(),
    }
}

pub fn attempts(outcomes: &[Outcome]) -> Vec<(String, Outcome)> {
    (1..).zip(outcomes).map(|(n, one)| (format!("attempts/{n:02}"), one.clone())).collect()
}

pub fn repeated(outcomes: &[Outcome]) -> Outcome {
    crate::report::aggregate("run-all", outcomes.len().max(2) as u32, &attempts(outcomes)).unwrap()
}

/// `whole` as the summary of a pass and a failure with this cause.
pub fn matrix(mut whole: Outcome, cause: &str) -> Outcome {
    let hosts = json!([
        { "host": "0.1.0", "verdict": "passed", "durationMs": 5000, "report": "hosts/a/report.json" },
        { "host": "pypi:0.2.1-rc.2", "verdict": "failed", "durationMs": 5000, "report": "hosts/b/report.json",
          "stage": "uninstall", "cause": cause, "declared": true },
    ]);
    whole.report.environment.hosts = serde_json::from_value(hosts).unwrap();
    whole
}

/// The events of a run with these attempts, each with one activity.
pub fn events(outcomes: &[Outcome], activity: &str) -> Vec<Event> {
    let first = &outcomes[0].report;
    let mut events = vec![Event::RunStarted {
        is_rehearsal: false,
        scenario: first.scenario.name.clone(),
        source: first.subject.input.clone(),
        host: format!("DSH {}", first.dsh.version),
        attempts: outcomes.len() as u32,
    }];
    for (attempt, outcome) in (1..).zip(outcomes) {
        for stage in &outcome.report.stages {
            events.push(Event::StageStarted { attempt, stage: stage.id });
            if stage.id == StageId::InstallDsh {
                events.push(Event::Activity { attempt, text: activity.into() });
            }
            if stage.id == StageId::Register {
                events.extend(outcome.report.environment.tests.iter().cloned().map(Event::TestEnded));
            }
            let findings = outcome.findings.iter().filter(|finding| finding.stage == stage.id).cloned().collect();
            events.push(Event::StageEnded { attempt, stage: stage.clone(), findings });
        }
        events.push(Event::AttemptEnded { attempt, verdict: outcome.report.verdict, duration_ms: 5000 });
    }
    events
}
