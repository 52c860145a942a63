//! package.json.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use crate::plugin::errors::{invalid_source, unreadable_source};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::decode;

pub(super) const MAX_MANIFEST_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub has_bom: bool,
    pub json: Value,
}

impl Manifest {
    pub fn parse(bytes: &[u8], shown_path: &str) -> Result<Self, Diagnostic> {
        let invalid = |problem: &str, fix: &str| invalid_source(format!("{shown_path}{problem}"), fix);
        if bytes.len() as u64 > MAX_MANIFEST_BYTES {
            return Err(invalid(" is larger than the limit of 1 MiB", "move the data to another file"));
        }
        if bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF") {
            return Err(invalid(" is encoded as UTF-16", "save it as UTF-8 without a byte order mark"));
        }
        let json = parse_json(bytes).map_err(|error| {
            let text = error.to_string();
            let reason = text.split(" at line ").next().unwrap_or_default();
            let problem = format!(":{}:{}: {reason}", error.line(), error.column().max(1));
            invalid(&problem, "make it valid JSON, which allows no comments or trailing commas")
        })?;
        if !json.is_object() {
            return Err(invalid(" is not a JSON object", r#"start from {"name": "my-plugin", "version": "0.1.0"}"#));
        }
        if json.pointer("/dsh/profile").is_some() && json.get("version").is_none() {
            return Err(invalid(
                " is that of a DSH profile, not of a plugin",
                "test a profile with `dsh-test rehearse`",
            ));
        }
        let field = |key: &str| json.get(key).and_then(Value::as_str).map(str::to_owned);
        let name = field("name").ok_or_else(|| invalid(r#" has no "name" string"#, r#"add "name": "my-plugin""#))?;
        if !is_npm_name(&name) {
            return Err(invalid(
                &format!(": {name:.220?} is not a valid npm package name"),
                "use up to 214 ASCII letters, digits and - . _, starting with a letter, a digit or an @scope/",
            ));
        }
        let version =
            field("version").ok_or_else(|| invalid(r#" has no "version" string"#, r#"add "version": "0.1.0""#))?;
        if !is_safe_version(&version) {
            return Err(invalid(&format!(": {version:.80?} is not a valid version"), "use a version such as 0.1.0"));
        }
        Ok(Self { name, version, has_bom: encoding_rs::Encoding::for_bom(bytes).is_some(), json })
    }

    pub fn read(path: &Path, shown_path: &str) -> Result<Self, Diagnostic> {
        let bytes = read_small_file(path).map_err(|error| unreadable_source(path, &error))?;
        Self::parse(&bytes, shown_path)
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.json.get("scripts")?.get(name)?.as_str().filter(|command| !command.trim().is_empty())
    }

    /// The commands that run when it is installed.
    pub fn install_scripts(&self) -> impl Iterator<Item = &str> {
        ["preinstall", "install", "postinstall"].into_iter().filter_map(|name| self.script(name))
    }

    /// The paths in `dsh.bundle.patch`, as written.
    pub fn bundle_patches(&self) -> Vec<String> {
        match self.json.pointer("/dsh/bundle/patch") {
            Some(Value::String(path)) => vec![path.clone()],
            list => strings(list),
        }
    }

    /// The names under which `bin` is installed.
    pub fn commands(&self) -> Vec<String> {
        let unscoped = |name: &str| name.rsplit('/').next().unwrap_or(name).to_owned();
        match self.json.get("bin") {
            Some(Value::Object(commands)) => commands.keys().map(|name| unscoped(name)).collect(),
            single => single.iter().map(|_| unscoped(&self.name)).collect(),
        }
    }

    /// Whether the web host serves a browser bundle for this package.
    pub fn has_client(&self) -> bool {
        self.json.pointer("/dsh/client/platform").is_some_and(|platform| platform == "web")
    }

    /// The names and specs in a field such as `dependencies`.
    pub fn dependencies(&self, field: &str) -> Vec<(String, String)> {
        dependencies_of(&self.json, field)
    }
}

pub(super) fn dependencies_of(json: &Value, field: &str) -> Vec<(String, String)> {
    let entries = json.get(field).and_then(Value::as_object).into_iter().flatten();
    entries.filter_map(|(name, spec)| Some((name.clone(), spec.as_str()?.to_owned()))).collect()
}

pub(super) fn strings(list: Option<&Value>) -> Vec<String> {
    list.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

pub(super) fn parse_json(bytes: &[u8]) -> serde_json::Result<Value> {
    // Node reads a stray non-UTF-8 byte, say in an author's name, as a replacement character.
    serde_json::from_str(&decode(bytes))
}

/// The package.json of a directory that is not the subject, and so need not be valid.
pub(super) fn json_in(directory: &Path) -> Option<Value> {
    parse_json(&read_small_file(&directory.join("package.json")).ok()?).ok()
}

/// Reads one byte past the manifest limit at most, and never opens a FIFO, which would block.
pub(super) fn read_small_file(path: &Path) -> std::io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(std::io::Error::new(std::io::ErrorKind::NotFound, "not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_MANIFEST_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// npm's rules, with capitals allowed as in old packages, and nothing that a command could take for an option.
pub(super) fn is_npm_name(name: &str) -> bool {
    let is_segment = |segment: &str| {
        !segment.is_empty()
            && !segment.starts_with('.')
            && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
    };
    name.len() <= 214
        && match name.strip_prefix('@') {
            Some(scoped) => scoped.split_once('/').is_some_and(|(scope, rest)| is_segment(scope) && is_segment(rest)),
            None => is_segment(name) && !name.starts_with(['-', '_']) && name != "node_modules",
        }
}

fn is_safe_version(version: &str) -> bool {
    version.len() <= 256
        && version.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
        && version.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".+-".contains(&byte))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn parse(json: Value) -> Result<Manifest, Diagnostic> {
        Manifest::parse(json.to_string().as_bytes(), "package.json")
    }

    #[test]
    fn a_syntax_error_has_a_position() {
        let error = Manifest::parse(b"{\n  \"name\": \"a\",\n}", "x/package.json").unwrap_err();
        assert_eq!(error.message, "x/package.json:3:1: trailing comma");
    }

    #[test]
    fn a_bom_is_tolerated_and_noted() {
        assert!(Manifest::parse("\u{feff}{\"name\":\"a\",\"version\":\"1.0.0\"}".as_bytes(), "p").unwrap().has_bom);
        assert!(!parse(json!({"name": "a", "version": "1.0.0"})).unwrap().has_bom);
    }

    #[test]
    fn names_and_versions_are_safe_in_commands_and_paths() {
        for name in ["", "-rf", "../a", "@a/..", "@a", "@a/b/c", "a b", "a;b", "插件"] {
            assert!(parse(json!({"name": name, "version": "1.0.0"})).is_err(), "{name}");
        }
        for version in [json!(null), json!(1), json!(""), json!("1/../2"), json!("--x")] {
            assert!(parse(json!({"name": "a", "version": version})).is_err(), "{version}");
        }
        assert!(parse(json!({"name": "@a-b/C.d_e", "version": "1.0.0-rc.1+b"})).is_ok());
    }

    #[test]
    fn reads_the_dsh_fields() {
        let with = |dsh| parse(json!({"name": "a", "version": "1.0.0", "dsh": dsh})).unwrap();
        assert_eq!(with(json!({"bundle": {"patch": "a.yml"}})).bundle_patches(), ["a.yml"]);
        assert_eq!(with(json!({"bundle": {"patch": ["a.yml", "b.yml"]}})).bundle_patches(), ["a.yml", "b.yml"]);
        assert!(with(json!({"client": {"platform": "web"}})).has_client());
        assert!(!with(json!(7)).has_client());
    }

    proptest! {
        #![proptest_config(crate::support::seeded())]

        #[test]
        fn never_panics(bytes: Vec<u8>, name in ".*", version in ".*") {
            let _ = Manifest::parse(&bytes, "p");
            let _ = parse(json!({"name": name, "version": version}));
        }
    }
}
