use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::convention::Outcome;
use super::{Root, inspect, inspect_inline, verify, verify_inline};

use crate::support::text::sha256;

struct Project {
    folder: TempDir,
    manifest: Value,
    observations: Value,
}

impl Project {
    /// One action with one case, which verifies.
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("root")).unwrap();
        ["root/file", "outside"].iter().for_each(|path| fs::write(folder.path().join(path), "text").unwrap());
        let with = |mut base: Value, more: &Value| {
            base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            base
        };
        let file = json!({ "path": "file", "sha256": sha256("text") });
        let expected = json!({ "resultSha256": sha256(""), "success": true, "stateVersionBefore": "1", "stateVersionAfter": "2", "conflictCode": null });
        let bindings = [("cli", "cli"), ("mcp", "mcp"), ("gui", "data-action-id")].map(|(surface, kind)| {
            with(json!({ "surface": surface, "bindingId": format!("{kind}:a.b"), "coreActionId": "a.b" }), &file)
        });
        let case = json!({ "id": "one", "kind": "success", "fixture": file, "expected": expected });
        let action = json!({ "actionId": "a.b", "kind": "mutation", "confirmation": "required", "core": with(json!({ "export": "f" }), &file), "bindings": bindings, "cases": [case] });
        let manifest = json!({ "schemaVersion": 1, "system": { "name": "n", "revision": "r" }, "requiredSurfaces": ["gui", "cli", "mcp"], "actions": [action] });
        let observations = ["cli", "mcp", "gui"].map(|surface| {
            let names = json!({ "eventVersion": 1, "idempotencyKey": surface, "actionId": "a.b", "caseId": "one", "surface": surface, "coreActionId": "a.b", "fixtureSha256": sha256("text"), "confirmationEnforced": true });
            with(names, &expected)
        });
        Self { folder, manifest, observations: json!(observations) }
    }

    /// `pointer` starts with `/manifest` or `/observations`.
    fn with(mut self, pointer: &str, value: Value) -> Self {
        let mut both = json!({ "manifest": self.manifest, "observations": self.observations });
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        both.pointer_mut(parent).unwrap()[key] = value;
        (self.manifest, self.observations) = (both["manifest"].take(), both["observations"].take());
        self
    }

    fn root(&self) -> Root {
        let (root, lines) = (self.folder.path().join("root"), self.observations.as_array().unwrap().iter());
        fs::write(root.join("m.json"), format!("\u{feff}{}", self.manifest)).unwrap();
        fs::write(root.join("o.jsonl"), lines.map(|line| format!("{line}\r\n\r\n")).collect::<String>()).unwrap();
        Root::open(&root).unwrap()
    }

    /// The report, or the code of the refusal.
    fn verify_into(&self, artifact_dir: &str) -> Result<Value, &'static str> {
        verify(&self.root(), "m.json", "o.jsonl", artifact_dir).map_err(|invalid| invalid.code)
    }

    fn verify(&self) -> Result<Value, &'static str> {
        self.verify_into("out")
    }
}

#[test]
fn equal_input_gives_one_file_that_is_named_by_its_hash() {
    let project = Project::new();
    let mut report = project.verify().unwrap();
    assert_eq!(report["status"], "verified");
    assert_eq!([Project::new().verify().unwrap(), project.verify().unwrap()], [report.clone(), report.clone()]);
    let artifact = report.as_object_mut().unwrap().remove("artifact").unwrap();
    let file = project.folder.path().join("root").join(artifact["path"].as_str().unwrap());
    let text = fs::read_to_string(&file).unwrap();
    assert_eq!(artifact["path"], format!("out/action-parity-{}.json", sha256(&text)));
    assert!(text.starts_with("{\n  \"cases\": [\n    {\n      \"actionId\"") && text.ends_with("}\n"));
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), report);
    assert_eq!(file.parent().unwrap().read_dir().unwrap().count(), 1);

    fs::write(&file, "tampered").unwrap();
    assert_eq!(project.verify(), Err("WRITE_VERIFY_FAILED"));
    assert_eq!(inspect(&project.root(), "m.json").unwrap()["actions"][0]["core"]["export"], "f");
}

#[test]
fn findings_come_in_their_fixed_order() {
    let project = Project::new().with("/observations/1/surface", json!("gui"));
    let project = project.with("/observations/2/confirmationEnforced", json!(false));
    let project =
        project.with("/observations/2/conflictCode", json!("X")).with("/observations/2/success", json!(false));
    let report = project.with("/observations/0/fixtureSha256", json!(sha256("old"))).verify().unwrap();
    let findings = json!([
        { "code": "SURFACE_COVERAGE_MISMATCH", "expected": ["cli", "mcp", "gui"], "actual": ["cli", "gui", "gui"] },
        { "code": "FIXTURE_HASH_MISMATCH", "surface": "cli" },
        { "code": "EXPECTED_RESULT_MISMATCH", "surface": "gui", "field": "success" },
        { "code": "EXPECTED_RESULT_MISMATCH", "surface": "gui", "field": "conflictCode" },
        { "code": "CONFIRMATION_NOT_ENFORCED", "surface": "gui" },
        { "code": "CROSS_SURFACE_DIVERGENCE" },
    ]);
    assert_eq!([&report["status"], &report["cases"][0]["findings"]], [&json!("failed"), &findings]);
}

#[test]
fn stale_and_missing_files_are_disclosed_and_fail_it() {
    let project = Project::new().with("/manifest/actions/0/core/sha256", json!(sha256("old")));
    let report = project.with("/manifest/actions/0/cases/0/fixture/path", json!("absent/file")).verify().unwrap();
    assert_eq!(
        report["disclosure"],
        json!({ "staleEvidenceIds": ["a.b:core"], "missingEvidenceIds": ["a.b:case:one"] })
    );
    assert_eq!([&report["status"], &report["cases"][0]["status"]], ["failed", "verified"]);
}

#[test]
fn each_kind_of_bad_input_has_its_code_and_publishes_nothing() {
    for (pointer, value, code) in [
        ("/manifest/schemaVersion", json!(2), "INVALID_SCHEMA"),
        ("/manifest/requiredSurfaces", json!(["cli", "cli", "mcp", "gui"]), "INVALID_SCHEMA"),
        ("/manifest/actions", json!([]), "INVALID_SCHEMA"),
        ("/manifest/actions/0/actionId", json!("single"), "INVALID_SCHEMA"),
        ("/manifest/actions/0/bindings/2/bindingId", json!("gui:a.b"), "INVALID_SCHEMA"),
        ("/manifest/actions/0/core/sha256", json!(sha256("").to_uppercase()), "INVALID_SCHEMA"),
        ("/manifest/actions/0/cases/0/kind", json!("stale-conflict"), "INVALID_SCHEMA"),
        ("/manifest/system/more", json!([{ "conTEXT": 1 }]), "FORBIDDEN_FIELD"),
        ("/manifest/system/name", json!("x".repeat(1 << 20)), "INPUT_TOO_LARGE"),
        ("/manifest/actions/0/core/path", json!("../outside"), "UNSAFE_PATH"),
        ("/manifest/actions/0/core/path", json!("/file"), "UNSAFE_PATH"),
        ("/manifest/actions/0/core/path", json!("."), "UNSAFE_PATH"),
        ("/observations/0/stdout", json!(""), "FORBIDDEN_FIELD"),
        ("/observations/0/idempotencyKey", json!("gui"), "INVALID_OBSERVATION"),
        ("/observations/0/caseId", json!("two"), "INVALID_OBSERVATION"),
        ("/observations/0/surface", json!("api"), "INVALID_OBSERVATION"),
        ("/observations/0/stateVersionAfter", json!(2), "INVALID_OBSERVATION"),
    ] {
        let project = Project::new().with(pointer, value);
        assert_eq!(project.verify(), Err(code), "{pointer}");
        assert!(!project.folder.path().join("root/out").exists());
    }
    let mut project = Project::new();
    project.observations[0].as_object_mut().unwrap().remove("conflictCode");
    assert_eq!(project.verify(), Err("INVALID_OBSERVATION"));
}

#[cfg(unix)]
#[test]
fn no_link_is_read_and_none_leads_a_write_outside() {
    let project = Project::new();
    for (link, target) in [("up", ".."), ("alias", "file"), ("here", ".")] {
        std::os::unix::fs::symlink(target, project.folder.path().join("root").join(link)).unwrap();
    }
    for folder in ["up", "up/made", "here", "here/", "here/.", "../made", ""] {
        assert_eq!(project.verify_into(folder), Err("UNSAFE_PATH"), "{folder}");
    }
    assert!(!project.folder.path().join("made").exists());
    let project = project.with("/manifest/actions/0/core/path", json!("alias"));
    assert_eq!(project.verify(), Err("UNSAFE_PATH"));
    assert_eq!(project.with("/manifest/actions/0/core/path", json!("up/outside")).verify(), Err("UNSAFE_PATH"));
}

#[test]
fn the_digest_is_of_the_canonical_result() {
    let text = "working\n{\"success\":true,\"stateVersionBefore\":1,\"stateVersionAfter\":\"2\",\"result\":{\"b\":1.0,\"a\":\"\\u00e9\"}}\n";
    let effect = Outcome::parse(text).unwrap().effect();
    assert_eq!((effect.result_sha256.0, effect.state_version_before), (sha256(r#"{"a":"é","b":1}"#), "1".to_owned()));
    assert!(Outcome::parse(r#"{"success":true}"#).unwrap_err().contains("stateVersionBefore"));
}

#[test]
fn inline_texts_are_judged_without_their_files_and_are_never_called_verified() {
    let judge = |project: Project| {
        let lines: Vec<_> = project.observations.as_array().unwrap().iter().map(Value::to_string).collect();
        drop(project.folder);
        verify_inline(&project.manifest.to_string(), &lines.join("\r\n"))
            .map(|report| report["status"].clone())
            .map_err(|it| it.code)
    };
    assert_eq!(judge(Project::new()), Ok(json!("structurally-verified")));
    assert_eq!(judge(Project::new().with("/observations/0/success", json!(false))), Ok(json!("failed")));
    assert_eq!(judge(Project::new().with("/manifest/token", json!(1))), Err("FORBIDDEN_FIELD"));
    assert_eq!(inspect_inline(&Project::new().manifest.to_string()).unwrap()["actions"][0]["actionId"], "a.b");
    assert_eq!(inspect_inline(&" ".repeat(2 << 20)).unwrap_err().code, "INPUT_TOO_LARGE");
}
