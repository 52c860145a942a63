//! What dsh-test has put in an engine.

use std::cmp::Reverse;
use std::collections::HashMap;

use bollard::errors::Error;
use bollard::models::ContainerSummaryStateEnum::{PAUSED, RUNNING};
use bollard::query_parameters::{ListImagesOptions, RemoveImageOptions};

use super::engine::{Engine, ask, labelled_containers};
use super::settings::{FACTS_LABEL, OWNER_LABEL};
use super::{container, owner, podman};
use crate::support::diagnostic::Diagnostic;

#[derive(Default)]
pub struct EngineResources {
    /// The newest first, so that each comes before the one that it is built on.
    pub images: Vec<HeldImage>,
    /// Containers whose run has died.
    pub orphans: Vec<Orphan>,
    /// Running containers whose run is alive, or on another machine.
    pub at_work: usize,
}

pub struct HeldImage {
    pub tag: String,
    /// Of its own layer, without those that it shares with the base image.
    pub bytes: u64,
}

pub struct Orphan {
    pub id: String,
    pub name: String,
}

impl Engine {
    /// A user's image inherits the label of the host that it is built on, so ours must be in `repository` as well.
    pub async fn resources(&self, repository: &str) -> Result<EngineResources, Diagnostic> {
        let mut resources = EngineResources::default();

        let filters = Some(HashMap::from([("label".to_owned(), vec![FACTS_LABEL.to_owned()])]));
        let options = ListImagesOptions { filters, ..Default::default() };
        let mut images = ask("list images", self.docker.list_images(Some(options))).await?;
        images.retain(|image| image.labels.contains_key(FACTS_LABEL));
        images.sort_by_key(|image| Reverse(image.created));
        for image in images {
            for tag in image.repo_tags.into_iter().filter(|tag| is_in(repository, tag)) {
                let layers = ask("measure an image", self.docker.image_history(&image.id)).await?;
                let bytes = layers.first().map_or(image.size, |top| top.size);
                resources.images.push(HeldImage { tag, bytes: u64::try_from(bytes).unwrap_or_default() });
            }
        }

        for found in labelled_containers(&self.docker).await? {
            // The label is empty on a container that a user has started from a host image.
            let owner = found.labels.and_then(|mut labels| labels.remove(OWNER_LABEL)).filter(|it| !it.is_empty());
            let (Some(owner), Some(id)) = (owner, found.id) else { continue };
            if owner::is_dead(&owner) {
                let name = found.names.into_iter().flatten().next().unwrap_or_else(|| id.clone());
                resources.orphans.push(Orphan { id, name: name.trim_start_matches('/').to_owned() });
            } else if matches!(found.state, Some(RUNNING | PAUSED)) {
                resources.at_work += 1;
            }
        }
        Ok(resources)
    }

    /// Removes the tag, and the image with its last tag. The engine refuses while a container needs it.
    pub async fn release_image(&self, HeldImage { tag, .. }: &HeldImage) -> Result<(), Diagnostic> {
        // Pruning would take a base image that has lost its tag, which is not ours.
        let options = RemoveImageOptions { noprune: true, ..Default::default() };
        let removal = async {
            match self.docker.remove_image(tag, Some(options), None).await {
                Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(()),
                other => other.map(drop),
            }
        };
        ask("remove it", removal).await
    }

    pub async fn remove_orphan(&self, orphan: &Orphan) -> Result<(), Diagnostic> {
        container::remove(&self.docker, &orphan.id).await
    }
}

fn is_in(repository: &str, tag: &str) -> bool {
    tag.rsplit_once(':').is_some_and(|(name, _)| podman::short_name(name) == repository)
}
