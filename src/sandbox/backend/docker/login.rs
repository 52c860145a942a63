//! Finds the login for an image's registry as the docker CLI does: in its `config.json`, or from a credential helper.

use std::path::Path;
use std::time::Duration;

use bollard::auth::DockerCredentials;
use docker_credential::{CredentialRetrievalError as Failure, DockerCredential};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::support::files::read_text;

/// The name under which `docker login` stores Docker Hub's login.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";
/// A helper may wait for the user to unlock a keychain.
const HELPER_WAIT: Duration = Duration::from_secs(60);

/// `None` if the user has no login there. The error says why one could not be looked for.
pub async fn login(config: &Path, image: &str) -> Result<Option<DockerCredentials>, String> {
    if !config.exists() {
        return Ok(None);
    }
    let (text, server) = (read_text(config).map_err(|problem| problem.message)?, registry(image).to_owned());
    if text.trim().is_empty() {
        return Ok(None);
    }
    let login = DockerCredentials { serveraddress: Some(server.clone()), ..Default::default() };
    let lookup = spawn_blocking(move || docker_credential::get_credential_from_reader(text.as_bytes(), &server));
    let Ok(Ok(found)) = timeout(HELPER_WAIT, lookup).await else {
        return Err(format!("the credential helper that {} names did not answer", config.display()));
    };
    match found {
        Ok(DockerCredential::IdentityToken(token)) => {
            Ok(Some(DockerCredentials { identitytoken: Some(token), ..login }))
        }
        Ok(DockerCredential::UsernamePassword(name, password)) => {
            Ok(Some(DockerCredentials { username: Some(name), password: Some(password), ..login }))
        }
        Err(Failure::NoCredentialConfigured) => Ok(None),
        Err(Failure::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => Ok(None),
        // What it printed may hold a credential.
        Err(Failure::HelperFailure { helper, .. }) => Err(format!("{helper} failed")),
        Err(Failure::HelperCommunicationError | Failure::MalformedHelperResponse) => {
            Err(format!("the credential helper that {} names is missing or broken", config.display()))
        }
        Err(_) => Err(format!("{} is not a valid Docker configuration", config.display())),
    }
}

fn registry(image: &str) -> &str {
    match image.split_once('/') {
        Some(("docker.io" | "index.docker.io", _)) => DOCKER_HUB,
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => host,
        _ => DOCKER_HUB,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_names_its_registry_only_by_a_host() {
        for image in ["node:24.1", "library/node:24", "docker.io/library/node"] {
            assert_eq!(registry(image), DOCKER_HUB);
        }
        for host in ["mirror.invalid", "localhost", "mirror:5000"] {
            assert_eq!(registry(&format!("{host}/team/node:24")), host);
        }
    }

    #[tokio::test]
    async fn a_configuration_is_read_as_editors_save_it() {
        let folder = tempfile::tempdir().unwrap();
        let config = folder.path().join("config.json");
        assert_eq!(login(&config, "node").await, Ok(None));
        let user_in = async |text: &str| {
            std::fs::write(&config, text).unwrap();
            login(&config, "node").await.map(|found| found.and_then(|it| it.username))
        };
        let saved = "\u{feff}{\r\n\"auths\": {\"https://index.docker.io/v1/\": {\"auth\": \"bWU6d29yZA==\"}}}\r\n";
        assert_eq!(user_in(saved).await, Ok(Some("me".to_owned())));
        assert_eq!(user_in("\n").await, Ok(None));
        assert_eq!(user_in(r#"{"auths": {"other.invalid": {"auth": "bWU6d29yZA=="}}}"#).await, Ok(None));
        assert!(user_in("{,}").await.unwrap_err().ends_with("config.json is not a valid Docker configuration"));
    }
}
