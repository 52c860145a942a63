//! The secrets that a scenario gives, and whether the plugin prints them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::report::evidence::{Printed, Secrets};
use crate::scenario::Scenario;
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::redact::names::{Naming, is_secret_setting, is_variable_name, is_word, naming};
use crate::support::redact::{GivenSecret, credentials};
use crate::support::text::list;

/// A shorter one could be in the output by chance.
const SHORTEST_WATCHED: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Env,
    Config,
    /// What the plugin is asked, and may well repeat, and whatever else the scenario holds.
    Other,
}

/// A string or a number in the scenario.
struct Leaf {
    key: String,
    part: Part,
    naming: Naming,
    text: String,
}

pub fn of_scenario(scenario: &Scenario) -> Secrets {
    let mut leaves = Vec::new();
    for (name, value) in &scenario.env {
        leaves.push(Leaf { key: format!("env.{name}"), part: Part::Env, naming: naming(name), text: value.clone() });
    }
    for (row, config) in &scenario.config {
        collect(&json!(config), &format!("config.{row}"), Part::Config, Naming::Plain, &mut leaves);
    }
    let rest = Scenario { env: BTreeMap::new(), config: BTreeMap::new(), ..scenario.clone() };
    collect(&json!(rest), "", Part::Other, Naming::Plain, &mut leaves);

    let steps = scenario.tests.iter().flat_map(|test| &test.steps).map(|step| &step.command);
    let commands = scenario.exercise.iter().map(|exercise| &exercise.command).chain(steps).filter_map(Option::as_deref);
    let mut secrets = Secrets { hidden: commands.flat_map(typed_secrets).collect(), watched: Vec::new() };
    // A mock that wants a secret in a request does not give the plugin leave to print it.
    let is_told =
        |leaf: &&Leaf| leaf.part == Part::Other && (!leaf.key.contains(".mocks.") || leaf.key.contains(".reply."));
    let is_asked = |secret: &str| leaves.iter().filter(is_told).any(|leaf| leaf.text.contains(secret));
    for leaf in &leaves {
        let inside = credentials(&leaf.text).filter_map(|range| leaf.text.get(range)).filter(|it| !is_word(it));
        let inside: Vec<_> = inside.collect();
        let whole = leaf.is_secret().then_some(leaf.text.as_str());
        secrets.hidden.extend(inside.iter().copied().chain(whole).map(str::to_owned));
        // Hiding too much costs little, but a finding needs a value that is surely a secret.
        let is_sure = leaf.naming == Naming::Secret || (leaf.naming, leaf.part) == (Naming::Vague, Part::Env);
        let sure = inside.into_iter().chain(whole.filter(|_| is_sure));
        let watched = sure.filter(|secret| {
            secret.lines().any(|line| line.trim().len() >= SHORTEST_WATCHED) && !is_word(secret) && !is_asked(secret)
        });
        secrets.watched.extend(watched.map(|secret| GivenSecret::new(leaf.key.clone(), secret)));
    }
    secrets
}

impl Leaf {
    fn is_secret(&self) -> bool {
        match (self.part, self.naming) {
            (Part::Other, Naming::Plain) => false,
            (Part::Env, Naming::Vague | Naming::Related) => !is_variable_name(&self.text),
            _ => is_secret_setting(self.naming, &self.text),
        }
    }
}

/// All that lies under a secret's name is secret, as under `credentials`.
fn collect(value: &Value, key: &str, part: Part, named: Naming, leaves: &mut Vec<Leaf>) {
    let mut add = |naming, text| leaves.push(Leaf { key: key.to_owned(), part, naming, text });
    match value {
        Value::String(text) => add(named, text.clone()),
        Value::Number(number) if named == Naming::Secret => add(named, number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| collect(item, key, part, named, leaves)),
        Value::Object(members) => members.iter().for_each(|(name, member)| {
            collect(member, &format!("{key}.{name}"), part, naming(name).max(named.inherited()), leaves);
        }),
        Value::Number(_) | Value::Bool(_) | Value::Null => {}
    }
}

/// The words of a command such as `/notes set-token VALUE` that follow a secret's name.
fn typed_secrets(command: &str) -> impl Iterator<Item = String> {
    let words =
        || command.split([' ', '=']).map(|word| word.trim_matches(['/', '"', '\''])).filter(|it| !it.is_empty());
    let is_secret = |(name, value): &(&str, &str)| match naming(name) {
        Naming::Secret => name.starts_with('-') || !is_word(value),
        Naming::Vague => is_secret_setting(Naming::Vague, value) && !is_word(value),
        Naming::Related | Naming::Plain => false,
    };
    words().zip(words().skip(1)).filter(is_secret).map(|(_, value)| value.to_owned())
}

/// The scenario as the evidence keeps it. Any setting may be a secret, and the evidence is often published.
pub fn without_settings(scenario: &Scenario) -> Scenario {
    const LEFT_OUT: &str = "[not recorded]";
    let mut scenario = scenario.clone();
    scenario.env.values_mut().for_each(|value| LEFT_OUT.clone_into(value));
    scenario.config.values_mut().flat_map(|row| row.values_mut()).for_each(|value| *value = LEFT_OUT.into());
    scenario
}

pub fn printed(sightings: &[Printed], is_row_of_host: impl Fn(&str) -> bool) -> Vec<Diagnostic> {
    let is_log_of = |place: &str, label: &str| place.starts_with("logs/") && place.contains(label);
    let mut places = BTreeMap::<&str, Vec<&str>>::new();
    // It is we who ask the host to print its configuration.
    for Printed { key, place } in sightings.iter().filter(|seen| !is_log_of(&seen.place, "dump-config")) {
        places.entry(key).or_default().push(place);
    }
    // The host may print what its own rows were given, and what a companion printed alone it may print again.
    let is_for_host = |key: &str| {
        key.strip_prefix("config.").is_some_and(|key| key.match_indices('.').any(|(at, _)| is_row_of_host(&key[..at])))
    };
    places.retain(|key, places| !is_for_host(key) && !places.iter().any(|place| is_log_of(place, "companion")));
    let problem = |(key, places): (&str, Vec<&str>)| {
        Code::SecretPrinted
            .because(format!("the plugin prints the secret that it was given as {key}, in {}", list(&places)))
            .with_evidence(places.into_iter().filter(|place| place.starts_with("logs/")))
            .at_key(key)
    };
    places.into_iter().map(problem).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(keys: &str) -> (Vec<String>, Vec<String>) {
        let text = format!("schemaVersion: 1\nname: a\nsubject: {{ source: . }}\ndsh: {{ version: 1.0.0 }}\n{keys}");
        let Secrets { mut hidden, watched } = of_scenario(&crate::scenario::parse(text.as_bytes(), "").unwrap());
        hidden.sort();
        hidden.dedup();
        (hidden, watched.into_iter().map(|secret| secret.key).collect())
    }

    #[test]
    fn what_the_host_or_a_companion_may_have_printed_is_not_blamed_on_the_plugin() {
        let seen = [
            ("config.own.token", "logs/05-boot.stderr.log"),
            ("config.mcp.client.url", "logs/05-boot.stderr.log"),
            ("env.SHARED_KEY", "logs/02-companions.stderr.log"),
            ("env.SHARED_KEY", "logs/05-boot.stderr.log"),
        ];
        let seen = seen.map(|(key, place)| Printed { key: key.into(), place: place.into() });
        let blamed = printed(&seen, |row| row == "mcp.client").into_iter().map(|it| it.details.scenario_key);
        assert_eq!(blamed.collect::<Vec<_>>(), [Some("config.own.token".into())]);
    }

    #[test]
    fn a_setting_is_judged_by_its_name_and_its_value() {
        for (keys, hidden, watched) in [
            ("env: { SERVICE_KEY: made-up-1 }", "made-up-1", "env.SERVICE_KEY"),
            ("env: { DB: 'postgres://:made-up-1@db.invalid' }", ":made-up-1", "env.DB"),
            ("env: { DB_PASSWORD: postgres }", "postgres", ""),
            ("env: { TOKEN_FILE: /run/token }", "/run/token", ""),
            ("env: { SORT_KEY: version, OWNER: someone }", "", ""),
            ("config: { row: { a: [{ apiKey: made-up-1 }] } }", "made-up-1", "config.row.a.apiKey"),
            ("config: { row: { pin: 13572468, maxTokens: 100000 } }", "13572468", "config.row.pin"),
            ("config: { row: { credentials: { first: made-up-13579 } } }", "made-up-13579", ""),
            ("config: { row: { hook: a1b2c3d4e5f6g7h8i9j0k } }", "a1b2c3d4e5f6g7h8i9j0k", ""),
            ("config: { token-meter: { title: A rather long title, apiKeyEnv: SERVICE_API_KEY } }", "", ""),
            ("exercise: [{ tool: t, arguments: { password: made-up-1, key: greeting } }]", "made-up-1", ""),
            ("exercise: [{ command: /notes set-token made-up }, { command: /ask my token budget }]", "made-up", ""),
            (
                "env: { A_TOKEN: made-up-1 }\nexercise: [{ tool: echo, arguments: { text: made-up-1 } }]",
                "made-up-1",
                "",
            ),
        ] {
            let found = secrets(keys);
            assert_eq!((found.0.join(" "), found.1.join(" ")), (hidden.to_owned(), watched.to_owned()), "{keys}");
        }
    }
}
