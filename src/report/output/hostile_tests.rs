//! Fills every string of a report with hostile text, and checks that each format shows it as text.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use proptest::prelude::*;
use quick_xml::events::Event as Xml;
use regex::Regex;
use serde_json::json;

use super::progress::Transcript;
use super::{coverage, html, junit, markdown, samples, sarif, summary};
use crate::report::{Event, FileCoverage, Finding, Outcome};
use crate::support::diagnostic::{Location, TopicKind};
use crate::support::text::{plain_lines, shell_command};

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "\x1b[31m", "\x1b]0;title\x07", "\x1b", "\0", "\r", "\n", "\n\n", "\t", " ", "\u{85}", "\u{2028}", "\u{202e}",
    "\u{ffff}", "]]>", "<script>", "</failure>", "&amp;", "\"", "'", "|", "\\", "`", "```", "[a](b)", "![a](b)",
    "@team", "https://a.invalid", "# ", "::error::", ":", "##[error]", "##vso[a]", "##teamcity[a]", "#", "[", "插件",
    "</style>", "</title>", "</pre>", "<!--", "<img src=a onerror=b>", "\" onclick=\"a",
    "javascript:a", "//a.invalid", "../",
];

fn saying(text: &str) -> Outcome {
    let mut outcome = samples::repeated(&[samples::passed(), samples::failed()]);
    let report = &mut outcome.report;
    let environment = &mut report.environment;
    environment.facts.insert(text.into(), text.into());
    let test = |status| json!({ "name": text, "status": status, "durationMs": 5, "summary": text, "log": text });
    environment.tests = serde_json::from_value(["passed", "failed", "skipped"].map(test).into()).unwrap();
    environment.coverage = Some(vec![FileCoverage::new(text, &[(1, 1), (2, 0)].into())]);
    let network = &mut report.observer_coverage.network;
    let mut strings = vec![
        &mut report.run_id,
        &mut report.reproduction_command,
        &mut report.testkit_version,
        &mut report.subject.input,
        &mut report.subject.package_name,
        &mut report.subject.package_version,
        &mut report.subject.source_digest,
        report.subject.git_commit.insert(String::new()),
        &mut report.dsh.version,
        &mut report.scenario.name,
        &mut report.scenario.profile,
        &mut environment.runner,
        environment.profile_reason.insert(String::new()),
        &mut network.mode,
    ];
    strings.extend(network.limitations.iter_mut().chain(&mut environment.skipped_checks));
    strings.extend(&mut environment.inventory.as_mut().unwrap().tools);
    for stage in &mut report.stages {
        strings.extend([&mut stage.summary, stage.signal.insert(String::new())]);
        strings.extend(stage.command.insert(vec![String::new()]).iter_mut().chain(&mut stage.artifacts));
        for assertion in &mut stage.assertions {
            assertion.actual = Some(text.into());
            strings.extend([&mut assertion.id, &mut assertion.message]);
        }
    }
    for Finding { diagnostic: finding, .. } in &mut outcome.findings {
        *finding = finding.clone().about(TopicKind::Test, text);
        finding.details.source_stack = vec![Location::new(text, Some(1)); 2];
        finding.details.scenario = Some(Location::new(text, Some(1)).with_frame(text, str::to_owned));
        strings.push(&mut finding.details.location.insert(Location::new("", Some(1))).file);
        strings.extend([&mut finding.message, &mut finding.fix].into_iter().chain(&mut finding.evidence));
    }
    strings.into_iter().for_each(|string| *string = text.into());
    outcome
}

fn rehearsal_saying(text: &str) -> Outcome {
    let part = |failure: Option<&str>| {
        let [before, after] = [("works", "1"), ("broken", text)].map(|it| json!({ "state": it.0, "version": it.1 }));
        let exemption = json!({ "command": text, "failure": failure });
        json!({ "name": text, "kind": "plugin", "before": before, "after": after, "cause": text, "remedy": text, "exemption": exemption })
    };
    let parts = [part(None), part(Some(text))];
    let rehearsed = json!({ "change": [text], "parts": parts, "remedy": [text], "remedyPassed": true, "boots": 2 });
    let mut outcome = samples::failed();
    outcome.report.environment.rehearsal = serde_json::from_value(rehearsed).unwrap();
    outcome
}

fn assert_inert_in_a_log(output: &str) {
    let steers = |c: char| (c.is_control() && c != '\n' && c != '\t') || "\u{202e}\u{2028}\u{ffff}".contains(c);
    assert!(!output.contains(steers), "{output:?}");
    for line in output.lines() {
        assert!(!line.trim_start().starts_with("::"), "{line:?}");
        assert!(!["##[", "##vso[", "##teamcity["].iter().any(|command| line.contains(command)), "{line:?}");
    }
}

/// The names of the elements, and all the text between them.
fn parse_xml(xml: &str) -> (Vec<String>, String) {
    let mut reader = quick_xml::Reader::from_str(xml);
    let (mut names, mut text) = (Vec::new(), String::new());
    loop {
        match reader.read_event().unwrap() {
            Xml::Start(tag) | Xml::Empty(tag) => {
                assert!(tag.attributes().all(|attribute| attribute.is_ok()));
                names.push(format!("{:?}", tag.name()));
            }
            Xml::Text(part) => text.push_str(&part.xml10_content()),
            Xml::GeneralRef(name) => {
                text.push_str(&quick_xml::escape::unescape(&format!("&{};", name.xml10_content())).unwrap());
            }
            Xml::Eof => return (names, text),
            _ => {}
        }
    }
}

/// The lines of a page that lie outside fenced blocks.
fn unfenced(page: &str) -> Vec<&str> {
    let mut open = None;
    let lines = page.lines().filter(|line| {
        let ticks = line.trim_start().chars().take_while(|&c| c == '`').count();
        let was_open = open.is_some();
        open = match open {
            Some(fence) if ticks < fence => Some(fence),
            Some(_) => None,
            None => (ticks >= 3).then_some(ticks),
        };
        !was_open && open.is_none()
    });
    let lines = lines.collect();
    assert_eq!(open, None, "{page}");
    lines
}

/// A line without its code spans, each of which must close.
fn outside_code(line: &str) -> String {
    let chars: Vec<char> = line.chars().collect();
    let (mut open, mut outside) = (None, String::new());
    for run in chars.chunk_by(|a, b| (*a == '`') == (*b == '`')) {
        match (run[0] == '`', open) {
            (true, None) => open = Some(run.len()),
            (true, Some(fence)) if fence == run.len() => open = None,
            (false, None) => outside.extend(run),
            _ => {}
        }
    }
    assert_eq!(open, None, "{line}");
    outside
}

fn assert_inert_markdown(page: &str) {
    let headings = |page| unfenced(page).into_iter().filter(|line| line.starts_with('#')).count();
    assert!(headings(page) <= headings(&markdown(&saying("a"))), "{page}");
    let mut columns = None;
    for line in unfenced(page) {
        let live = outside_code(line).replace("<br>", "").replace("[](", "").replace(r"\|", "");
        assert!(!live.contains(['<', '[', '@', '&', '\\']) && !live.contains("://"), "{line}");
        let pipes = line.starts_with('|').then(|| line.replace(r"\|", "").matches('|').count());
        assert!(pipes.is_none() || columns.is_none() || pipes == columns, "{line}");
        columns = pipes;
    }
}

fn html_saying(text: &str) -> String {
    let outcome = saying(text);
    html(&outcome, &samples::attempts(&[outcome.clone(), outcome.clone()]), &samples::exhibits(text))
}

/// Each kind of element and attribute on a page, where every `<` must open a whole tag and every link stay near.
fn html_vocabulary(page: &str) -> BTreeSet<String> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let tag = r#"<(?:!DOCTYPE |/)?([a-z1-3]+)((?: [a-z-]+(?:="[^"<>]*")?)*)>"#;
        let link = r"^(#[a-z0-9-]+|data:,|data:image/png;base64,[A-Za-z0-9+/=]*|[A-Za-z0-9._%-][A-Za-z0-9._%/-]*)$";
        [tag, r#" ([a-z-]+)(?:="([^"]*)")?"#, link].map(|pattern| Regex::new(pattern).unwrap())
    });
    let [tag, attribute, link] = &*PATTERNS;
    let tags: Vec<_> = tag.captures_iter(page).collect();
    assert_eq!(tags.len(), page.matches('<').count(), "{page}");
    let mut words = BTreeSet::new();
    for tag in tags {
        words.insert(tag[1].to_owned());
        for found in attribute.captures_iter(&tag[2]) {
            if ["href", "src"].contains(&&found[1]) {
                assert!(link.is_match(&found[2]) && found[2].split('/').all(|part| part != ".."), "{}", &tag[0]);
            }
            words.insert(format!("{} {}", &tag[1], &found[1]));
        }
    }
    words
}

fn assert_inert_html(page: &str) {
    static HARMLESS: LazyLock<BTreeSet<String>> = LazyLock::new(|| html_vocabulary(&html_saying("a")));
    assert_eq!(html_vocabulary(page).difference(&HARMLESS).next(), None);
    assert_eq!(["</style>", "</title>"].map(|end| page.matches(end).count()), [1, 1]);
    assert!(!page.contains(|c: char| (c.is_control() && c != '\n' && c != '\t') || c == '\u{202e}'), "{page:?}");
}

fn assert_inert_sarif(log: &str) {
    let log: serde_json::Value = serde_json::from_str(log).unwrap();
    let result = &log["runs"][0]["results"][0];
    let message = result["message"]["text"].as_str().unwrap();
    assert_inert_in_a_log(message);
    assert!(!message.replace(r"\\", "").replace(r"\[", "").contains('['), "{message}");
    let uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].as_str().unwrap();
    assert!(uri.chars().all(|c| c.is_ascii_alphanumeric() || "%/._-".contains(c)), "{uri}");
}

fn assert_stays_text(text: &str) {
    let outcome = saying(text);
    let (xml, page) = (junit(&outcome), markdown(&outcome));
    assert_eq!(parse_xml(&xml).0, parse_xml(&junit(&saying("a"))).0);
    assert_inert_markdown(&page);
    assert_inert_html(&html_saying(text));
    assert_inert_sarif(&sarif(&outcome, &|it| it.details.location.clone()));

    assert_eq!(coverage::lcov(&[(text.into(), [(1, 1)].into())].into()).lines().count(), 6);

    let command = shell_command(&[text.into(), text.into()]);
    assert!(!command.contains(['\n', '\t']));
    let mut outputs = vec![xml, page, command, plain_lines(text), summary(&outcome, Path::new(text), false)];
    for attempts in [vec![outcome.clone()], vec![outcome; 2]] {
        let mut transcript = Transcript::new(false);
        let events = samples::events(&attempts, text).into_iter().chain([Event::Caution(text.into())]);
        outputs.extend(events.filter_map(|event| transcript.record(&event)));
    }
    let matrix = samples::matrix(saying(text), text);
    assert_inert_markdown(&markdown(&matrix));
    assert_inert_html(&html(&matrix, &[], &Default::default()));
    outputs.extend([markdown(&matrix), summary(&matrix, Path::new(text), false)]);
    let rehearsal = rehearsal_saying(text);
    assert_inert_markdown(&markdown(&rehearsal));
    assert_inert_html(&html(&rehearsal, &[], &Default::default()));
    outputs.extend([markdown(&rehearsal), summary(&rehearsal, Path::new(text), false)]);
    outputs.iter().for_each(|output| assert_inert_in_a_log(output));
}

#[test]
fn each_fragment_stays_text() {
    for fragment in FRAGMENTS {
        assert_stays_text(fragment);
        assert_stays_text(&format!("first\n  {fragment}\n{fragment} last"));
    }
    assert_stays_text("");
}

#[test]
fn junit_gives_markup_back_as_written() {
    let text = r#"]]> <script>alert("&amp;")</script> 插件"#;
    assert!(parse_xml(&junit(&saying(text))).1.contains(text));
}

proptest! {
    #![proptest_config(crate::support::seeded())]

    #[test]
    fn any_mixture_stays_text(
        parts in prop::collection::vec(
            prop_oneof![4 => prop::sample::select(FRAGMENTS).prop_map(String::from), 1 => any::<char>().prop_map(String::from)],
            0..12,
        )
    ) {
        assert_stays_text(&parts.concat());
    }
}
