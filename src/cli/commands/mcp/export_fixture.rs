//! `dsh-test mcp export-fixture`.

use std::path::PathBuf;

use super::warn_of;
use crate::cassette::scrub;
use crate::cli::commands::printing::say;
use crate::files;
use crate::finding::Trouble;
use crate::render::mcp as render;

#[derive(clap::Args)]
pub struct Options {
    cassette: PathBuf,
    /// The directory of fixtures, which the copy may not leave
    #[arg(long, value_name = "DIR")]
    root: PathBuf,
    /// The copy's path in it
    #[arg(long, value_name = "NAME")]
    out: PathBuf,
    /// Replace a fixture of that name
    #[arg(long)]
    force: bool,
}

impl Options {
    pub fn run(self) -> Result<(), Trouble> {
        let root = files::absolute(&self.root)?;
        let (out, shown) = (root.join(&self.out), self.root.join(&self.out));
        let is_inside =
            files::destination(&out).zip(files::destination(&root)).is_some_and(|(out, root)| out.starts_with(root));
        if !is_inside {
            let cause = format!("{} leads outside {}", self.out.display(), self.root.display());
            return Err(Trouble::new(cause, "name a path that stays inside it once symlinks are followed"));
        }
        if out.exists() && !self.force {
            return Err(Trouble::new(format!("{} already exists", shown.display()), "pass --force to replace it"));
        }
        let scrubbed = scrub(&files::read(&self.cassette)?, &self.cassette)?;
        warn_of(&self.cassette, &scrubbed.warnings);
        if !scrubbed.leaks.is_empty() {
            let cause =
                format!("{} holds secrets:\n{}", self.cassette.display(), render::leaks(&scrubbed.leaks).trim_end());
            return Err(Trouble::new(cause, "run `dsh-test mcp redact` on it, and export the result"));
        }
        files::write(&out, &scrubbed.text).map(|()| say(format!("wrote {}", shown.display())))
    }
}
