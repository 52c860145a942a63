//! Secrets are planted in a scenario and in all that a sandbox says, and then looked for in every output.

use fastrand::Rng;
use serde_json::json;

use super::edits::*;
use super::play::{Play, board, echo};
use crate::report::{Findings, Report};
use crate::sandbox::backend::fake::Then;
use crate::support::diagnostic::{Code, Verdict};
use crate::support::redact::samples::{noise, piece_in, samples};

/// Longer than the longest excerpt.
const PLANTED_CHARACTERS: usize = 2200;

type Place = (Code, fn(&str) -> Play);

/// Each has a sandbox say the text, and names the finding that then quotes it.
const PLACES: [Place; 14] = [
    (Code::PackageFailed, |text| echo().fail("pack", text)),
    (Code::InstallFailed, |text| echo().fail("add", text)),
    (Code::CommandTimeout, |text| prints("add", text).reply("add", json!({ "code": null, "timedOut": true }))),
    (Code::BootRowFailed, |text| row(json!({ "state": "failed", "error": text }))),
    (Code::BootExited, |text| prints("boot", text).edit("boot/settle", then(Then::Crash))),
    (Code::ExpectMissing, |text| {
        let logs = echo().edit("boot/tree", add("/loggedErrors", json!({ "row": ROW, "text": text })));
        logs.scenario(json!({ "expect": { "tools": ["absent"] } }))
    }),
    (Code::InventoryInvalidTool, |text| tool(json!({ "parameters": { "type": text } }))),
    (Code::TurnFailed, |text| echo().reply("boot/takeTurn", json!({ "turnError": { "message": text } }))),
    (Code::ExerciseFailed, |text| call(json!({ "result": { "isError": true, "text": text, "value": null } }))),
    (Code::ExerciseMismatch, |text| {
        let returns = call(json!({ "result": { "isError": false, "text": text, "value": [text] } }));
        returns.scenario(json!({ "exercise": [{ "tool": "case_echo", "expect": { "equals": "hello" } }] }))
    }),
    (Code::ResidueProcess, |text| {
        echo().edit("restart/processes", add("", json!({ "pid": 9, "parent": 1, "command": text })))
    }),
    (Code::HttpMismatch, |text| {
        let response = json!({ "status": 500, "body": text, "isFallback": false });
        let asks = board().scenario(json!({ "http": { "routes": [{ "id": "a", "path": "/a" }] } }));
        asks.edit("boot/serve", move |answer| answer.reply = response.clone())
    }),
    (Code::BrowserException, |text| board().edit("boot/browse", add("/exceptions", json!(text)))),
    (Code::BrowserLoadFailed, |text| page(json!({ "bootScreen": text }))),
];

fn prints(label: &'static str, text: &str) -> Play {
    let text = format!("{text}\n");
    echo().edit(label, move |answer| answer.stderr += &text)
}

fn assert_absent(secrets: &[&str], outputs: &[(String, String)]) {
    for (name, output) in outputs {
        for secret in secrets {
            let Some(piece) = piece_in(secret, output) else { continue };
            let line = output.lines().find(|line| line.contains(piece));
            panic!("{name} holds {piece} of {secret}: {line:?}");
        }
    }
}

/// The text is nothing but secrets, in an order that the seed chooses, so each cut falls in one.
/// The redactor's own tests try every cut of every shape.
fn plant_everywhere(random: &mut Rng, texts: &mut [&str], secrets: &[&str], give: impl Fn(Play) -> Play) {
    for (code, place) in PLACES {
        random.shuffle(texts);
        let all = texts.join(" ") + " ";
        let planted = "y".repeat(random.usize(1..40)) + " " + &all.repeat(PLANTED_CHARACTERS / all.len() + 1);
        let (outcome, outputs) = give(place(&planted)).run_for_outputs();
        let finding = outcome.findings.iter().find(|finding| finding.code == code);
        // Some findings quote only the last line, which in a private key is no secret.
        let quotes = |message: &str| message.contains("[redacted]") || message.contains("-----");
        assert!(finding.is_some_and(|it| quotes(&it.message)), "{code:?}: {:?}", outcome.findings);
        assert_absent(secrets, &outputs);
    }
}

#[test]
fn no_secret_of_a_known_shape_is_in_any_output() {
    let mut random = Rng::with_seed(14);
    for _ in 0..2 {
        let samples = samples(&mut random);
        let (mut texts, bodies): (Vec<_>, Vec<_>) = samples.iter().map(|it| (&*it.text, &*it.body)).unzip();
        plant_everywhere(&mut random, &mut texts, &bodies, |play| play);
    }
}

#[test]
fn no_secret_of_the_scenario_is_in_any_output() {
    let mut random = Rng::with_seed(14);
    let secrets = ["'", "/"].map(|sign| [noise(&mut random, 18), noise(&mut random, 18)].join(sign));
    let secrets @ [variable, setting] = secrets.each_ref().map(String::as_str);
    let keys = json!({ "env": { "SERVICE_KEY": variable }, "config": { ROW: { "service": { "password": setting } } } });
    plant_everywhere(&mut random, &mut { secrets }, &secrets, |play| play.scenario(keys.clone()));
}

#[test]
fn a_secret_may_be_anywhere_in_a_scenario() {
    let mut random = Rng::with_seed(14);
    let secrets: [String; 8] = std::array::from_fn(|_| noise(&mut random, 16));
    let [variable, setting, login, argument, expected, typed, built, query] = secrets.each_ref().map(String::as_str);
    let said = secrets.join(" ");
    let play = call(json!({ "result": { "isError": false, "text": said, "value": null } })).scenario(json!({
        "subject": { "source": ".", "build": format!("API_KEY={built} npm run build") },
        "env": { "SERVICE_TOKEN": variable, "DATABASE": format!("postgres://me:{login}@db.invalid") },
        "config": { ROW: { "headers": { "Authorization": format!("Bearer {setting}") } } },
        "exercise": [
            { "tool": "case_echo", "arguments": { "apiKey": argument }, "expect": { "json": { "token": expected } } },
            { "command": format!("/notes --password {typed} https://a.invalid/?token={query}") },
        ],
    }));
    let play =
        play.edit("boot/runCommand", |answer| answer.reply = json!({ "timedOut": true, "askedApproval": false }));
    let play = play.edit("dump-config", move |answer| answer.stdout += &format!("# {said}\n"));

    let (outcome, outputs) = play.with(|play| play.options.repeat = Some(2)).run_for_outputs();

    assert!(outcome.findings.iter().any(|it| it.code == Code::ExerciseMismatch), "{:?}", outcome.findings);
    assert_absent(&secrets.each_ref().map(String::as_str), &outputs);
}

#[test]
fn a_scenario_that_is_refused_is_quoted_without_its_secrets() {
    for text in ["env: API_KEY=Qx7Zp2Lm9Vw4", "env: { API_KEY: Qx7Zp2Lm9Vw4 ]"] {
        let refusal = format!("{:?}", crate::scenario::parse(text.as_bytes(), "a.yaml").unwrap_err());
        assert!(refusal.contains("[redacted]") && !refusal.contains("Qx7Z"), "{refusal}");
    }
}

#[test]
fn a_secret_that_is_a_word_of_the_report_leaves_its_structure_whole() {
    let words = ["version", "failed", "passed", "exercise", "message", "exercise.failed", "stdout", "local-directory"];
    let mut env: serde_json::Map<_, _> =
        words.iter().enumerate().map(|(index, word)| (format!("SECRET_{index}"), json!(word))).collect();
    env.extend([("SORT_KEY".into(), json!("version")), ("API_KEY".into(), json!("Qx7Zp2Lm9Vw4"))]);
    let play = call(json!({ "result": { "isError": true, "text": "Qx7Zp2Lm9Vw4", "value": null } }));

    let (_, outputs) = play.scenario(json!({ "env": env })).run_for_outputs();

    assert_absent(&["Qx7Zp2Lm9Vw4"], &outputs);
    let file = |wanted: &str| outputs.iter().find(|(name, _)| name == wanted).map(|(_, text)| text.as_str());
    let report: Report = serde_json::from_str(file("report.json").unwrap()).unwrap();
    let Findings { findings, .. } = serde_json::from_str(file("findings.json").unwrap()).unwrap();
    assert_eq!((report.verdict, findings[0].code), (Verdict::Failed, Code::ExerciseFailed));
    assert!(report.artifacts.iter().chain(&findings[0].evidence).all(|path| file(path).is_some()));
}

#[test]
fn only_what_the_plugin_prints_is_a_finding() {
    let messages = |play: Play| {
        let keys = json!({ "env": { "API_KEY": "made-up-1" }, "config": { ROW: { "token": "made-up-2" } } });
        let findings = play.scenario(keys).run().findings.into_iter().filter(|it| it.code == Code::SecretPrinted);
        findings.map(|finding| (finding.is_error(), finding.diagnostic.message)).collect::<Vec<_>>()
    };
    let warning = |end: &str| [(false, format!("the plugin prints the secret that it was given as {end}"))];

    let returns = call(json!({ "result": { "isError": false, "text": "bWFkZS11cC0y", "value": "hello" } }));
    assert_eq!(messages(returns), warning("config.case-echo-tool.token, in the result of case_echo"));
    let printed = messages(prints("boot", "using made-up-1"));
    assert!(printed.len() == 1 && printed[0].1.contains("as env.API_KEY, in logs/"), "{printed:?}");

    assert_eq!(messages(echo().edit("dump-config", |answer| answer.stdout += "# made-up-2\n")), []);
    assert_eq!(messages(prints("boot", "  - $.token expected number but got made-up-2 (at token)")), []);
}

#[test]
fn an_ignored_secret_file_gets_a_notice_unless_it_is_let_in_and_then_its_values_are_hidden() {
    let play = || prints("boot", "Qx7Zp2Lm9Vw4").file(".gitignore", ".env").file(".env", "API_KEY=Qx7Zp2Lm9Vw4");
    let notice = "secret files that Git ignores stay out of the sandbox: .env;";
    let has_notice = |outputs: &[(String, String)]| outputs.iter().any(|(_, text)| text.contains(notice));
    assert!(has_notice(&play().run_for_outputs().1));

    let (_, outputs) =
        play().scenario(json!({ "subject": { "source": ".", "includeIgnored": [".env"] } })).run_for_outputs();
    assert!(!has_notice(&outputs));
    assert_absent(&["Qx7Zp2Lm9Vw4"], &outputs);
}
