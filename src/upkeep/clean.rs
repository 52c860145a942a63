//! `dsh-test clean`: frees the space that runs have taken.

use std::fs::File;
use std::path::Path;

use crate::sandbox::backend::docker::{Engine, EngineResources, IMAGE_REPOSITORY, absence};
use crate::support::cache;
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::process::{Env, say};
use crate::support::redact::Redactor;
use crate::support::text::size;

/// Prints each item as it goes, and counts.
struct Cleaner {
    is_dry: bool,
    freed: u64,
    removed: usize,
    kept: usize,
}

/// A dry run only shows what would be removed.
pub async fn clean(env: &Env, is_dry: bool) -> Result<(), Diagnostic> {
    let root = cache::root(env);
    let _lease = if is_dry { None } else { Some(take_cache(&root)?) };
    let mut cleaner = Cleaner { is_dry, freed: 0, removed: 0, kept: 0 };
    cleaner.clean_cache(&root).await?;
    let engine = cleaner.clean_engine(env).await;

    say(match (cleaner.removed + cleaner.kept, is_dry) {
        (0, _) if engine.is_err() => "nothing to remove in the cache".to_owned(),
        (0, _) => "nothing to remove".to_owned(),
        (_, true) => format!("would free {}", size(cleaner.freed)),
        (_, false) => format!("freed {}", size(cleaner.freed)),
    });
    if is_dry && cache::is_in_use(&root) {
        say("a run is using the cache, so nothing can be removed until it has ended");
    }
    engine.map_err(|problem| problem.after("images and containers were not looked at: "))?;
    if cleaner.kept > 0 && !is_dry {
        let fix = "see to the reason beside each item that was kept, then run again";
        return Err(Diagnostic::machine("not everything could be removed").with_fix(fix));
    }
    Ok(())
}

fn take_cache(root: &Path) -> Result<File, Diagnostic> {
    cache::take(root).map_err(|error| unusable(root, &error))?.ok_or_else(|| {
        Diagnostic::machine(format!("a run is using the cache in {}, so nothing was removed", root.display()))
            .with_fix("run this again when it has ended")
    })
}

fn unusable(root: &Path, error: &std::io::Error) -> Diagnostic {
    let problem = Code::RunStorage.because(format!("cannot use the cache in {}: {error}", root.display()));
    problem.with_fix("check its owner and permissions, and the value of DSH_TEST_CACHE_DIR")
}

impl Cleaner {
    async fn clean_cache(&mut self, root: &Path) -> Result<(), Diagnostic> {
        let sections = cache::contents(root).map_err(|error| unusable(root, &error))?;
        for section in sections.iter().filter(|section| !section.entries.is_empty()) {
            let name = format!("{} in {}", section.section.holds(), section.folder.display());
            self.remove(&name, Some(section.bytes()), async { section.empty().map_err(|error| error.to_string()) })
                .await;
        }
        Ok(())
    }

    async fn clean_engine(&mut self, env: &Env) -> Result<(), Diagnostic> {
        if absence(env).is_some() {
            return Ok(());
        }
        let engine = Engine::connect(env).await?;
        let EngineResources { images, orphans, at_work } = engine.resources(IMAGE_REPOSITORY).await?;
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
            return self.keep(name, bytes, &Redactor::new([]).redact(&reason));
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
