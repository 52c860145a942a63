//! Secrets that would be published with the package. No message repeats one.

use std::io::{self, Read};

use regex::bytes::Regex;

use crate::plugin::paths;
use crate::support::diagnostic::{Code, Diagnostic, Location};
use crate::support::redact::names::{Naming, has_mixed_run, is_secret_word, is_variable_name, naming};
use crate::support::redact::shapes::{self, PRIVATE_KEY, Shape};
use crate::support::text::{decode, newlines};

const CHUNK_BYTES: u64 = 256 << 10;
/// Longer than any token, or than the part of a key that is looked at.
const OVERLAP_BYTES: usize = 1 << 10;
const MAX_DEFECTS_PER_SEVERITY: usize = 100;
/// This many letters and digits in a row make a value look generated.
const MIXED_RUN: usize = 12;

const PLACEHOLDER_WORDS: [&str; 16] = [
    "your",
    "example",
    "placeholder",
    "changeme",
    "change-me",
    "change_me",
    "replace",
    "redacted",
    "xxxx",
    "****",
    "...",
    "-here",
    "_here",
    "dummy",
    "sample",
    "insert",
];
const TEST_FOLDERS: [&str; 8] = ["test", "tests", "spec", "fixture", "fixtures", "testdata", "mocks", "node_modules"];

/// Fed each file as the tarball streams past.
pub struct CredentialScanner {
    /// All shapes at once, and each alone to name a match.
    any_shape: Option<Regex>,
    shapes: Vec<(&'static Shape, Regex)>,
    fatal: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

struct Leak {
    line: usize,
    what: String,
    is_private_key: bool,
    is_certain: bool,
}

impl CredentialScanner {
    pub fn new() -> Self {
        let compile = |pattern: &str| Regex::new(&format!("(?-u){pattern}")).ok();
        let issued: Vec<_> = shapes::all().filter_map(|shape| Some((shape, shape.issued?))).collect();
        Self {
            any_shape: compile(&issued.iter().map(|(_, pattern)| *pattern).collect::<Vec<_>>().join("|")),
            shapes: issued.into_iter().filter_map(|(shape, pattern)| Some((shape, compile(pattern)?))).collect(),
            fatal: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn scan(&mut self, path: &str, content: &mut dyn Read) -> io::Result<()> {
        let Some(leak) = self.find_leak(path, content)? else { return Ok(()) };
        let is_documentation = leak.is_private_key && matches!(paths::extension(path), "md" | "mdx" | "rst");
        let fatal = leak.is_certain && !is_documentation && !is_test_material(path);
        let found = if fatal { &mut self.fatal } else { &mut self.warnings };
        if found.len() < MAX_DEFECTS_PER_SEVERITY {
            let message = format!("{path}:{} holds {}, and would be published", leak.line, leak.what);
            found.push(
                super::defect(Code::TarballCredential, fatal, Some(path), &message)
                    .at(Location::new(path, Some(leak.line))),
            );
        }
        Ok(())
    }

    pub fn finish(self) -> Vec<Diagnostic> {
        [self.fatal, self.warnings].concat()
    }

    /// Whether a file is there to hold secrets, going by its name, or else does hold one.
    pub fn is_secret_file(&self, path: &str, mut content: &[u8]) -> bool {
        let name = paths::file_name(path);
        let is_key_store = ["pem", "key", "p12", "pfx", "jks", "keystore"].contains(&paths::extension(name));
        let is_data = ["", "json", "yml", "yaml", "toml", "ini", "txt"].contains(&paths::extension(name));
        let stem = name.trim_start_matches('.').split('.').next().unwrap_or_default();
        is_key_store
            || (is_data && (naming(stem) >= Naming::Vague || stem == "secrets"))
            || (settings_reader(path).is_some() && !is_template(path))
            || (is_data && decode(content).lines().filter_map(secret_setting).any(|(_, value)| looks_generated(value)))
            || self.find_leak(path, &mut content).is_ok_and(|leak| leak.is_some_and(|leak| leak.is_certain))
    }

    /// The first certain leak, or else the first doubtful one.
    fn find_leak(&self, path: &str, content: &mut dyn Read) -> io::Result<Option<Leak>> {
        let mut window = Vec::new();
        let mut is_last = content.take(CHUNK_BYTES).read_to_end(&mut window)? < CHUNK_BYTES as usize;
        if window.iter().take(1024).any(|byte| *byte == 0) {
            return Ok(None);
        }
        if let Some(leak) = leak_in_settings(path, &window) {
            return Ok(Some(leak));
        }
        let (mut first_line, mut doubtful, mut start) = (1, None, 0);
        loop {
            // What starts in the overlap is judged in the next window, where it is whole.
            let end = if is_last { window.len() } else { window.len() - OVERLAP_BYTES };
            for found in self.any_shape.iter().flat_map(|shapes| shapes.find_iter(&window)) {
                let shape = self.shape_of(&window, found.range()).filter(|_| (start..end).contains(&found.start()));
                let Some(shape) = shape.filter(|shape| !shape.may_be_public || doubtful.is_none()) else { continue };
                let line = first_line + newlines(window.get(..found.start()).unwrap_or_default());
                let (is_private_key, is_certain) = (shape.id == PRIVATE_KEY, !shape.may_be_public);
                let leak = Some(Leak { line, what: shape.name.to_owned(), is_private_key, is_certain });
                if is_certain {
                    return Ok(leak);
                }
                doubtful = leak;
            }
            if is_last {
                return Ok(doubtful);
            }
            // A little context stays, to tell whether a match starts a word.
            start = 2;
            first_line += newlines(window.drain(..end - start).as_slice());
            is_last = content.take(CHUNK_BYTES).read_to_end(&mut window)? < CHUNK_BYTES as usize;
        }
    }

    fn shape_of(&self, window: &[u8], range: std::ops::Range<usize>) -> Option<&'static Shape> {
        let (before, found) = (window.get(..range.start)?, window.get(range.clone())?);
        let (shape, _) =
            self.shapes.iter().find(|(_, pattern)| pattern.find(found).is_some_and(|it| it.start() == 0))?;
        let text = String::from_utf8_lossy(found);
        if shape.id == PRIVATE_KEY {
            // Key formats start with long fixed headers, so only plain stand-ins can be told apart.
            return (!is_placeholder(&text)).then_some(*shape);
        }
        // Part of a longer word, such as a run of base64.
        let continues = |byte: &u8| byte.is_ascii_alphanumeric() || b"+_-".contains(byte);
        let is_embedded = (before.last().is_some_and(continues) && !before.ends_with(b"\\n"))
            || window.get(range.end).is_some_and(continues);
        (!is_embedded && looks_random(&text)).then_some(*shape)
    }
}

fn is_test_material(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    paths::parent(&path).split('/').any(|folder| TEST_FOLDERS.contains(&folder.trim_matches('_')))
        || [".test.", ".spec."].iter().any(|infix| paths::file_name(&path).contains(infix))
}

/// Takes a line to the name and the value of a secret.
type SettingsReader = fn(&str) -> Option<(&str, &str)>;

/// Files whose purpose is to hold secrets are judged by their keys, whatever shape the values have.
fn settings_reader(path: &str) -> Option<SettingsReader> {
    let name = paths::file_name(path);
    let is_env = [".env", ".envrc", ".dev.vars"].contains(&name)
        || [".env.", ".env-", ".env_"].iter().any(|it| name.starts_with(it));
    let is_code = matches!(paths::extension(name), "js" | "mjs" | "cjs" | "ts" | "map" | "md");
    match name {
        _ if (is_env || name.ends_with(".env")) && !is_code => Some(secret_setting),
        ".npmrc" | ".yarnrc.yml" | ".pypirc" | ".git-credentials" | ".s3cfg" | ".boto" => Some(secret_setting),
        ".netrc" | "_netrc" => Some(netrc_password),
        "credentials" | "application_default_credentials.json" | ".dockercfg" | "kubeconfig" => Some(secret_setting),
        _ if [".docker/config.json", ".kube/config", ".aws/config"].iter().any(|it| path.ends_with(it)) => {
            Some(secret_setting)
        }
        _ => None,
    }
}

fn is_template(path: &str) -> bool {
    ["example", "sample", "template", "dist", "defaults"].contains(&paths::extension(path))
}

/// The line, name and value of each secret in a file of settings.
fn settings<'t>(path: &str, text: &'t str, find: SettingsReader) -> impl Iterator<Item = (usize, &'t str, &'t str)> {
    let is_template = is_template(path);
    text.lines().map(str::trim).zip(1..).filter_map(move |(text, line)| {
        let (key, value) = find(text).filter(|_| !text.starts_with(['#', ';']))?;
        (if is_template { looks_generated(value) } else { is_set(value) }).then_some((line, key, value))
    })
}

fn leak_in_settings(path: &str, content: &[u8]) -> Option<Leak> {
    let (find, text) = (settings_reader(path)?, decode(content));
    let (line, key, _) = settings(path, &text, find).next()?;
    Some(Leak { line, what: format!("a value for {key:.60}"), is_private_key: false, is_certain: true })
}

/// The secrets in a file such as `.env`. No other file is read.
pub fn secret_settings(path: &str, content: impl FnOnce() -> Vec<u8>) -> Vec<String> {
    let Some(find) = settings_reader(path) else { return Vec::new() };
    settings(path, &decode(&content()), find).map(|(.., value)| value.to_owned()).collect()
}

/// The name and value of `KEY=value` or `key: value` if the name is a secret's, or the password in a URL.
fn secret_setting(line: &str) -> Option<(&str, &str)> {
    if let Some(password) = url_password(line) {
        return Some(("a URL's password", password));
    }
    let (key, value) =
        [line.split_once('='), line.split_once(": ")].into_iter().flatten().min_by_key(|(key, _)| key.len())?;
    let key = key.trim().trim_matches(['"', '\'']).rsplit([' ', ':']).next()?;
    let value = value.split(" #").next()?.trim().trim_end_matches(',').trim_matches(['"', '\'']);
    (naming(key) >= Naming::Vague).then_some((key, value))
}

fn url_password(line: &str) -> Option<&str> {
    let (login, host) = line.split_once("://")?.1.split('/').next()?.rsplit_once('@')?;
    let is_local = host.starts_with("localhost") || host.starts_with("127.") || !host.contains('.');
    login.split_once(':').map(|(_, password)| password).filter(|_| !is_local)
}

fn netrc_password(line: &str) -> Option<(&str, &str)> {
    line.split_whitespace().skip_while(|word| *word != "password").nth(1).map(|value| ("password", value))
}

/// Not empty, a stand-in, a flag, a number, a path, or a reference to the real value.
fn is_set(value: &str) -> bool {
    let lowercase = value.to_ascii_lowercase();
    value.len() >= 6
        && !is_placeholder(value)
        && !is_variable_name(value)
        && !value.starts_with(['$', '<', '[', '{', '%', '~'])
        && !["./", "../", "encrypted:"].iter().any(|prefix| value.starts_with(prefix))
        && (!value.starts_with('/') || has_mixed_run(value, MIXED_RUN))
        && !value.contains("://")
        && value.parse::<u32>().is_err()
        && !is_secret_word(value)
        && !["disabled", "enabled", "required", "optional", "bearer", "postgres", "undefined"]
            .contains(&lowercase.as_str())
}

fn is_placeholder(value: &str) -> bool {
    let lowercase = value.to_ascii_lowercase();
    !value.is_ascii() || lowercase.ends_with("xxx") || PLACEHOLDER_WORDS.iter().any(|word| lowercase.contains(word))
}

/// Made-up tokens repeat a few characters, count upwards, or spell words.
fn looks_random(token: &str) -> bool {
    let body = token.get(token.len().saturating_sub(16)..).unwrap_or(token).as_bytes();
    let distinct = body.iter().collect::<std::collections::HashSet<_>>().len();
    let counts_up = token.as_bytes().windows(7).any(|run| run.is_sorted_by(|a, b| a.checked_add(1) == Some(*b)));
    distinct >= 6 && !counts_up && !is_placeholder(token)
}

fn looks_generated(value: &str) -> bool {
    is_set(value) && value.len() >= 20 && has_mixed_run(value, MIXED_RUN) && looks_random(value)
}

#[cfg(test)]
#[path = "credentials_tests.rs"]
mod tests;
