//! What must hold for every run that leaves a report.

use std::path::Path;
use std::sync::LazyLock;

use jsonschema::Validator;
use quick_xml::events::Event;
use serde_json::Value;

use super::{Run, containers_of, is_embedded, repository};

static REPORT: LazyLock<Validator> = LazyLock::new(|| validator("report-v1.json"));
static FINDINGS: LazyLock<Validator> = LazyLock::new(|| validator("findings-v1.json"));

/// In the order of their exit codes.
const VERDICTS: [&str; 6] = ["passed", "failed", "invalid", "infrastructure_error", "unsupported", "flaky"];

pub fn check(run: &Run) {
    let report = check_folder(run, "");
    if let Some(code) = run.code {
        assert_eq!(report["verdict"].as_str(), VERDICTS.get(code as usize).copied(), "{}", run.terminal());
    }
    for attempt in list(&report["repeatability"]["attempts"]).iter().chain(list(&report["environment"]["hosts"])) {
        let folder = attempt["report"].as_str().unwrap().strip_suffix("report.json").unwrap();
        assert_eq!(check_folder(run, folder)["verdict"], attempt["verdict"]);
    }
    if is_embedded() {
        return assert_eq!(report["environment"]["runner"], "namespaces");
    }
    assert_eq!(containers_of(run.pid), [""; 0], "containers are left after:\n{}", run.terminal());
}

fn check_folder(run: &Run, folder: &str) -> Value {
    let [report, findings] = [("report.json", &REPORT), ("findings.json", &FINDINGS)].map(|(file, schema)| {
        let value = run.json(&format!("{folder}{file}"));
        let errors: Vec<_> = schema.iter_errors(&value).map(|it| format!("{}: {it}", it.instance_path())).collect();
        assert!(errors.is_empty(), "{folder}{file} breaks its schema: {errors:#?}");
        value
    });
    let junit = run.read(&format!("{folder}junit.xml"));
    check_junit(&junit);
    let is_red = junit.contains("<failure") || junit.contains("<error");
    assert!(is_red || report["verdict"] == "passed", "{folder}junit.xml is green:\n{junit}");
    assert_ne!(run.read(&format!("{folder}report.md")), "");
    check_page(&run.read(&format!("{folder}report.html")), &report);
    check_sarif(&run.json(&format!("{folder}report.sarif")), &findings);

    let stages = list(&report["stages"]);
    let checks = stages.iter().flat_map(|stage| list(&stage["assertions"]));
    let artifacts = stages.iter().chain([&report]).flat_map(|it| list(&it["artifacts"]));
    let evidence = checks.chain(list(&findings["findings"])).flat_map(|it| list(&it["evidence"]));
    for path in artifacts.chain(evidence).map(|path| Path::new(path.as_str().unwrap())) {
        let exists = path.is_relative() && run.output.join(folder).join(path).is_file();
        assert!(exists, "{folder}report.json or findings.json lists {path:?}, which is absent\n{}", run.terminal());
    }
    report
}

fn check_page(page: &str, report: &Value) {
    assert!(page.starts_with("<!DOCTYPE html>") && page.ends_with("</html>\n"), "report.html is cut short");
    assert!(page.contains(report["runId"].as_str().unwrap()), "report.html is of another run");
    assert!(!page.contains("<script"), "report.html has a script");
}

fn check_sarif(sarif: &Value, findings: &Value) {
    let having = |keys: &[&str]| {
        list(&findings["findings"]).iter().filter(|it| keys.iter().any(|key| it.get(key).is_some())).count()
    };
    // A scenario counts only if it is in a repository, or below the working directory.
    let expected = having(&["location"])..=having(&["location", "scenario"]);
    assert!(expected.contains(&list(&sarif["runs"][0]["results"]).len()), "{sarif:#}");
}

fn check_junit(xml: &str) {
    let mut reader = quick_xml::Reader::from_str(xml);
    let (mut depth, mut cases) = (0, 0);
    loop {
        let event = reader.read_event().unwrap_or_else(|error| panic!("junit.xml: {error}\n{xml}"));
        if let Event::Start(tag) | Event::Empty(tag) = &event {
            assert!(tag.attributes().all(|attribute| attribute.is_ok()), "junit.xml: {tag:?}");
            cases += usize::from(tag.starts_with("testcase"));
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            Event::Eof => break,
            _ => {}
        }
    }
    assert!(depth == 0 && cases > 0, "junit.xml is cut short or empty:\n{xml}");
    // XML forbids these, and this reader lets them through.
    assert!(!xml.contains(|letter| letter < ' ' && !"\t\r\n".contains(letter)), "junit.xml has control characters");
}

fn validator(file: &str) -> Validator {
    let text = std::fs::read_to_string(repository().join("schemas").join(file)).expect(file);
    jsonschema::options().should_validate_formats(true).build(&serde_json::from_str(&text).unwrap()).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
