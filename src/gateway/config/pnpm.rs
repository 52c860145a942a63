//! The settings of pnpm 11 and later, which keeps files and variables of its own. They are given under npm's names.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::npmrc::{self, Layer, Layers};
use super::{Env, expand_home, home, read_settings_file, variable};
use crate::gateway::fault::Failure;
use crate::gateway::source::{parse_base, prefix_of};

/// Each setting that matters here, as pnpm spells it less its case and dashes, and as npm spells it.
const NAMES: [(&str, &str); 12] = [
    ("registry", "registry"),
    ("proxy", "proxy"),
    ("httpproxy", "proxy"),
    ("httpsproxy", "https-proxy"),
    ("noproxy", "noproxy"),
    ("strictssl", "strict-ssl"),
    ("ca", "ca"),
    ("cafile", "cafile"),
    ("key", "key"),
    ("fetchtimeout", "fetch-timeout"),
    ("userconfig", "userconfig"),
    ("npmrcauthfile", "userconfig"),
];

/// Also returns why `config.yaml` cannot be read, if it cannot.
pub fn load(env: &Env) -> (Layers, Option<Failure>) {
    let variables = npmrc::from_env(env, "pnpm_config_").into_iter().flat_map(|(key, text)| match key.as_str() {
        "_auth" => logins(&serde_json::from_str(&text).unwrap_or_default()),
        _ => setting(&key, &text.into()),
    });
    let variables = npmrc::expand_all(&variables.collect(), env);
    let in_folder = |name| Some(folder(env)?.join(name));
    let written = in_folder("config.yaml").map(|path| read_yaml(&path)).transpose();
    let problem = written.as_ref().err().cloned();
    let written = npmrc::expand_all(&written.ok().flatten().unwrap_or_default(), env);
    let named = variables.get("userconfig").or(written.get("userconfig")).map(|path| expand_home(path, env));
    let [named, logins] = [named, in_folder("auth.ini")].map(|path| npmrc::expand_all(&npmrc::read(path), env));
    (Layers { files: vec![named, logins, written], variables }, problem)
}

fn folder(env: &Env) -> Option<PathBuf> {
    let under = |name, rest| variable(env, name).map(|folder| Path::new(folder).join(rest));
    let in_home = if cfg!(target_os = "macos") { "Library/Preferences/pnpm" } else { ".config/pnpm" };
    under("XDG_CONFIG_HOME", "pnpm")
        .or_else(|| under("LOCALAPPDATA", "pnpm/config").filter(|_| cfg!(windows)))
        .or_else(|| Some(home(env)?.join(in_home)))
}

fn read_yaml(path: &Path) -> Result<Layer, Failure> {
    let settings: Option<serde_json::Map<String, Value>> =
        serde_yaml::from_str(&read_settings_file(path)).map_err(|error| {
            // The parser's own words could quote a token.
            let line = error.location().map(|place| format!(":{}", place.line())).unwrap_or_default();
            Failure::configuration(format!("{}{line}: pnpm's settings are not a valid YAML mapping", path.display()))
        })?;
    Ok(settings.iter().flatten().flat_map(|(key, value)| setting(key, value)).collect())
}

fn setting(key: &str, value: &Value) -> Layer {
    let plain = key.replace('-', "").to_ascii_lowercase();
    let name = match NAMES.iter().find(|(spelling, _)| *spelling == plain) {
        Some((_, name)) => name,
        None if key == "registries" => return registries(value),
        None if key == "_auth" => return logins(value),
        // A variable can hold a credential for one registry.
        None if key.starts_with("//") => key,
        None => return Layer::new(),
    };
    text(value).map(|text| (name.to_owned(), text)).into_iter().collect()
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null | Value::Object(_) => None,
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => Some(items.iter().filter_map(text).collect::<Vec<_>>().join("\n")),
        other => Some(other.to_string()),
    }
}

/// Either `scope: URL`, or `URL: { scopes: [...] }`.
fn registries(table: &Value) -> Layer {
    let key = |scope: &str| match scope {
        "default" | "@" => "registry".to_owned(),
        scope => format!("{scope}:registry"),
    };
    let routes = entries(table).flat_map(|(name, value)| match value {
        Value::String(url) => vec![(key(name), url.clone())],
        _ => {
            let scopes = value["scopes"].as_array().into_iter().flatten().filter_map(Value::as_str);
            scopes.map(|scope| (key(scope), name.clone())).collect()
        }
    });
    routes.collect()
}

/// `URL: { scope: { authToken } }`, where the scope `@` stands for every package.
fn logins(table: &Value) -> Layer {
    let tokens = entries(table).flat_map(|(url, scopes)| {
        entries(scopes).filter_map(move |(scope, login)| {
            let scope = if scope == "@" { String::new() } else { format!(":{scope}") };
            Some((format!("{}{scope}:_authtoken", prefix_of(&parse_base(url)?)), text(&login["authToken"])?))
        })
    });
    tokens.collect()
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}
