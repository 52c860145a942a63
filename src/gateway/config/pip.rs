//! pip's settings, from its variables and its files.

use std::path::{Path, PathBuf};
use std::time::Duration;

use url::Url;

use super::proxy::Proxies;
use super::{Env, Transport, expand_home, home, read_settings_file, variable};
use crate::gateway::access::{parse_host, split_port};
use crate::gateway::fault::Failure;
use crate::gateway::source::{host_of, parse_base, url_secrets};

pub struct PipConfig {
    env: Env,
    /// Later settings override earlier ones.
    settings: Vec<Setting>,
}

struct Setting {
    section: String,
    key: String,
    value: String,
}

impl PipConfig {
    pub fn load(env: &Env) -> PipConfig {
        let mut settings: Vec<_> = files(env).iter().flat_map(|path| parse(&read_settings_file(path))).collect();
        // A command's own section beats `global` in whichever file.
        settings.sort_by_key(|setting| setting.section == "install");
        settings.extend(env.iter().filter(|(_, value)| !value.is_empty()).filter_map(|(name, value)| {
            Some(Setting {
                section: "install".into(),
                key: normalise(name.strip_prefix("PIP_")?),
                value: value.clone(),
            })
        }));
        PipConfig { env: env.clone(), settings }
    }

    fn get(&self, key: &str) -> Option<&str> {
        let applies =
            |setting: &&Setting| setting.key == key && matches!(setting.section.as_str(), "global" | "install");
        self.settings.iter().rfind(applies).map(|setting| setting.value.trim()).filter(|value| !value.is_empty())
    }

    pub fn index_url(&self) -> Result<Option<Url>, Failure> {
        let parse =
            |text| parse_base(text).ok_or_else(|| Failure::configuration("pip's `index-url` is not an HTTP URL"));
        self.get("index-url").map(parse).transpose()
    }

    pub fn transport(&self) -> Transport {
        let proxy = self.get("proxy");
        let mut transport = Transport::new(&self.env, Proxies::new(&self.env, proxy, proxy, None));
        let bundle = self.get("cert").or_else(|| variable(&self.env, "REQUESTS_CA_BUNDLE"));
        transport.ca_file = bundle.map(|path| expand_home(path, &self.env));
        let limit = self.get("timeout").or(self.get("default-timeout"));
        let limit = limit.and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok());
        transport.stall = limit.filter(|limit| !limit.is_zero()).unwrap_or(transport.stall);
        // Everything is fetched through the index, so not verifying it leaves nothing else worth verifying.
        let index = self.index_url().ok().flatten().as_ref().and_then(host_of);
        let mut unverified = self.get("trusted-host").unwrap_or_default().split_whitespace();
        transport.verifies_certificates =
            index.is_none() || !unverified.any(|it| parse_host(split_port(it).0) == index);
        transport
    }

    pub fn secrets(&self) -> Vec<String> {
        let holds_urls = |key: &str| matches!(key, "index" | "index-url" | "extra-index-url" | "find-links" | "proxy");
        let settings = self.settings.iter().filter(|setting| holds_urls(&setting.key));
        settings.flat_map(|setting| setting.value.split_whitespace()).flat_map(url_secrets).collect()
    }
}

/// In the order in which pip loads them.
fn files(env: &Env) -> Vec<PathBuf> {
    let explicit = variable(env, "PIP_CONFIG_FILE");
    if matches!(explicit, Some("/dev/null" | "nul")) {
        return Vec::new();
    }
    let under = |name: &str, rest: &str| variable(env, name).map(|directory| Path::new(directory).join(rest));
    let in_home = |rest: &str| home(env).map(|home| home.join(rest));
    let system = variable(env, "XDG_CONFIG_DIRS").unwrap_or("/etc/xdg").split(':');
    let mut directories: Vec<_> = system.map(|directory| Some(Path::new(directory).join("pip"))).collect();
    directories.extend([
        Some("/etc".into()),
        Some("/Library/Application Support/pip".into()),
        under("PROGRAMDATA", "pip"),
    ]);
    if !explicit.is_some_and(|path| Path::new(path).exists()) {
        directories.extend([
            in_home(if cfg!(windows) { "pip" } else { ".pip" }),
            under("XDG_CONFIG_HOME", "pip").or_else(|| in_home(".config/pip")),
            in_home("Library/Application Support/pip"),
            under("APPDATA", "pip"),
        ]);
    }
    directories.push(variable(env, "VIRTUAL_ENV").map(PathBuf::from));
    let name = if cfg!(windows) { "pip.ini" } else { "pip.conf" };
    let found = directories.into_iter().flatten().filter(|directory| directory.is_absolute());
    found.map(|directory| directory.join(name)).chain(explicit.map(PathBuf::from)).collect()
}

fn parse(text: &str) -> Vec<Setting> {
    let mut settings: Vec<Setting> = Vec::new();
    let mut section = "";
    // The indentation of the last key: a line indented further continues its value.
    let mut key_indent = usize::MAX;
    for line in text.lines() {
        let content = line.trim();
        let indent = line.len() - line.trim_start().len();
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        if let Some(last) = settings.last_mut().filter(|_| indent > key_indent) {
            last.value.push_str(&format!("\n{content}"));
        } else if let Some(name) = content.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            (section, key_indent) = (name, usize::MAX);
        } else if let Some((key, value)) = content.split_once(['=', ':']) {
            key_indent = indent;
            settings.push(Setting { section: section.to_owned(), key: normalise(key), value: value.trim().to_owned() });
        }
    }
    settings
}

fn normalise(key: &str) -> String {
    key.trim().to_ascii_lowercase().replace('_', "-")
}
