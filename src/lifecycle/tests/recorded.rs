//! The real runs that the fake backend plays, in `tests/recorded/runs`.
//!
//! A file's first line is the control, its second the order of the answers, and each further line an answer.

use std::fs;
use std::path::Path;
use std::path::PathBuf;
use std::rc::Rc;

use serde_json::Value;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::dsh::{Dump, Host, Preparation, WEB_PROFILE};
use crate::lifecycle::checks::history::STRICT_READER;
use crate::lifecycle::control::{Control, Controls};
use crate::lifecycle::{Options, Plan, complete};
use crate::report::evidence::Evidence;
use crate::sandbox::Ran;
use crate::sandbox::backend::fake::{Answer, Recording, Tap};
use crate::support::cache::Entry;
use crate::support::diagnostic::Diagnostic;
use crate::support::process::{block_on, environment, with_large_stack};

/// Folders of `scenarios`. The second has a page and a command.
pub const PLUGINS: [&str; 2] = ["echo-tool", "parity-ok"];
/// The host links each of its hundreds of packages here.
const HOST_LINKS: &str = "$DSH_HOME/profiles/node_modules/";

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn file_of(plugin: &str) -> PathBuf {
    in_repository(&format!("tests/recorded/runs/{plugin}.jsonl"))
}

pub fn read(plugin: &str) -> (Control, Recording) {
    let text = fs::read_to_string(file_of(plugin)).unwrap();
    let mut lines = text.lines();
    let (control, order) = (lines.next().unwrap(), lines.next().unwrap());
    let answers = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    (serde_json::from_str(control).unwrap(), Recording { answers, ..serde_json::from_str(order).unwrap() })
}

/// Where the plan's run looks for its controls. `None` if its host cannot be had.
pub async fn control_entries(plan: &Plan, profile: &str) -> Option<[Entry; 2]> {
    let (controls, evidence) =
        (Controls::new(plan), &Evidence::new(plan.cache_dir().join("unused"), &Default::default()));
    let preparation = Preparation { evidence, announce: &|_| {} };
    let host: Host = controls.hosts.get(&plan.scenario.dsh, profile == WEB_PROFILE, preparation).await.ok()?;
    Some(controls.entries(&host, profile))
}

#[test]
#[ignore = "needs an engine"]
fn a_real_run_asks_what_was_recorded() {
    for plugin in PLUGINS {
        with_large_stack(|| block_on(record(plugin))).flatten().unwrap();
    }
}

async fn record(plugin: &str) -> Result<(), Diagnostic> {
    let folder = tempfile::tempdir().unwrap();
    let plan = |output: &str| {
        let source = Some(in_repository("scenarios").join(plugin).display().to_string());
        let options = Options { source, output: Some(folder.path().join(output)), ..Options::new(&environment()) };
        Plan { builds: None, ..Plan::new(options, environment()).unwrap() }
    };
    let run = async |plan: &Plan| Box::pin(complete(plan, &|_| {}, &CancellationToken::new())).await.unwrap().outcome;
    // This one builds the host and measures its control, so that the next does neither.
    let first = plan("first");
    let profile = run(&first).await.report.scenario.profile;
    let mut control: Value = control_entries(&first, &profile).await.unwrap()[0].read().unwrap();

    let tap = Rc::new(Tap::new(Rc::clone(&first.backend)));
    assert_eq!(run(&Plan { backend: tap.clone(), ..plan("second") }).await.findings, []);
    let bare: Control = serde_json::from_value(control.clone()).unwrap();
    let mut recording = tap.recording(|key, answer| trim(key, answer, &bare));
    drop_host_texts(&mut control["offer"]["tools"], &bare);
    control["files"]["stable"].as_object_mut().unwrap().retain(|path, _| !path.starts_with(HOST_LINKS));
    control["packages"]
        .as_array_mut()
        .unwrap()
        .retain(|it| it["name"] == STRICT_READER || it["name"].as_str().unwrap().starts_with("@deepseek-ai/cordis"));
    let mut host: Value = serde_json::from_str(recording.host.as_ref().unwrap()).unwrap();
    host["packages"] = json!([]);
    recording.host = Some(host.to_string());

    let dump = Dump::parse(&Ran { stdout: recording.answer("dump-config", 0).stdout, ..Ran::default() }).unwrap();
    control["dump"]["rows"] = json!(dump.rows.iter().filter(|row| bare.dump.has(row.label())).collect::<Vec<_>>());

    let lines = [control, json!(recording)].into_iter().chain(recording.answers.iter().map(|answer| json!(answer)));
    let text: String = lines.map(|line| format!("{line}\n")).collect();
    let operations = |recording: &Recording| Vec::from_iter(recording.order.keys().cloned());
    if std::env::var_os("UPDATE_RECORDED").is_some() {
        fs::write(file_of(plugin), text).unwrap();
    }
    assert_eq!(operations(&recording), operations(&read(plugin).1), "run this test with UPDATE_RECORDED=1");
    Ok(())
}

/// Keeps names and states. The host's own texts are not ours to store, and pictures are large.
fn trim(key: &str, answer: &mut Answer, bare: &Control) {
    drop_host_texts(
        if answer.reply.get("tools").is_some() { &mut answer.reply["tools"] } else { &mut answer.reply },
        bare,
    );
    answer.stdout = answer.stdout.split_inclusive('\n').filter(|line| !line.contains(HOST_LINKS)).collect();
    answer.reply.pointer_mut("/page/screenshot").into_iter().for_each(|picture| *picture = "".into());
    let stops = answer.reply.get_mut("stops").and_then(Value::as_array_mut).into_iter().flatten();
    stops.filter_map(|stop| stop.pointer_mut("/view/screenshot")).for_each(|picture| *picture = "".into());
    if key.ends_with("/archive") {
        answer.stdout.clear();
    }
    if key.ends_with("dump-config") {
        let is_identity = |line: &&str| ["- id:", "  name:", "  disabled:"].iter().any(|start| line.starts_with(start));
        answer.stdout = answer.stdout.lines().filter(is_identity).map(|line| format!("{line}\n")).collect();
    }
}

fn drop_host_texts(tools: &mut Value, bare: &Control) {
    for tool in tools.as_array_mut().into_iter().flatten() {
        if tool["name"].as_str().is_some_and(|name| bare.offer.tool(name).is_some()) {
            *tool = json!({ "name": tool["name"], "preset": tool["preset"] });
        }
    }
}
