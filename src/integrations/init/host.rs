//! The host that a new scenario pins.

use std::time::Duration;

use tokio::time::timeout;

use crate::dsh::{Declaration, NPM_PACKAGE, choose_host};
use crate::gateway::{Gateway, Settings};
use crate::plugin::Manifest;
use crate::scenario::{Dsh, HostOrigin};
use crate::support::diagnostic::Diagnostic;
use crate::support::process::{block_on, environment, say};
use crate::support::redact::Redactor;

/// For when the registry cannot say: the newest release on npm that dsh-test has been run on.
const KNOWN_HOST: &str = "0.1.0-rc.8";
/// With no network, `init` should not sit through every retry.
const FIRST_ANSWER: Duration = Duration::from_secs(5);

/// The host that a run would choose. It comes from the registry, or else the cache, or else is assumed.
pub fn default_host(manifest: &Manifest, offline: bool) -> Result<Dsh, Diagnostic> {
    let (env, declaration) = (environment(), Declaration::of(manifest));
    let gateway = |offline| Gateway::new(Settings::for_hosts(crate::support::cache::root(&env), offline, env.clone()));
    let chosen = block_on(async {
        let online = gateway(false);
        let answers = !offline && matches!(timeout(FIRST_ANSWER, online.check_npm(NPM_PACKAGE)).await, Ok(Ok(_)));
        let gateway = if answers { online } else { gateway(true) };
        let chosen = choose_host(&gateway, declaration.as_ref(), &|notice| say(format!("note: {notice}"))).await;
        Ok(chosen.map_err(|problem| match answers {
            true => Redactor::new(gateway.secrets()).redact(problem.headline()).to_string(),
            false if offline => "the cache holds no release of DSH that suits".to_owned(),
            false => "the registry does not answer".to_owned(),
        }))
    })?;
    Ok(chosen.unwrap_or_else(|cause| {
        let suits = declaration.is_none_or(|declaration| declaration.covers(KNOWN_HOST) == Some(true));
        let version = if suits { KNOWN_HOST } else { "latest" };
        say(format!("note: {cause}, so the scenario names DSH {version}; --dsh names another"));
        Dsh { version: version.to_owned(), from: HostOrigin::Npm }
    }))
}
