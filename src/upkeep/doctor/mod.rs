//! `dsh-test doctor`: tries each thing that a run needs of this machine.

mod containers;
#[cfg(target_os = "linux")]
mod embedded;

use std::path::Path;

use crate::dsh::{NPM_PACKAGE, PYPI_PROJECT};
use crate::gateway::{FaultKind, Gateway, Settings, registry_problem};
use crate::report::evidence::{Evidence, Secrets};
use crate::sandbox::Runner;
use crate::sandbox::backend::docker::{Engine, IMAGE_REPOSITORY};
use crate::support::cache;
use crate::support::diagnostic::{Code, Diagnostic, Severity, Verdict};
use crate::support::process::{Env, say};
use crate::support::redact::Redactor;
use crate::support::text::{sanitise, size};

/// The checks that need a base image.
const IN_CONTAINERS: [&str; 4] = ["sandbox", "limits", "network", "host builds"];

/// What was seen, or what is wrong.
type Checked = Result<String, Diagnostic>;

/// Prints each check as it ends, since a stalled server can take a while.
struct Chart {
    redactor: Redactor,
    failures: Vec<Verdict>,
}

pub async fn doctor(env: &Env, image: &str, may_pull: bool) -> Result<Verdict, Diagnostic> {
    // An empty cache, so that only the registries themselves can answer.
    let scratch = tempfile::tempdir().map_err(Diagnostic::no_temporary_storage)?;
    let gateway = Gateway::new(Settings::for_hosts(scratch.path().to_owned(), false, env.clone()));
    let mut chart = Chart { redactor: Redactor::new(gateway.secrets()), failures: Vec::new() };

    match Runner::choose(None, env).1 {
        #[cfg(target_os = "linux")]
        Some(reason) => embedded::check(env, &reason, &mut chart).await,
        _ => {
            let evidence = Evidence::new(scratch.path().join("logs"), &Secrets::default());
            check_engine(env, (image, may_pull), &gateway, &evidence, &mut chart).await;
        }
    }
    chart.record("npm registry", npm_registry(&gateway).await);
    chart.record("wheel index", wheel_index(&gateway).await);
    chart.record("cache", cache(&cache::root(env)));
    Ok(Verdict::worst(chart.failures))
}

async fn check_engine(
    env: &Env,
    (image, may_pull): (&str, bool),
    gateway: &Gateway,
    evidence: &Evidence,
    chart: &mut Chart,
) {
    match Engine::connect(env).await {
        Ok(engine) => {
            chart.record("engine", Ok(format!("version {}, processors: {}", engine.version, engine.cpus)));
            match base_image(&engine, image, may_pull, chart).await {
                Ok(id) => {
                    chart.record("base image", Ok(format!("the engine has {image}")));
                    containers::check(&engine, &id, gateway, evidence, chart).await;
                }
                Err(problem) => {
                    chart.record("base image", Err(problem));
                    chart.skip(&IN_CONTAINERS, "a base image");
                }
            }
            chart.record("host images", host_images(&engine).await);
            engine.finish().await;
        }
        Err(problem) => {
            chart.record("engine", Err(problem));
            chart.skip(&[&["base image"], &IN_CONTAINERS[..], &["host images"]].concat(), "an engine");
        }
    }
}

impl Chart {
    fn record(&mut self, name: &str, checked: Checked) {
        match checked {
            Ok(seen) => self.show("ok", name, &seen),
            Err(problem) => {
                self.failures.extend(problem.is_error().then(|| problem.code.verdict()));
                self.show(if problem.is_error() { "FAIL" } else { "warn" }, name, &problem.to_string());
            }
        }
    }

    fn skip(&self, names: &[&str], lacking: &str) {
        for name in names {
            self.show("skip", name, &format!("not checked, for want of {lacking}"));
        }
    }

    fn show(&self, status: &str, name: &str, text: &str) {
        let head = format!("  {status:4}  {name:12}  ");
        let text = self.redactor.redact(&sanitise(text)).replace('\n', &format!("\n{}", " ".repeat(head.len())));
        say(head + &text);
    }
}

/// Returns the image's id.
async fn base_image(engine: &Engine, name: &str, may_pull: bool, chart: &Chart) -> Result<String, Diagnostic> {
    if may_pull && engine.image(name).await?.is_none() {
        engine.pull(name, &|text| chart.show("...", "base image", text)).await?;
    }
    engine.image(name).await?.map(|image| image.id).ok_or_else(|| {
        Code::EngineBaseImage
            .because(format!("the engine has no image {name}, so the first run will try to pull it"))
            .with_fix("add --pull to find out now whether it can, and to try a sandbox")
            .with_severity(Severity::Warning)
    })
}

async fn host_images(engine: &Engine) -> Checked {
    let images = engine.resources(IMAGE_REPOSITORY).await?.images;
    Ok(match images.iter().fold(0, |bytes: u64, image| bytes.saturating_add(image.bytes)) {
        _ if images.is_empty() => "none yet; the first run on a DSH version builds one".to_owned(),
        bytes => format!("{} built, {} in all", images.len(), size(bytes)),
    })
}

async fn npm_registry(gateway: &Gateway) -> Checked {
    let server = gateway.check_npm(NPM_PACKAGE).await.map_err(|fault| {
        let problem = registry_problem(&fault, Code::RegistryUnavailable);
        match fault.kind {
            FaultKind::NotFound => problem.with_fix("set `registry` in your .npmrc to one that has this package"),
            _ => problem,
        }
    })?;
    Ok(format!("{server} lists {NPM_PACKAGE}"))
}

async fn wheel_index(gateway: &Gateway) -> Checked {
    let server = gateway.check_pypi(PYPI_PROJECT).await.map_err(|fault| {
        registry_problem(&fault, Code::RegistryUnavailable)
            .with_fix("only `pypi:` hosts need it; for those, check PIP_INDEX_URL or pip's index-url, and your proxy")
            .with_severity(Severity::Warning)
    })?;
    Ok(format!("{server} lists {PYPI_PROJECT}"))
}

/// Leaves nothing behind, not even the directory.
fn cache(root: &Path) -> Checked {
    let unusable = |path: &Path, error: std::io::Error| {
        Diagnostic::no_storage(path, &error)
            .with_fix("mend its owner, permissions or free space, or set DSH_TEST_CACHE_DIR")
    };
    let sections = cache::contents(root).map_err(|error| unusable(root, error))?;
    let nearest = root.ancestors().find(|folder| folder.symlink_metadata().is_ok()).unwrap_or(root);
    for folder in sections.iter().map(|section| section.folder.as_path()).chain([nearest]) {
        let written = tempfile::tempfile_in(folder).and_then(|mut file| std::io::Write::write_all(&mut file, b"\n"));
        written.map_err(|error| unusable(folder, error))?;
    }
    Ok(format!(
        "{} is writable, and holds {}",
        root.display(),
        size(sections.iter().map(|section| section.bytes()).sum())
    ))
}
