use serde_json::json;

use super::*;

fn excuse_for(code: Code, said: &str, lacks: &Lacks) -> Option<String> {
    let fault = code.because("the row secret-santa failed").quoting(said);
    excuse(
        &Failure { step: Step::Boot, fault, named: Vec::new(), lacking: Vec::new() },
        &["secret-santa".into()],
        lacks,
    )
}

#[test]
fn a_plugin_that_asks_for_its_key_is_excused() {
    for said in ["SEARCH_API_KEY is not set", "Missing token", "invalid apiKey", "401 Unauthorized", "请先配置密钥"]
    {
        assert_eq!(excuse_for(Code::BootRowFailed, said, &Lacks::default()).unwrap(), "it lacks its key", "{said}");
    }
}

#[test]
fn a_fault_that_only_mentions_a_key_is_not() {
    let lacks = Lacks { paths: vec![".env".into()], ..Lacks::default() };
    for (code, said) in [
        (Code::BootRowFailed, "Cannot read properties of undefined (reading 'apiKey')"),
        (Code::BootRowFailed, "ctx.credentials.get is not a function"),
        (Code::BootRowFailed, "Unexpected token '<', it is not valid JSON"),
        (Code::BootRowFailed, r#"tool "set_token" is already registered, and must be renamed"#),
        (Code::BootRowFailed, "secret-santa: the list is empty\n    at needsToken (file:///a/credentials.js:1:1)"),
        (Code::BootRowFailed, "process.env is frozen"),
        (Code::BootImportFailed, "'@deepseek-ai/dsh-credentials' does not provide an export named 'credentialRef'"),
    ] {
        assert_eq!(excuse_for(code, said, &lacks), None, "{said}");
    }
}

#[test]
fn what_only_the_users_machine_has_is_named() {
    let [variables, paths, packages] = [["REGION"], ["~/notes"], ["@a/dev"]].map(|it| it.map(String::from).to_vec());
    let lacks = Lacks { variables, paths, packages, ..Lacks::default() };
    for (code, said, reason) in [
        (Code::BootRowFailed, "REGION is undefined", "it needs your REGION"),
        (Code::BootRowFailed, "ENOENT: scandir '/work/home/notes'", "it needs ~/notes, which is not in the sandbox"),
        (
            Code::BootImportFailed,
            "Cannot find package '@a/dev' imported",
            "it imports @a/dev, which only its own folder has",
        ),
        (Code::BootRowFailed, "spawn ffmpeg ENOENT", "it needs a program or a server that the sandbox does not have"),
        (
            Code::LingerCrashed,
            "TypeError: fetch failed",
            "it needs a program or a server that the sandbox does not have",
        ),
    ] {
        assert_eq!(excuse_for(code, said, &lacks).as_deref(), Some(reason));
    }
    assert_eq!(excuse_for(Code::BootImportFailed, "Cannot find package 'other' imported", &lacks), None);
}

#[test]
fn the_newer_release_is_the_newest_that_declares_the_host() {
    let on = |range: &str| json!({ "engines": { "dsh": range } });
    let versions =
        json!({ "0.9.0": {}, "1.0.0": {}, "1.1.0": on("^0.2.0"), "2.0.0": on("^0.3.0"), "3.0.0-next.1": {} });
    let metadata = json!({ "dist-tags": { "latest": "2.0.0" }, "versions": versions });
    let newer = |(current, host)| newer_release(&metadata, current, host);
    let found = [("1.0.0", "0.2.1"), ("1.0.0", "0.3.0"), ("1.0.0", "0.1.0"), ("2.0.0", "0.3.0")].map(newer);
    assert_eq!(found.each_ref().map(Option::as_deref), [Some("1.1.0"), Some("2.0.0"), Some("2.0.0"), None]);
}

#[test]
fn sessions_that_the_change_breaks_stand_apart_from_those_that_were_broken() {
    let [old, new] = ["old", "new"].map(|id| (id.to_owned(), "bad".to_owned()));
    let (before, after) = ([old.clone()], [old, new]);
    let said = |now: &[_]| unopened_sessions(now, Some(&before), &[], false).map(|it| it.message);
    assert_eq!(
        said(&after).unwrap(),
        "broken by the change: 1 stored session can no longer be opened, such as new: bad"
    );
    assert_eq!(said(&before).unwrap(), "already broken: 1 stored session cannot be opened, such as old: bad");
    assert_eq!(said(&[]), None);
    assert_eq!(unopened_sessions(&after, None, &["notes".into()], false).unwrap().code, Code::ProfileNotJudged);
}

#[test]
fn a_refusal_is_told_by_its_ranges_and_not_by_each_package() {
    let refusal = r#"Plugin a@1.0.0 is incompatible with dsh 0.2.1: requirements {"@d/llm":"^0.1.1 || ^0.1.2","@d/credentials":"[redacted]","@d/tools":"^0.1.1 || ^0.1.2"}"#;
    let case = Case::new(vec!["a".into()], Code::InstallIncompatible.because(refusal), None);
    assert_eq!(case.cause_for("a"), "DSH refuses it, since it is declared for DSH ^0.1.1 || ^0.1.2");
}
