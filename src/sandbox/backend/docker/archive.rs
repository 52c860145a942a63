//! Moves images between the engine and a file.

use std::collections::HashMap;
use std::path::Path;

use bollard::errors::Error;
use bollard::query_parameters::{ImportImageOptions, ListImagesOptions};
use futures_util::TryStreamExt;
use tokio::fs::File;
use tokio::io::{AsyncWriteExt, BufWriter};
use tokio_util::io::ReaderStream;

use super::engine::{Engine, ask, failed};
use super::podman::short_name;
use crate::support::diagnostic::Diagnostic;

const CHUNK_BYTES: usize = 1024 * 1024;

impl Engine {
    /// Full names, such as `repository:tag`, sorted.
    pub async fn tags_starting_with(&self, prefix: &str) -> Result<Vec<String>, Diagnostic> {
        let filters = Some(HashMap::from([("reference".to_owned(), vec![format!("{prefix}*")])]));
        let options = ListImagesOptions { filters, ..Default::default() };
        let images = ask("list images", self.docker.list_images(Some(options))).await?;
        let tags = images.iter().flat_map(|image| &image.repo_tags).map(|tag| short_name(tag));
        let mut tags: Vec<_> = tags.filter(|tag| tag.starts_with(prefix)).map(str::to_owned).collect();
        tags.sort();
        Ok(tags)
    }

    pub async fn export_images(&self, names: &[&str], archive: &Path) -> Result<(), Diagnostic> {
        let export = async {
            let mut file = BufWriter::with_capacity(CHUNK_BYTES, File::create(archive).await?);
            let mut chunks = std::pin::pin!(self.docker.export_images(names));
            while let Some(chunk) = chunks.try_next().await? {
                file.write_all(&chunk).await?;
            }
            Ok::<_, Error>(file.flush().await?)
        };
        export.await.map_err(|error| failed(&format!("export images to {}", archive.display()), error))
    }

    pub async fn import_images(&self, archive: &Path) -> Result<(), Diagnostic> {
        let import = async {
            let body = bollard::body_try_stream(ReaderStream::with_capacity(File::open(archive).await?, CHUNK_BYTES));
            let options = ImportImageOptions { quiet: true, ..Default::default() };
            self.docker.import_image(options, body, None).try_for_each(|_| async { Ok(()) }).await
        };
        import.await.map_err(|error| failed(&format!("import images from {}", archive.display()), error))
    }
}
