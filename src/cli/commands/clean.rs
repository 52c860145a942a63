//! `dsh-test clean`: frees the space that runs have taken.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use super::printing::say;
use crate::cache_dir;
use crate::cli::{Refusal, environment, request, runtime};
use crate::finding::{Code, Problem};
use crate::host::IMAGE_REPOSITORY;
use crate::redact::Redactor;
use crate::render::size;
use crate::report::Verdict;
use crate::sandbox::{Engine, Holdings};

const EXAMPLES: &str = "\
Removes the host images, the containers of runs that have died, and the cache's entries. \
The base image and your reports stay. While a run uses the cache, nothing is removed.

Examples:
  dsh-test clean --dry-run    show what there is, and its size
  dsh-test clean              remove it";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Show what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

/// Prints each item as it goes, and counts.
struct Cleaner {
    is_dry: bool,
    freed: u64,
    removed: usize,
    kept: usize,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Refusal> {
        let env = environment();
        let root = request::cache_dir(&env);
        let _lease = if self.dry_run { None } else { Some(take_cache(&root)?) };
        let mut cleaner = Cleaner { is_dry: self.dry_run, freed: 0, removed: 0, kept: 0 };
        let runtime = runtime()?;
        runtime.block_on(cleaner.clean_cache(&root))?;
        let engine = runtime.block_on(cleaner.clean_engine(&env));

        say(match (cleaner.removed + cleaner.kept, self.dry_run) {
            (0, _) if engine.is_err() => "nothing to remove in the cache".to_owned(),
            (0, _) => "nothing to remove".to_owned(),
            (_, true) => format!("would free {}", size(cleaner.freed)),
            (_, false) => format!("freed {}", size(cleaner.freed)),
        });
        if self.dry_run && cache_dir::is_in_use(&root) {
            say("a run is using the cache, so nothing can be removed until it has ended");
        }
        match engine {
            Err(problem) => Err(Refusal {
                text: without_credentials(&format!("images and containers were not looked at: {problem}")),
                verdict: problem.code.verdict(),
            }),
            Ok(()) if cleaner.kept > 0 && !self.dry_run => Err(Refusal::machine(
                "not everything could be removed\nfix: see to the reason beside each item that was kept, then run again",
            )),
            Ok(()) => Ok(Verdict::Passed),
        }
    }
}

fn take_cache(root: &Path) -> Result<File, Refusal> {
    cache_dir::take(root).map_err(|error| unusable(root, &error))?.ok_or_else(|| {
        Refusal::machine(format!(
            "a run is using the cache in {}, so nothing was removed\nfix: run this again when it has ended",
            root.display()
        ))
    })
}

fn unusable(root: &Path, error: &std::io::Error) -> Refusal {
    let problem = Code::RunStorage.because(format!("cannot use the cache in {}: {error}", root.display()));
    Refusal::machine(problem.with_fix("check its owner and permissions, and the value of DSH_TEST_CACHE_DIR"))
}

fn without_credentials(text: &str) -> String {
    Redactor::new([]).redact(text)
}

impl Cleaner {
    async fn clean_cache(&mut self, root: &Path) -> Result<(), Refusal> {
        let shelves = cache_dir::survey(root).map_err(|error| unusable(root, &error))?;
        for shelf in shelves.iter().filter(|shelf| !shelf.entries.is_empty()) {
            let name = format!("{} in {}", shelf.holds, shelf.folder.display());
            self.remove(&name, Some(shelf.bytes), async { shelf.empty().map_err(|error| error.to_string()) }).await;
        }
        Ok(())
    }

    async fn clean_engine(&mut self, env: &BTreeMap<String, String>) -> Result<(), Problem> {
        let engine = Engine::connect(env).await?;
        let Holdings { images, orphans, at_work } = engine.holdings(IMAGE_REPOSITORY).await?;
        for orphan in &orphans {
            let removal = async { engine.remove_orphan(orphan).await.map_err(|problem| problem.message) };
            self.remove(&format!("container {}", orphan.name), None, removal).await;
        }
        for image in &images {
            let (name, bytes) = (format!("image {}", image.tag), Some(image.bytes));
            // A run with another cache directory shows only by its containers, and may need any image next.
            if at_work > 0 {
                self.keep(&name, bytes, "a run is using the engine");
            } else {
                let removal = async { engine.release_image(image).await.map_err(|problem| problem.message) };
                self.remove(&name, bytes, removal).await;
            }
        }
        Ok(())
    }

    /// In a dry run `removal` is never polled.
    async fn remove(&mut self, name: &str, bytes: Option<u64>, removal: impl Future<Output = Result<(), String>>) {
        if let Err(reason) = if self.is_dry { Ok(()) } else { removal.await } {
            return self.keep(name, bytes, &without_credentials(&reason));
        }
        self.removed += 1;
        self.freed = self.freed.saturating_add(bytes.unwrap_or_default());
        show(if self.is_dry { "would remove" } else { "removed" }, bytes, name);
    }

    fn keep(&mut self, name: &str, bytes: Option<u64>, reason: &str) {
        self.kept += 1;
        show(if self.is_dry { "would keep  " } else { "kept   " }, bytes, &format!("{name}: {reason}"));
    }
}

fn show(fate: &str, bytes: Option<u64>, text: &str) {
    say(format!("  {fate}  {:>8}  {text}", bytes.map(size).unwrap_or_default()));
}
