//! The syntax of npm's settings: npmrc files, `npm_config_*` variables and `${VAR}`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Env, read_settings_file};

/// Keys are in lower case, except for the URL prefix or scope that they start with.
pub type Layer = BTreeMap<String, String>;

/// One package manager's settings.
pub struct Layers {
    /// From the weakest.
    pub files: Vec<Layer>,
    pub variables: Layer,
}

impl Layers {
    pub fn merged(&self) -> Layer {
        merge(self.files.iter().chain([&self.variables]))
    }
}

/// A later layer overrides an earlier one.
pub fn merge<'a>(layers: impl IntoIterator<Item = &'a Layer>) -> Layer {
    layers.into_iter().flat_map(Layer::clone).collect()
}

pub fn read(path: Option<PathBuf>) -> Layer {
    parse(&path.map(|path| read_settings_file(&path)).unwrap_or_default())
}

pub fn parse(text: &str) -> Layer {
    let mut layer = Layer::new();
    // Keys below a section header are not settings.
    for line in text.lines().map(str::trim).take_while(|line| !line.starts_with('[')) {
        let Some((key, value)) = line.split_once('=').filter(|_| !line.starts_with([';', '#'])) else { continue };
        let (key, value) = (unquote(key), unquote(value));
        match key.strip_suffix("[]") {
            Some(list) => layer.entry(normalise(list)).or_default().push_str(&format!("{value}\n")),
            None => drop(layer.insert(normalise(&key), value)),
        }
    }
    layer
}

pub fn from_env(env: &Env, wanted_prefix: &str) -> Layer {
    let setting = |(name, value): (&String, &String)| {
        let (prefix, key) = name.split_at_checked(wanted_prefix.len())?;
        let key = if key.starts_with(['/', '@', '_']) { key.to_owned() } else { key.replace('_', "-") };
        (prefix.eq_ignore_ascii_case(wanted_prefix) && !value.is_empty()).then(|| (normalise(&key), value.clone()))
    };
    env.iter().filter_map(setting).collect()
}

fn normalise(key: &str) -> String {
    match key.rsplit_once(':') {
        Some((owner, field)) => format!("{owner}:{}", field.to_ascii_lowercase()),
        None => key.to_ascii_lowercase(),
    }
}

fn unquote(text: &str) -> String {
    let text = text.trim();
    let between = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote);
    if let Some(inner) = between('"') {
        return serde_json::from_str(text).unwrap_or_else(|_| inner.to_owned());
    }
    if let Some(inner) = between('\'') {
        return inner.to_owned();
    }
    let mut value = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            ';' | '#' => break,
            '\\' => value.push(characters.next_if(|next| matches!(next, ';' | '#' | '\\')).unwrap_or('\\')),
            _ => value.push(character),
        }
    }
    value.trim_end().to_owned()
}

pub fn expand_all(layer: &Layer, env: &Env) -> Layer {
    layer.iter().map(|(key, value)| (expand(key, env), expand(value, env))).collect()
}

/// Replaces `${VAR}`, npm's `${VAR?}` and pnpm's `${VAR:-fallback}`. One that has no value stays as written.
pub fn expand(text: &str, env: &Env) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, (reference, after))) =
        rest.split_once("${").and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
    {
        expanded.push_str(before);
        match value_of(reference, env).filter(|_| !before.ends_with('\\')) {
            Some(value) => expanded.push_str(value),
            None => expanded.push_str(&format!("${{{reference}}}")),
        }
        rest = after;
    }
    expanded + rest
}

fn value_of<'a>(reference: &'a str, env: &'a Env) -> Option<&'a str> {
    let get = |name: &str| env.get(name).map(String::as_str);
    if let Some(name) = reference.strip_suffix('?') {
        get(name).or(Some(""))
    } else if let Some((name, fallback)) = reference.split_once(":-") {
        get(name).filter(|value| !value.is_empty()).or(Some(fallback))
    } else if let Some((name, fallback)) = reference.split_once('-') {
        get(name).or(Some(fallback))
    } else {
        get(reference)
    }
}
