//! `dsh-test rehearse`, on homes that the real `dsh` has made.

mod changes;
mod culprits;
mod inputs;
mod privacy;

use serde_json::Value;

use crate::support::{Package, Run};

/// Made from DSH's base bundle alone, so it has no web UI to tour.
const PLAIN: &str = "work";

fn plugin(name: &str, body: &str) -> Package {
    Package::plugin(name, &format!("export function apply(ctx, config) {{\n  {body}\n}}\n"))
}

fn rehearsal(run: &Run) -> Value {
    run.report()["environment"]["rehearsal"].take()
}

/// Each row as `name: before, after, remedy`, without the scope of a name.
fn table(run: &Run) -> Vec<String> {
    let row = |part: &Value| {
        let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
        let [name, before, after, remedy] =
            [&part["name"], &part["before"]["state"], &part["after"]["state"], &part["remedy"]].map(text);
        format!("{}: {before}, {after}, {remedy}", name.rsplit('/').next().unwrap())
    };
    rehearsal(run)["parts"].as_array().unwrap().iter().map(row).collect()
}

#[track_caller]
fn cause(run: &Run, name: &str) -> String {
    let rehearsal = rehearsal(run);
    let part = rehearsal["parts"].as_array().unwrap().iter().find(|it| it["name"].as_str().unwrap().contains(name));
    part.unwrap()["cause"].as_str().unwrap().to_owned()
}

/// As the terminal shows it, to be pasted into a shell.
#[track_caller]
fn printed_remedy(run: &Run) -> String {
    let lines = run.stdout.lines().skip_while(|line| !line.starts_with("The remedy")).skip(1);
    lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}
