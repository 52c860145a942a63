//! A host's images as files, for a CI cache to carry to the next machine.

use std::fs;
use std::path::PathBuf;

use crate::dsh::{host_name, recipe_digest};
use crate::sandbox::backend::docker::{Engine, tag};
use crate::scenario::Dsh;
use crate::support::cache::key;
use crate::support::diagnostic::{Code, Diagnostic};

const IMAGES_FILE: &str = "images.tar";
/// Holds the id of the base image. Written last, so that it marks a whole archive.
const BASE_FILE: &str = "base-image";

pub struct HostArchive<'a> {
    pub engine: &'a Engine,
    pub folder: PathBuf,
    pub base_image: &'a str,
}

impl HostArchive<'_> {
    /// The same for all archives, and their controls, that may serve this host.
    pub fn family(&self, dsh: &Dsh) -> String {
        let recipe = [&recipe_digest(), env!("SOURCE_DIGEST")];
        key(&[&dsh.to_string(), self.base_image, &key(&recipe)])
    }

    /// The engine's images of this version, with and without Chromium below them.
    pub async fn tags(&self, dsh: &Dsh) -> Result<Vec<String>, Diagnostic> {
        let prefix = tag(&host_name(dsh, ""));
        let mut tags = self.engine.tags_starting_with(&prefix).await?;
        // 1.0.0 must not match 1.0.0-rc.1.
        tags.retain(|tag| tag.strip_prefix(&prefix).is_some_and(|key| !key.contains('-')));
        Ok(tags)
    }

    /// Returns a name for the content. The base image goes along, since a host is found by the id of its base.
    pub async fn save(&self, dsh: &Dsh) -> Result<String, Diagnostic> {
        let (tags, base) = (self.tags(dsh).await?, self.engine.image(self.base_image).await?);
        let Some(base) = base.filter(|_| !tags.is_empty()) else {
            return Err(Code::EngineFailed.because(format!("the images of DSH {dsh} are no longer in the engine")));
        };
        let names: Vec<_> = tags.iter().map(String::as_str).chain([self.base_image]).collect();
        self.discard();
        let save = async {
            fs::create_dir_all(&self.folder).map_err(|error| Diagnostic::no_storage(&self.folder, &error))?;
            self.engine.export_images(&names, &self.folder.join(IMAGES_FILE)).await?;
            fs::write(self.folder.join(BASE_FILE), base.id)
                .map_err(|error| Diagnostic::no_storage(&self.folder, &error))
        };
        save.await.map(|()| key(&names)).inspect_err(|_| self.discard())
    }

    /// Consumes the archive. False if it was made on another base than the engine's, which loading would replace.
    pub async fn load(&self) -> Result<bool, Diagnostic> {
        let load = async {
            let saved_base = fs::read_to_string(self.folder.join(BASE_FILE))
                .map_err(|error| Code::EngineFailed.because(format!("the archive is incomplete: {error}")))?;
            if self.engine.image(self.base_image).await?.is_some_and(|base| base.id != saved_base) {
                return Ok(false);
            }
            self.engine.import_images(&self.folder.join(IMAGES_FILE)).await.map(|()| true)
        };
        let loaded = load.await;
        self.discard();
        loaded
    }

    fn discard(&self) {
        for file in [BASE_FILE, IMAGES_FILE] {
            let _ = fs::remove_file(self.folder.join(file));
        }
    }
}
