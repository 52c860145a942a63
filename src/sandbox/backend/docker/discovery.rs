//! Finds the engine as the docker CLI does.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::files::read_text;
use crate::support::process::{Env, home, variable};
use crate::support::text::sha256;

const SOCKETS_IN_HOME: [&str; 6] = [
    ".docker/run/docker.sock",
    ".docker/desktop/docker.sock",
    ".colima/default/docker.sock",
    ".orbstack/run/docker.sock",
    ".rd/docker.sock",
    ".local/share/containers/podman/machine/podman.sock",
];
/// In the user's own temporary directory, since Podman 5.
const PODMAN_ON_MACOS: &str = "podman/podman-machine-default-api.sock";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub address: String,
    /// The folder of `ca.pem`, `cert.pem` and `key.pem`.
    pub certificates: Option<PathBuf>,
    /// The setting that named it, if the user chose it.
    pub chosen_by: Option<String>,
}

/// The docker CLI's own settings.
pub fn client_config(env: &Env) -> PathBuf {
    config_folder(env).join("config.json")
}

fn config_folder(env: &Env) -> PathBuf {
    variable(env, "DOCKER_CONFIG").map_or_else(|| home(env).unwrap_or(Path::new("")).join(".docker"), PathBuf::from)
}

/// The one engine that the user chose, or else the usual sockets that exist.
pub fn candidates(env: &Env) -> Result<Vec<Endpoint>, String> {
    let (variable, home, config) = (|name| variable(env, name), home(env).unwrap_or(Path::new("")), config_folder(env));

    if let Some(address) = variable("DOCKER_HOST") {
        let certificates = variable("DOCKER_TLS_VERIFY")
            .map(|_| variable("DOCKER_CERT_PATH").map_or_else(|| config.clone(), PathBuf::from));
        return Ok(vec![Endpoint {
            address: address.to_owned(),
            certificates,
            chosen_by: Some("DOCKER_HOST".to_owned()),
        }]);
    }
    let context =
        variable("DOCKER_CONTEXT").map(str::to_owned).or_else(|| text_at(&client_config(env), "/currentContext"));
    if let Some(name) = context.filter(|name| name != "default") {
        return Ok(vec![from_context(&config, &name)?]);
    }
    if cfg!(windows) {
        return Ok(vec![found("npipe:////./pipe/docker_engine".to_owned())]);
    }
    let runtime = variable("XDG_RUNTIME_DIR").map(Path::new);
    let sockets = [PathBuf::from("/var/run/docker.sock")]
        .into_iter()
        .chain(runtime.map(|folder| folder.join("docker.sock")))
        .chain(SOCKETS_IN_HOME.map(|socket| home.join(socket)))
        .chain(runtime.map(|folder| folder.join("podman/podman.sock")))
        .chain(
            variable("TMPDIR")
                .map(|folder| Path::new(folder).join(PODMAN_ON_MACOS))
                .filter(|_| cfg!(target_os = "macos")),
        )
        .chain([PathBuf::from("/run/podman/podman.sock")]);
    Ok(sockets.filter(|socket| socket.exists()).map(|socket| found(format!("unix://{}", socket.display()))).collect())
}

/// Why there is no engine, if the user has named none and none listens in the usual places.
pub fn absence(env: &Env) -> Option<String> {
    let mut reason = "no Docker engine was found".to_owned();
    for Endpoint { address, chosen_by, .. } in candidates(env).ok()? {
        let socket = address.strip_prefix("unix://").filter(|_| chosen_by.is_none())?;
        reason = format!("the Docker engine at {socket} cannot be used ({})", knock(socket).err()?.kind());
    }
    Some(reason)
}

#[cfg(unix)]
fn knock(socket: &str) -> std::io::Result<()> {
    std::os::unix::net::UnixStream::connect(socket).map(drop)
}

#[cfg(not(unix))]
fn knock(_: &str) -> std::io::Result<()> {
    Ok(())
}

fn found(address: String) -> Endpoint {
    Endpoint { address, certificates: None, chosen_by: None }
}

fn from_context(config: &Path, name: &str) -> Result<Endpoint, String> {
    let id = sha256(name);
    let address = text_at(&config.join("contexts/meta").join(&id).join("meta.json"), "/Endpoints/docker/Host")
        .ok_or_else(|| format!("the Docker context `{name}` does not exist"))?;
    let certificates = Some(config.join("contexts/tls").join(id).join("docker")).filter(|folder| folder.exists());
    Ok(Endpoint { address, certificates, chosen_by: Some(format!("the Docker context `{name}`")) })
}

fn text_at(file: &Path, pointer: &str) -> Option<String> {
    let json: Value = serde_json::from_str(&read_text(file).ok()?).ok()?;
    json.pointer(pointer)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn home_with_context() -> tempfile::TempDir {
        let home = tempfile::tempdir().unwrap();
        let meta = home.path().join(".docker/contexts/meta").join(sha256("remote"));
        fs::create_dir_all(&meta).unwrap();
        fs::write(meta.join("meta.json"), r#"{"Endpoints":{"docker":{"Host":"tcp://engine.invalid:2375"}}}"#).unwrap();
        fs::write(home.path().join(".docker/config.json"), r#"{"currentContext":"remote"}"#).unwrap();
        home
    }

    fn discover(home: &Path, variables: &[(&str, &str)]) -> Result<Vec<Endpoint>, String> {
        let home = [("HOME", home.to_str().unwrap())];
        candidates(&home.iter().chain(variables).map(|(name, value)| (name.to_string(), value.to_string())).collect())
    }

    #[test]
    fn docker_host_wins_and_brings_its_certificates() {
        let home = home_with_context();
        let variables = [("DOCKER_HOST", "tcp://other.invalid:2376"), ("DOCKER_TLS_VERIFY", "1")];
        let [endpoint] = discover(home.path(), &variables).unwrap().try_into().unwrap();
        assert_eq!(endpoint.address, "tcp://other.invalid:2376");
        assert_eq!(endpoint.certificates, Some(home.path().join(".docker")));
    }

    #[test]
    fn the_current_context_is_the_only_candidate() {
        let home = home_with_context();
        let [endpoint] = discover(home.path(), &[]).unwrap().try_into().unwrap();
        assert_eq!(endpoint.address, "tcp://engine.invalid:2375");
    }

    #[test]
    fn a_context_that_does_not_exist_is_an_error() {
        let home = home_with_context();
        let error = discover(home.path(), &[("DOCKER_CONTEXT", "gone")]).unwrap_err();
        assert_eq!(error, "the Docker context `gone` does not exist");
    }

    #[cfg(unix)]
    #[test]
    fn the_default_context_falls_back_on_sockets_that_exist() {
        let home = home_with_context();
        let socket = home.path().join(".colima/default/docker.sock");
        fs::create_dir_all(socket.parent().unwrap()).unwrap();
        fs::write(&socket, "").unwrap();
        let endpoints = discover(home.path(), &[("DOCKER_CONTEXT", "default")]).unwrap();
        assert!(endpoints.contains(&found(format!("unix://{}", socket.display()))));
    }
}
