//! Secrets that would be published with the package. No message repeats one.

use std::io::{self, Read};

use regex::bytes::Regex;

use crate::plugin::paths;
use crate::support::diagnostic::{Code, Diagnostic, Location};
use crate::support::text::decode;

const CHUNK_BYTES: u64 = 256 << 10;
/// Longer than any token, or than the part of a key that is looked at.
const OVERLAP_BYTES: usize = 1 << 10;
const MAX_DEFECTS_PER_SEVERITY: usize = 100;

struct Shape {
    name: &'static str,
    pattern: &'static str,
    /// False for identifiers that are sometimes published on purpose.
    is_secret: bool,
}

const PRIVATE_KEY: &str = "a private key";
const SHAPES: [Shape; 10] = [
    Shape {
        name: PRIVATE_KEY,
        pattern: r"-----BEGIN (?:RSA |EC |DSA |OPENSSH |PGP )?PRIVATE KEY(?: BLOCK)?-----(?:\s|\\{1,2}[rn]){1,40}[A-Za-z0-9+/]{60}",
        is_secret: true,
    },
    Shape { name: "a GitHub token", pattern: "gh[pousr]_[A-Za-z0-9]{36}|github_pat_[A-Za-z0-9_]{82}", is_secret: true },
    Shape { name: "a GitLab token", pattern: "glpat-[A-Za-z0-9_-]{20,80}", is_secret: true },
    Shape { name: "an npm token", pattern: "npm_[A-Za-z0-9]{36}", is_secret: true },
    Shape { name: "a Slack token", pattern: "xox[abprs]-[0-9]{8,14}-[A-Za-z0-9-]{20,80}", is_secret: true },
    Shape { name: "a Stripe key", pattern: "[sr]k_live_[A-Za-z0-9]{24,99}", is_secret: true },
    Shape { name: "a Hugging Face token", pattern: "hf_[A-Za-z]{34}", is_secret: true },
    Shape {
        name: "a model provider's API key",
        pattern: "sk-(?:(?:ant|proj|or)-[A-Za-z0-9_-]{60,200}|[A-Za-z0-9]{48}|[a-f0-9]{32})",
        is_secret: true,
    },
    Shape { name: "an AWS access key id", pattern: "AKIA[A-Z2-7]{16}", is_secret: false },
    Shape { name: "a Google API key", pattern: "AIza[A-Za-z0-9_-]{35}", is_secret: false },
];

const SECRET_WORDS: [&str; 11] = [
    "token",
    "secret",
    "password",
    "passwd",
    "pass",
    "key",
    "apikey",
    "auth",
    "authtoken",
    "credential",
    "credentials",
];
const HARMLESS_KEY_WORDS: [&str; 9] =
    ["public", "publishable", "anon", "site", "cache", "storage", "sort", "primary", "partition"];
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
    is_certain: bool,
}

impl CredentialScanner {
    pub fn new() -> Self {
        let compile = |pattern: &str| Regex::new(&format!("(?-u){pattern}")).ok();
        let shapes: &'static [Shape] = &SHAPES;
        Self {
            any_shape: compile(&SHAPES.map(|shape| shape.pattern).join("|")),
            shapes: shapes.iter().filter_map(|shape| Some((shape, compile(shape.pattern)?))).collect(),
            fatal: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn scan(&mut self, path: &str, content: &mut dyn Read) -> io::Result<()> {
        let Some(leak) = self.find_leak(path, content)? else { return Ok(()) };
        let is_documentation = leak.what == PRIVATE_KEY && matches!(paths::extension(path), "md" | "mdx" | "rst");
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
                let Some(shape) = shape.filter(|shape| shape.is_secret || doubtful.is_none()) else { continue };
                let line = first_line + newlines(window.get(..found.start()).unwrap_or_default());
                let leak = Some(Leak { line, what: shape.name.to_owned(), is_certain: shape.is_secret });
                if shape.is_secret {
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
        if shape.name == PRIVATE_KEY {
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

fn newlines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

fn is_test_material(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    paths::parent(&path).split('/').any(|folder| TEST_FOLDERS.contains(&folder.trim_matches('_')))
        || [".test.", ".spec."].iter().any(|infix| paths::file_name(&path).contains(infix))
}

/// Files whose purpose is to hold secrets are judged by their keys, whatever shape the values have.
fn leak_in_settings(path: &str, content: &[u8]) -> Option<Leak> {
    let name = paths::file_name(path);
    let is_template = ["example", "sample", "template", "dist", "defaults"].contains(&paths::extension(name));
    let is_env =
        name == ".env" || name == ".envrc" || [".env.", ".env-", ".env_"].iter().any(|it| name.starts_with(it));
    let is_code = matches!(paths::extension(name), "js" | "mjs" | "cjs" | "ts" | "map" | "md");
    let find: fn(&str) -> Option<(&str, &str)> = match name {
        _ if (is_env || name.ends_with(".env")) && !is_code => secret_setting,
        ".npmrc" | ".yarnrc.yml" | ".pypirc" | ".git-credentials" | ".s3cfg" | ".boto" => secret_setting,
        ".netrc" | "_netrc" => netrc_password,
        "credentials" | "application_default_credentials.json" | ".dockercfg" | "kubeconfig" => secret_setting,
        _ if [".docker/config.json", ".kube/config", ".aws/config"].iter().any(|it| path.ends_with(it)) => {
            secret_setting
        }
        _ => return None,
    };
    decode(content).lines().zip(1..).find_map(|(text, line)| {
        let (key, value) = find(text.trim()).filter(|_| !text.trim().starts_with(['#', ';']))?;
        let is_real =
            is_set(value) && (!is_template || (value.len() >= 20 && has_long_mixed_run(value) && looks_random(value)));
        is_real.then(|| Leak { line, what: format!("a value for {key:.60}"), is_certain: true })
    })
}

/// The name and value of `KEY=value` or `key: value` if the name is a secret's, or the password in a URL.
fn secret_setting(line: &str) -> Option<(&str, &str)> {
    if let Some(password) = url_password(line) {
        return Some(("a URL's password", password));
    }
    let (key, value) =
        [line.split_once('='), line.split_once(": ")].into_iter().flatten().min_by_key(|(key, _)| key.len())?;
    let key = key.trim().trim_matches(['"', '\'']).rsplit([' ', ':']).next()?;
    let lowercase = key.to_ascii_lowercase();
    let words: Vec<_> = lowercase.split(['_', '-', '.']).filter(|word| word.parse::<u32>().is_err()).collect();
    let is_secret = words.last().is_some_and(|last| SECRET_WORDS.contains(last) || last.ends_with("authtoken"))
        && !words.iter().any(|word| HARMLESS_KEY_WORDS.contains(word) && words.last() == Some(&"key"));
    let value = value.split(" #").next()?.trim().trim_end_matches(',').trim_matches(['"', '\'']);
    is_secret.then_some((key, value))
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
    let is_variable_name = value.contains('_') && value.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    value.len() >= 6
        && !is_placeholder(value)
        && !is_variable_name
        && !value.starts_with(['$', '<', '[', '{', '%', '~'])
        && !["./", "../", "encrypted:"].iter().any(|prefix| value.starts_with(prefix))
        && (!value.starts_with('/') || has_long_mixed_run(value))
        && !value.contains("://")
        && value.parse::<u32>().is_err()
        && !SECRET_WORDS.contains(&lowercase.as_str())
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

fn has_long_mixed_run(value: &str) -> bool {
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    runs.any(|run| run.len() >= 12 && run.contains(char::is_numeric) && run.contains(char::is_alphabetic))
}

#[cfg(test)]
#[path = "credentials_tests.rs"]
mod tests;
