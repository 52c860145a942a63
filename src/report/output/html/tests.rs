use regex::Regex;

use super::*;
use crate::report::evidence::exhibits::{FileChanges, Log};
use crate::report::output::samples;
use crate::support::diagnostic::Location;

/// The text from the element with this id to the end of its section, with a space for each run of tags.
fn text_of(page: &str, id: &str) -> String {
    let rest = page.split_once(&format!(" id=\"{id}\">")).expect(id).1;
    let text = Regex::new("<[^>]*>").unwrap().replace_all(rest.split("</section>").next().unwrap(), " ");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_finding_has_its_place_its_detail_and_a_fix_to_paste() {
    let mut outcome = samples::failed();
    outcome.findings[0].details.location = Some(Location::new("lib/a.js", Some(3)));
    outcome.findings.reverse();
    let page = html(&outcome, &[], &Exhibits::default());
    insta::assert_snapshot!(text_of(&page, "findings"), @"Findings error residue.file in uninstall lib/a.js:3 ~/.dsh-notes/index.db, first seen during boot 4 KiB, mode 644 Fix if it is meant to stay, declare it: expect: { keeps: [&quot;~/.dsh-notes/**&quot;] } Evidence evidence/files.json warning residue.temporary in cleanup /tmp/notes.lock is left Fix remove it once it has served");
    assert!(page.contains("<pre><code>expect: { keeps"));
}

#[test]
fn what_nobody_looked_at_is_not_called_clean() {
    let page = html(&samples::failed(), &[], &Exhibits::default());
    assert_eq!(text_of(&page, "differences").matches("not observed").count(), 4);
    assert_eq!(text_of(&page, "network"), "Network not observed no DNS stub; no listeners");
}

#[test]
fn differences_list_each_leftover_once() {
    let page = html(&samples::passed(), &[], &samples::exhibits("x"));
    insta::assert_snapshot!(text_of(&page, "differences"), @"Differences Files After removal Change Stage x x boot Processes Still running after the host stopped x Ports Held by Port x x 8080 Network Tried to reach Result Stage 2 attempts on a bare IP address blocked boot x blocked boot");
}

#[test]
fn undeclared_files_lead_and_their_folders_are_left_out() {
    let change = |path| serde_json::json!({ "path": path, "difference": "added" });
    let files = serde_json::json!({ "count": 3, "changes": [change("~/a"), change("~/a/kept"), change("~/b")] });
    let mut files: FileChanges = serde_json::from_value(files).unwrap();
    files.changes[1].is_declared = true;
    let exhibits =
        Exhibits { files: Some(Exhibit { path: String::new(), content: Some(files) }), ..Exhibits::default() };
    let text = text_of(&html(&samples::passed(), &[], &exhibits), "files");
    assert!(text.contains("Stage ~/b added ~/a/kept declared added Processes"), "{text}");
}

#[test]
fn attempts_are_grouped_by_result_and_the_stage_that_splits_them_stands_out() {
    let outcomes = [samples::passed(), samples::failed(), samples::passed()];
    let page = html(&samples::repeated(&outcomes), &samples::attempts(&outcomes), &Exhibits::default());
    let text = text_of(&page, "attempts");
    assert!(text.contains("The sections below show attempt 2."), "{text}");
    assert!(text.contains("Attempts 1, 3 passed Attempt 2 failed uninstall: 1 file outlives the plugin"), "{text}");
    assert!(text.contains("uninstall ✓ 1.3s ✕ 1.3s ✓ 1.3s"), "{text}");
    assert!(page.contains(r#"<tr class="split"><th scope="row">uninstall"#));
    assert!(!page.contains(r#"<tr class="split"><th scope="row">register"#));
    assert!(page.contains(r#"<a href="attempts/03/report.html">3</a>"#));
}

#[test]
fn a_cited_log_starts_open_and_is_linked_inside_the_page() {
    let log = |path: &str, content| Exhibit { path: path.into(), content };
    let cut = Log { bytes: 3 << 20, head: "first".into(), tail: Some("last".into()) };
    let exhibits =
        Exhibits { logs: vec![log("logs/a.log", None), log("logs/b.log", Some(cut))], ..Exhibits::default() };
    let mut outcome = samples::failed();
    outcome.findings[0].evidence = vec!["logs/b.log".into(), "logs/c.log".into()];
    let exhibits = Exhibits { empty_logs: vec!["logs/c.log".into()], ..exhibits };
    let page = html(&outcome, &[], &exhibits);
    assert_eq!(page.matches("<details open>").count(), 1);
    assert!(page.contains(r##"href="#log-2">logs/b.log"##) && page.contains(r#"href="logs/a.log""#));
    assert!(!page.contains("logs/c.log"));
    assert_eq!(text_of(&page, "log-2"), "first 3.1 MB left out. The whole log is in logs/b.log . last");
}

#[test]
fn a_plugin_cannot_make_the_page_grow_without_bound() {
    let mut outcome = samples::failed();
    outcome.findings = vec![samples::warning(&format!("{0}\n{0}", "x".repeat(20_000))); 500];
    outcome.report.environment.inventory.as_mut().unwrap().tools = vec!["x".repeat(1000); 5000];
    let page = html(&outcome, &[], &Exhibits::default());
    assert!(page.len() < 1 << 20, "{}", page.len());
    assert!(text_of(&page, "findings").ends_with("And 400 more. See findings.json ."));
    assert!(text_of(&page, "inventory").ends_with("and 4800 more"));
}
