//! Which registry serves a package, and with what credential.
//!
//! The project's `.npmrc` belongs to the plugin. It may choose registries and bring credentials for them. It may not
//! change proxies or certificate checks, which would expose the user's tokens, nor send variables to its own servers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

use super::npmrc::{self, Layer, Layers, merge};
use super::proxy::Proxies;
use super::{Env, Transport, expand_home, find_program, home, pnpm, variable};
use crate::gateway::fault::Failure;
use crate::gateway::source::{Credential, Source, parse_base, prefix_of, url_secrets};

/// A plugin could otherwise declare common words secret, and have them blanked out of its report.
const SHORTEST_PROJECT_SECRET: usize = 12;

pub struct NpmConfig {
    env: Env,
    npm: Layers,
    pnpm: Layers,
    /// As written: whether it may be expanded depends on the registry.
    project: Layer,
    /// A file that cannot be read may name the registry, so no other is asked in its place.
    unreadable: Option<Failure>,
}

impl NpmConfig {
    pub fn load(env: &Env, project_dir: Option<&Path>) -> NpmConfig {
        let variables = npmrc::expand_all(&npmrc::from_env(env, "npm_config_"), env);
        let user_file = variables.get("userconfig").map(|path| expand_home(path, env));
        let user = npmrc::expand_all(&npmrc::read(user_file.or_else(|| Some(home(env)?.join(".npmrc")))), env);
        let global = npmrc::expand_all(&npmrc::read(global_file(&merge([&user, &variables]), env)), env);
        let project = npmrc::read(project_dir.map(|directory| directory.join(".npmrc")));
        let (pnpm, unreadable) = pnpm::load(env);
        NpmConfig { env: env.clone(), npm: Layers { files: vec![global, user], variables }, pnpm, project, unreadable }
    }

    /// The user's own layers, from the weakest. pnpm's win over npm's, since pnpm is what installs plugins.
    fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.npm.files.iter().chain(&self.pnpm.files).chain([&self.npm.variables, &self.pnpm.variables])
    }

    /// The user's own settings, without the project's.
    fn own(&self) -> Layer {
        merge(self.layers())
    }

    /// The settings that win over the project's.
    fn overrides(&self) -> Layer {
        merge([&self.npm.variables, &self.pnpm.variables])
    }

    /// Whether the package manager's default can matter for this scope.
    pub fn needs_default(&self, scope: Option<&str>) -> bool {
        let key = self.registry_key(scope);
        let own = self.own();
        !own.contains_key("registry") && (!own.contains_key(&key) || self.project.contains_key(&key))
    }

    /// The registries that the user named, the package manager's default among them.
    pub fn named_registries(&self, default: Option<&Url>) -> Vec<Url> {
        let settings = self.layers().flatten();
        let configured = settings.filter(|(key, _)| is_registry_key(key)).filter_map(|(_, value)| parse_base(value));
        configured.chain(default.cloned()).collect()
    }

    pub fn source(&self, scope: Option<&str>, default: Option<&Url>) -> Result<Source, Failure> {
        self.unreadable.clone().map_or(Ok(()), Err)?;
        let named = self.named_registries(default);
        let url = self.registry_url(&self.registry_key(scope), default, &named)?;

        let project =
            if named.contains(&url) { npmrc::expand_all(&self.project, &self.env) } else { self.project.clone() };
        let mut brought = credentials(&project, scope);
        brought.retain(|credential| credential.coverage(&url).is_some());

        let theirs = credentials(&self.own(), scope);
        // Holding a token for a registry names it too. The prefix has no scheme, so the project must not pick http.
        let has_token = url.scheme() == "https" && theirs.iter().any(|credential| credential.coverage(&url).is_some());
        if !has_token && !named.iter().any(|registry| registry.origin() == url.origin()) {
            return Ok(Source::untrusted(&url, brought));
        }
        // The old form without a prefix is for the main registry of the package manager that it was written for.
        let unprefixed = [&self.npm, &self.pnpm].into_iter().filter_map(|layers| {
            let settings = layers.merged();
            let main = settings.get("registry").and_then(|text| parse_base(text)).or_else(|| default.cloned())?;
            Some(Credential { prefix: prefix_of(&main), authorization: authorization(&settings, "")? })
        });
        let all = unprefixed.chain(theirs).chain(brought).chain(credentials(&self.overrides(), scope));
        Ok(Source::named_by_user(&url, all.collect(), &named))
    }

    fn registry_key(&self, scope: Option<&str>) -> String {
        let is_set = |key: &String| self.layers().chain([&self.project]).any(|layer| layer.contains_key(key));
        scope.map(|scope| format!("{scope}:registry")).filter(is_set).unwrap_or_else(|| "registry".into())
    }

    fn registry_url(&self, key: &str, default: Option<&Url>, named: &[Url]) -> Result<Url, Failure> {
        if let Some(text) = self.project.get(key).filter(|_| !self.overrides().contains_key(key)) {
            let expanded = parse_base(&npmrc::expand(text, &self.env)).filter(|url| named.contains(url));
            return expanded.or_else(|| parse_base(text)).ok_or_else(|| {
                Failure::configuration(format!(
                    "`{key}` in the project's .npmrc must be an HTTP URL, and may use variables only to name a \
                     registry from your own configuration"
                ))
            });
        }
        match self.own().get(key) {
            Some(text) => parse_base(text).ok_or_else(|| {
                Failure::configuration(format!(
                    "the `{key}` setting of npm or pnpm is not an HTTP URL, or uses an unset variable"
                ))
            }),
            None => default.cloned().ok_or_else(|| {
                Failure::configuration(
                    "no registry is configured, and npm, pnpm and yarn gave none: set npm_config_registry",
                )
            }),
        }
    }

    pub fn transport(&self) -> Transport {
        let own = self.own();
        let get = |key: &str| own.get(key).map(String::as_str).filter(|value| !matches!(*value, "" | "null" | "false"));
        let (plain, secure) = (get("proxy"), get("https-proxy"));
        let bypass = get("noproxy").or(get("no-proxy"));
        let mut transport =
            Transport::new(&self.env, Proxies::new(&self.env, plain.or(secure), secure.or(plain), bypass));
        transport.verifies_certificates = own.get("strict-ssl").is_none_or(|value| value != "false");
        transport.ca_file = get("cafile").map(|path| expand_home(path, &self.env));
        transport.ca_text = get("ca").map(|text| text.replace("\\n", "\n"));
        if let Some(limit) = get("fetch-timeout").and_then(|text| text.parse().ok()) {
            // Zero means no limit to npm.
            transport.stall = if limit == 0 { Duration::MAX } else { Duration::from_millis(limit) };
        }
        transport
    }

    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = secrets_in(&npmrc::expand_all(&self.project, &self.env));
        secrets.retain(|secret| secret.len() >= SHORTEST_PROJECT_SECRET);
        secrets.extend(self.layers().flat_map(secrets_in));
        secrets.extend(Proxies::secrets(&self.env));
        secrets
    }
}

fn is_registry_key(key: &str) -> bool {
    key == "registry" || (key.starts_with('@') && key.ends_with(":registry"))
}

/// Found as npm finds it, but without running npm.
fn global_file(settings: &Layer, env: &Env) -> Option<PathBuf> {
    if let Some(path) = settings.get("globalconfig") {
        return Some(expand_home(path, env));
    }
    if let Some(prefix) = settings.get("prefix").map(String::as_str).or_else(|| variable(env, "PREFIX")) {
        return Some(expand_home(prefix, env).join("etc/npmrc"));
    }
    if cfg!(windows) {
        return Some(Path::new(variable(env, "APPDATA")?).join("npm/etc/npmrc"));
    }
    let node = dunce::canonicalize(find_program("node", env)?).ok()?;
    let prefix = node.parent()?.parent()?;
    let path = prefix.join("etc/npmrc");
    // Distributions that install to /usr move the file.
    Some(if prefix == Path::new("/usr") && !path.exists() { PathBuf::from("/etc/npmrc") } else { path })
}

/// pnpm can tie a credential to a scope, as in `//host/:@scope:_authToken`. Such a one sorts later, and so wins.
fn credentials(layer: &Layer, scope: Option<&str>) -> Vec<Credential> {
    let prefixes: BTreeSet<_> = layer.keys().filter_map(|key| Some(key.rsplit_once(':')?.0)).collect();
    let credential = |prefix: &str| {
        let place = scope.and_then(|scope| prefix.strip_suffix(scope)?.strip_suffix(':')).unwrap_or(prefix);
        Some(Credential { prefix: place.to_owned(), authorization: authorization(layer, &format!("{prefix}:"))? })
    };
    prefixes.into_iter().filter(|prefix| prefix.starts_with("//")).filter_map(credential).collect()
}

fn authorization(layer: &Layer, key_prefix: &str) -> Option<String> {
    let get = |field: &str| layer.get(&format!("{key_prefix}{field}")).filter(|value| is_filled_in(value));
    if let Some(token) = get("_authtoken") {
        return Some(format!("Bearer {}", token.trim()));
    }
    let from_parts = || Some(BASE64_STANDARD.encode(format!("{}:{}", get("username")?, decode(get("_password")?)?)));
    Some(format!("Basic {}", get("_auth").cloned().or_else(from_parts)?))
}

fn is_filled_in(value: &str) -> bool {
    !value.is_empty() && !value.contains("${")
}

fn decode(encoded: &str) -> Option<String> {
    let bytes = base64::prelude::BASE64_STANDARD_NO_PAD.decode(encoded.trim().trim_end_matches('=')).ok()?;
    String::from_utf8(bytes).ok()
}

fn secrets_in(layer: &Layer) -> Vec<String> {
    let mut secrets = Vec::new();
    for (key, value) in layer.iter().filter(|(_, value)| is_filled_in(value)) {
        let password = |pair: String| Some(pair.split_once(':')?.1.to_owned());
        match key.rsplit(':').next().unwrap_or_default() {
            "_authtoken" | "key" => secrets.push(value.trim().to_owned()),
            "_auth" => secrets.extend([Some(value.clone()), decode(value).and_then(password)].into_iter().flatten()),
            "_password" => secrets.extend([Some(value.clone()), decode(value)].into_iter().flatten()),
            "registry" | "proxy" | "https-proxy" => secrets.extend(url_secrets(value)),
            _ => {}
        }
    }
    let as_sent =
        credentials(layer, None).into_iter().filter_map(|it| Some(it.authorization.split_once(' ')?.1.to_owned()));
    secrets.extend(as_sent);
    secrets
}
