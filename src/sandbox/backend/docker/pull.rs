//! Pulls an image with the user's login, and says how far it has come.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE;
use bollard::Docker;
use bollard::auth::DockerCredentials;
use bollard::models::CreateImageInfo;
use bollard::query_parameters::CreateImageOptions;
use futures_util::TryStreamExt;

use super::engine::{Engine, describe};
use super::login::login;
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::text::size;

/// Without a terminal each announcement is a line of the log.
const ANNOUNCEMENT_GAP: Duration = Duration::from_secs(5);

impl Engine {
    pub async fn pull(&self, name: &str, announce: &dyn Fn(&str)) -> Result<(), Diagnostic> {
        announce(&format!("pulling {name}"));
        // A public image needs no login, so a broken helper matters only if the pull fails.
        let login = login(&self.client_config, name).await;
        let docker = with_login(self.docker.clone(), login.as_ref().ok().and_then(Option::as_ref));
        // Without a tag the engine would pull every tag.
        let is_tagged = name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
        let from_image = Some(if is_tagged { name.to_owned() } else { format!("{name}:latest") });
        let mut progress = Progress::default();
        let pull = docker.create_image(Some(CreateImageOptions { from_image, ..Default::default() }), None, None);
        let pull = pull.try_for_each(|update| {
            if let Some(text) = progress.record(update, Instant::now()) {
                announce(&format!("pulling {name}: {text}"));
            }
            std::future::ready(Ok(()))
        });
        pull.await.map_err(|error| {
            let login = match login {
                Ok(Some(_)) => "your Docker login for its registry was sent".to_owned(),
                Ok(None) => "no login was sent, since Docker has none for its registry".to_owned(),
                Err(cause) => format!("no login was sent, since {cause}"),
            };
            Code::EngineBaseImage.because(format!("cannot pull the base image {name}: {}\n{login}", describe(error)))
        })
    }
}

/// Bollard would encode the login in standard base64. Engines read the URL-safe kind, and so lose some passwords.
fn with_login(docker: Docker, login: Option<&DockerCredentials>) -> Docker {
    let header = login.map(|login| URL_SAFE.encode(serde_json::json!(login).to_string()));
    let Some(header) = header.and_then(|text| hyper::header::HeaderValue::try_from(text).ok()) else { return docker };
    docker.with_request_modifier(move |mut request| {
        request.headers_mut().insert("x-registry-auth", header.clone());
        request
    })
}

#[derive(Default)]
struct Progress {
    layers: BTreeMap<String, Layer>,
    announced: Option<Instant>,
}

#[derive(Default)]
struct Layer {
    received: u64,
    size: u64,
    is_here: bool,
}

impl Progress {
    /// Returns what to announce: when a layer has arrived, and now and then between.
    fn record(&mut self, update: CreateImageInfo, now: Instant) -> Option<String> {
        // The first update has the tag for an id.
        let status = update.status.filter(|status| !status.starts_with("Pulling from"))?;
        let layer = self.layers.entry(update.id?).or_default();
        let bytes = |count: Option<i64>| count.and_then(|count| u64::try_from(count).ok()).unwrap_or_default();
        let is_due = self.announced.is_none_or(|then| now - then >= ANNOUNCEMENT_GAP);
        let is_news = match (status.as_str(), update.progress_detail) {
            ("Downloading", Some(detail)) => {
                (layer.received, layer.size) = (bytes(detail.current), bytes(detail.total));
                is_due
            }
            ("Download complete" | "Pull complete" | "Already exists", _) => {
                layer.received = layer.received.max(layer.size);
                !std::mem::replace(&mut layer.is_here, true)
            }
            _ => false,
        };
        is_news.then(|| {
            self.announced = Some(now);
            let here = self.layers.values().filter(|layer| layer.is_here).count();
            let received = self.layers.values().fold(0, |sum: u64, layer| sum.saturating_add(layer.received));
            format!("{here} of {} layers, {} received", self.layers.len(), size(received))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn progress_is_announced_for_each_layer_and_seldom_between() {
        let (mut progress, start) = (Progress::default(), Instant::now());
        let updates = [
            (0, "24", "Pulling from library/node", 0),
            (0, "a", "Pulling fs layer", 0),
            (0, "b", "Waiting", 0),
            (1, "a", "Downloading", 1),
            (2, "a", "Downloading", 2),
            (7, "a", "Downloading", 7),
            (8, "a", "Download complete", 0),
            (9, "a", "Extracting", 3),
            (9, "a", "Pull complete", 0),
            (9, "b", "Already exists", 0),
        ];
        let announced = updates.into_iter().filter_map(|(second, id, status, megabytes)| {
            let detail = json!({ "current": megabytes * 1_000_000, "total": 9_000_000 });
            let update = json!({ "id": id, "status": status, "progressDetail": detail });
            progress.record(serde_json::from_value(update).unwrap(), start + Duration::from_secs(second))
        });
        assert_eq!(
            announced.collect::<Vec<_>>(),
            [
                "0 of 2 layers, 1.0 MB received",
                "0 of 2 layers, 7.0 MB received",
                "1 of 2 layers, 9.0 MB received",
                "2 of 2 layers, 9.0 MB received"
            ]
        );
    }
}
