//! A build's installed dependencies. They hold for as long as each file that the install read stays the same: the
//! lockfile and the manifest, and also a patch, a linked package or a schema that an install script looked at.

use futures_util::future::OptionFuture;
use serde::{Deserialize, Serialize};
use tokio::fs::File;

use crate::lifecycle::stages::pack_dir::{OWN_FOLDERS, SOURCE};
use crate::sandbox::protocol::{DigestFiles, FileUse, MarkUnread};
use crate::sandbox::{Command, Sandbox, UploadMode};
use crate::support::cache::Folder;
use crate::support::diagnostic::Diagnostic;

const ARCHIVE: &str = "dependencies.tar";

pub struct Dependencies<'a> {
    pub sandbox: &'a Sandbox,
    /// In the sandbox. It holds the source, and the build's home and tools.
    pub pack_dir: &'a str,
    pub folder: &'a Folder,
}

#[derive(Serialize, Deserialize)]
struct Inputs {
    paths: Vec<String>,
    digest: String,
}

/// Does the slow part of restoring them, in a sandbox that waits for a build.
pub async fn unpack_ahead(sandbox: &Sandbox, folder: Option<&Folder>) -> Result<(), Diagnostic> {
    let Some((archive, inputs)) = OptionFuture::from(folder.map(open)).await.flatten() else { return Ok(()) };
    sandbox.agent.upload_file(archive, &waiting_place(sandbox, &inputs), UploadMode::Archive).await
}

fn waiting_place(sandbox: &Sandbox, inputs: &Inputs) -> String {
    format!("{}/dependencies-{}", sandbox.places.work, inputs.digest)
}

/// The file stays the sealed one, even if another run replaces it afterwards.
async fn open(folder: &Folder) -> Option<(File, Inputs)> {
    let _lock = folder.lock(|| {}).await.ok()?;
    File::open(folder.path.join(ARCHIVE)).await.ok().zip(folder.open())
}

impl Dependencies<'_> {
    /// Returns whether they were there, and still hold.
    pub async fn restore(&self) -> Result<bool, Diagnostic> {
        let Some((archive, inputs)) = open(self.folder).await else { return Ok(false) };
        if self.digest(inputs.paths.clone()).await.ok().as_ref() != Some(&inputs.digest) {
            return Ok(false);
        }
        let (Self { sandbox, pack_dir, .. }, waiting) = (self, waiting_place(self.sandbox, &inputs));
        if sandbox.agent.list(&waiting).await.is_err() {
            return sandbox.agent.upload_file(archive, pack_dir, UploadMode::Archive).await.map(|()| true);
        }
        let argv = ["cp", "-al", "--remove-destination", ".", pack_dir].map(str::to_owned).to_vec();
        let linked = sandbox.run("link-dependencies", &Command { argv, cwd: waiting, ..Command::default() }).await?;
        Ok(linked.exit.is_success())
    }

    /// To be called just before the install. Returns what `keep` needs, or `None` if the files' times cannot be set.
    pub async fn mark(&self) -> Option<f64> {
        self.sandbox.agent.call(MarkUnread { paths: vec![self.source()] }).await.ok()
    }

    pub async fn keep(&self, since: f64) -> Result<(), Diagnostic> {
        let used = self.sandbox.agent.call(FileUse { path: self.source(), since }).await?;
        // Every install reads the manifest. If that does not show, the file system notes no reads.
        if !used.written.is_empty() || !used.read.iter().any(|path| path == "./package.json") {
            return Ok(());
        }
        let inputs = Inputs { digest: self.digest(used.read.clone()).await?, paths: used.read };
        let entries = used.dependencies.iter().map(|path| format!("{SOURCE}/{path}"));
        let entries = entries.chain(OWN_FOLDERS.map(str::to_owned)).collect();
        let _lock = self.folder.lock(|| {}).await?;
        self.folder.clear()?;
        self.sandbox.agent.download_entries(self.pack_dir, Some(entries), &self.folder.path.join(ARCHIVE)).await?;
        self.folder.seal(inputs)
    }

    async fn digest(&self, entries: Vec<String>) -> Result<String, Diagnostic> {
        self.sandbox.agent.call(DigestFiles { path: self.source(), entries }).await
    }

    fn source(&self) -> String {
        format!("{}/{SOURCE}", self.pack_dir)
    }
}
