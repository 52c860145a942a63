use std::fs;
use std::path::Path;

use super::*;
use crate::report::Outcome;
use crate::report::output::samples;
use crate::support::diagnostic::Verdict;

pub const HOST: &str = "0.1.0";

pub fn definition(sources: &[&str]) -> Definition {
    let sources = sources.iter().map(|source| source.to_string()).collect();
    Definition { schema_version: 1, hosts: vec![HOST.into()], settings: Settings::default(), shard: None, sources }
}

pub fn record(source: &str, outcome: &Outcome) -> Record {
    Record::new(Cell { source, host: HOST }, &outcome.report, outcome.findings.iter().map(Note::from))
}

pub fn filled(path: &Path, definition: Definition, records: &[Record]) -> Folder {
    let mut folder = Folder::claim(path, definition).unwrap();
    folder.record(records.iter().cloned().map(Ok)).unwrap();
    folder
}

/// Without the lock, which a child process that another test is starting can hold for a moment.
fn stored(path: &Path, definition: Definition, records: &[Record]) -> Survey {
    let survey = filled(path, definition, records).survey;
    fs::remove_file(path.join("survey.lock")).unwrap();
    survey
}

fn verdicts(survey: &Survey) -> Vec<Option<Verdict>> {
    survey.rows().map(|row| row.unwrap().1.map(|record| record.verdict)).collect()
}

fn names(text: &str) -> Vec<String> {
    list::parse(text, Path::new("/absent")).into_iter().map(|entry| entry.name).collect()
}

#[test]
fn a_list_is_read_as_people_write_it() {
    let git = format!("git+https://git.invalid/r.git#{}&path:/p", "a".repeat(40));
    let text = format!(
        "# all\r\n\r\n \x1b[32ma@1.0.0\x1b[0m\t# why\r\n\u{feff}\"b@1.0.0\"\ra@1.0.0\n{git} #old\n\u{a0}c@1.0.0\u{200b}"
    );
    assert_eq!(names(&text), ["a@1.0.0", "b@1.0.0", &git, "c@1.0.0"]);
    let lines: Vec<_> = list::parse(&text, Path::new("/absent")).iter().map(|entry| entry.line).collect();
    assert_eq!(lines, [3, 4, 6, 7]);
}

#[test]
fn a_line_with_a_login_is_not_repeated() {
    let text =
        "git+https://me:hunter22@git.invalid/r.git\nme:hunter22@git.invalid/r\nhttps://a.invalid/p.tgz?sig=hunter22";
    let entries = list::parse(text, Path::new("/absent"));
    assert_eq!(entries.len(), 3);
    for entry in entries {
        assert!(!format!("{} {}", entry.name, entry.source.unwrap_err()).contains("hunter22"), "{}", entry.name);
    }
}

#[test]
fn shards_and_run_directories_never_move() {
    // SHA-256 of "abc" starts ba7816bf, which is 3128432319.
    let of = |split: &str| Shard::parse(split).unwrap().of("abc").to_string();
    assert_eq!([of("1/1"), of("1/7"), of("9/1000")], ["1/1", "6/7", "320/1000"]);
    assert_eq!(Cell { source: "../@a/b c", host: HOST }.run_directory(), "runs/a-b-c-66550c68550e4307");
    for text in ["0/3", "4/3", "1/0", "3", "1/2/3", "-1/2", "a/b", "1/99999999999"] {
        assert!(Shard::parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_journal_cut_at_any_byte_loses_only_the_cut_line() {
    let (folder, plan) = (tempfile::tempdir().unwrap(), definition(&["a", "插件"]));
    let records = [record("a", &samples::passed()), record("插件", &samples::failed())];
    stored(folder.path(), plan.clone(), &records);
    let file = folder.path().join("journal.jsonl");
    let whole = fs::read(&file).unwrap();
    let second = whole.iter().position(|byte| *byte == b'\n').unwrap() + 1;
    for length in second..whole.len() {
        fs::write(&file, &whole[..length]).unwrap();
        let survey = Survey::read(folder.path()).unwrap();
        assert_eq!((verdicts(&survey), survey.damage()), (vec![Some(Verdict::Passed), None], None));
    }
    stored(folder.path(), plan, &records[1..]);
    assert_eq!(fs::read(&file).unwrap(), whole);
}

#[test]
fn a_damaged_line_costs_one_result_and_the_last_line_of_a_cell_counts() {
    let folder = tempfile::tempdir().unwrap();
    let passed = |source| record(source, &samples::passed());
    stored(folder.path(), definition(&["a", "b"]), &[passed("a"), record("b", &samples::host_fault()), passed("b")]);
    let file = folder.path().join("journal.jsonl");
    fs::write(&file, fs::read_to_string(&file).unwrap().replacen('{', "\0\0", 1)).unwrap();
    let survey = Survey::read(folder.path()).unwrap();
    assert_eq!(verdicts(&survey), [None, Some(Verdict::Passed)]);
    assert!(survey.damage().unwrap().starts_with("line 1 of "));
}

#[test]
fn settings_may_change_only_while_there_is_no_work_to_mix() {
    let plan = definition(&["a"]);
    let strict = Definition { settings: Settings { strict: true, ..Settings::default() }, ..plan.clone() };
    let on = |hosts: &[&str]| Definition { hosts: hosts.iter().map(|it| it.to_string()).collect(), ..plan.clone() };
    let sharded = Definition { shard: Shard::parse("1/2").ok(), ..plan.clone() };
    let resume = |outcome: Outcome, changed: &Definition| {
        let folder = tempfile::tempdir().unwrap();
        stored(folder.path(), on(&[HOST, "9.9.9"]), &[record("a", &outcome)]);
        Folder::claim(folder.path(), changed.clone()).err().map(|problem| problem.message)
    };
    for (changed, flag) in
        [(&strict, "--strict is unset there, and set here"), (&on(&["2.0.0"]), "--dsh"), (&sharded, "--shard")]
    {
        assert!(resume(samples::passed(), changed).unwrap().contains(flag));
        assert_eq!(resume(samples::host_fault(), changed), None);
    }
    assert_eq!(resume(samples::passed(), &on(&["2.0.0", HOST])), None);
    assert_eq!(resume(samples::passed(), &definition(&["b", "a"])), None);
}

#[test]
fn format_1_opens_with_unknown_fields_and_codes_and_a_later_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let plan = r#"{ "schemaVersion": 1, "hosts": ["0.1.0"], "shard": "1/1", "sources": ["a"], "later": 1, "settings":
        { "profile": null, "skip": ["later"], "case": "boot", "strict": false, "baseImage": "i", "memoryMib": 512 } }"#;
    let line = r#"{"source":"a","host":"0.1.0","verdict":"failed","packageName":"a","packageVersion":"1.0.0",
        "sourceDigest":"sha256:0","passedStages":["resolve"],"failedStages":["boot"],"findings":[{"code":"later.code",
        "severity":"error","stage":"boot","message":"m","fix":"f"}],"inventory":null,"startedAt":"2026-01-02T03:04:05Z",
        "durationMs":1,"testkitVersion":"0.1.0","run":"runs/a","later":1}"#;
    fs::write(folder.path().join("survey.json"), plan).unwrap();
    fs::write(folder.path().join("journal.jsonl"), line.replace('\n', "") + "\n").unwrap();
    assert_eq!(Tally::of(&Survey::read(folder.path()).unwrap()).unwrap().codes[0].code, "later.code");

    fs::write(folder.path().join("survey.json"), r#"{ "schemaVersion": 2 }"#).unwrap();
    let refusal = Folder::claim(folder.path(), definition(&["a"])).err().unwrap();
    assert!(refusal.message.contains("has format 2"), "{refusal}");
    assert_eq!(fs::read_to_string(folder.path().join("survey.json")).unwrap(), r#"{ "schemaVersion": 2 }"#);
}

#[test]
fn a_merge_prefers_an_answer_and_names_what_is_lacking() {
    let folder = tempfile::tempdir().unwrap();
    let shard = |text: &str| Shard::parse(text).unwrap();
    let part = |name: &str, split: &str, records: &[Record]| {
        stored(&folder.path().join(name), Definition { shard: Some(shard(split)), ..definition(&["abc"]) }, records)
    };
    let gaps = |name: &str, parts: &[Survey]| merge(parts, &folder.path().join(name)).map(|(_, gaps)| gaps);
    let (good, bad) = ([record("abc", &samples::passed())], [record("abc", &samples::host_fault())]);

    let twice = [part("a", "1/2", &[]), part("b", "2/2", &good), part("c", "2/2", &bad)];
    assert_eq!(gaps("twice", &twice).unwrap(), []);
    assert_eq!(verdicts(&Survey::read(&folder.path().join("twice")).unwrap()), [Some(Verdict::Passed)]);
    assert_eq!(
        gaps("lacking", &twice[2..]).unwrap(),
        [
            Gap { shard: shard("1/2"), was_given: false, unanswered: 0 },
            Gap { shard: shard("2/2"), was_given: true, unanswered: 1 }
        ]
    );
    let late = [Survey::read(&folder.path().join("lacking")).unwrap(), part("d", "2/2", &good)];
    assert_eq!(gaps("late", &late).unwrap(), []);

    let other_split = gaps("no", &[part("e", "1/2", &[]), part("f", "2/3", &[])]).unwrap_err();
    assert!(other_split.message.contains("--shard is 1/2"), "{other_split}");
    let other_list = gaps("no", &[part("g", "1/2", &[]), stored(&folder.path().join("h"), definition(&["x"]), &[])]);
    assert!(other_list.unwrap_err().message.contains("only one of the lists has abc"));
    assert!(!folder.path().join("no").exists());
}
