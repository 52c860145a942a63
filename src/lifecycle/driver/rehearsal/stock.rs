//! Brings into the sandbox all that the trials of a rehearsal install.

use std::collections::HashMap;
use std::rc::Rc;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::setup::{Release, Setup, Slot};
use crate::dsh::home::{Data, UserPackage};
use crate::gateway::{FaultKind, registry_problem};
use crate::lifecycle::driver::Driver;
use crate::lifecycle::driver::install::bring_in;
use crate::lifecycle::inputs::{Fetched, blocking};
use crate::lifecycle::plan::Rehearsal;
use crate::plugin::Source;
use crate::report::Event;
use crate::sandbox::UploadMode;
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::redact::StandIns;
use crate::support::scratch::Scratch;
use crate::support::text::{counted, list};

const LOOKUPS_AT_ONCE: usize = 16;

pub struct Stock {
    pub as_it_is: Setup,
    pub changed: Setup,
    /// For each dependency: its parent as `name@version`, its name, and the spec of what the user has.
    pub pins: Vec<(String, String, String)>,
    pub stand_ins: StandIns,
    pub data: Option<Data>,
    /// With no plugin, the new host does not open the old one's sessions.
    pub host_loses_sessions: bool,
    /// Holds the copies.
    _folder: Scratch,
}

impl Stock {
    pub async fn gather(driver: &mut Driver<'_>, plan: &Rehearsal, sources: &[&Fetched]) -> Result<Self, Diagnostic> {
        let folder = Scratch::new().map_err(Diagnostic::no_temporary_storage)?;
        let (profile, stand_ins) = (&plan.profile, plan.profile.credentials.stand_ins()?);
        let mut copier = Copier { driver, folder: &folder, stand_ins: &stand_ins, copies: HashMap::new() };

        let lookups = stream::iter(&profile.plugins).map(|plugin| is_in_registry(driver, plugin));
        let published: Vec<_> = lookups.buffered(LOOKUPS_AT_ONCE).try_collect().await?;
        let mut as_it_is =
            Setup { patches: profile.patches.iter().cloned().map(Rc::new).collect(), ..Setup::default() };
        for (plugin, is_published) in profile.plugins.iter().zip(published) {
            let installed =
                Some(if is_published { Rc::new(from_registry(plugin)) } else { copier.copy(plugin).await? });
            let is_published = is_published && plugin.name == plugin.manifest.name;
            as_it_is.plugins.push(Slot { name: plugin.name.clone(), installed, is_published, ..Slot::default() });
        }
        let mut pins = Vec::new();
        for dependency in &profile.dependencies {
            let package = &dependency.package;
            let spec =
                if package.is_published { package.registry_spec() } else { copier.copy(package).await?.spec.clone() };
            pins.push((dependency.parent.clone(), package.name.clone(), spec));
        }
        let mut summary = format!("{} copied as installed", counted(copier.copies.len(), "package"));

        let mut data = None;
        if plan.asked.with_data {
            let (home, stand_ins, path) = (profile.home.clone(), stand_ins.clone(), folder.path().join("data.tar"));
            let copied = data.insert(blocking(move || home.copy_data(&stand_ins, path)).await?);
            note_secret_files(driver, "your data", &copied.left_out);
            summary += &format!(", and your data with {}", counted(copied.sessions.len(), "session"));
        }
        let changed = change(driver, plan, as_it_is.clone(), sources).await?;
        driver.log.summarise(summary);
        Ok(Self { as_it_is, changed, pins, stand_ins, data, host_loses_sessions: false, _folder: folder })
    }
}

async fn change(
    driver: &mut Driver<'_>,
    plan: &Rehearsal,
    mut setup: Setup,
    sources: &[&Fetched],
) -> Result<Setup, Diagnostic> {
    setup.plugins.iter_mut().for_each(|slot| slot.is_removed = plan.asked.remove.contains(&slot.name));
    for (number, source) in sources.iter().enumerate() {
        let packed = bring_in(driver, source, &format!("change-{number}"), None).await?;
        let (name, is_published) = (packed.name().to_owned(), matches!(source, Fetched::Npm { .. }));
        let new = Slot { name, added: Some(Rc::new(packed)), is_published, ..Slot::default() };
        match setup.plugins.iter_mut().find(|slot| slot.name == new.name) {
            Some(slot) => *slot = Slot { installed: slot.installed.take(), ..new },
            None => setup.plugins.push(new),
        }
    }
    Ok(setup)
}

async fn is_in_registry(driver: &Driver<'_>, plugin: &UserPackage) -> Result<bool, Diagnostic> {
    if !plugin.is_published {
        return Ok(false);
    }
    let (name, version) = (&plugin.manifest.name, &plugin.manifest.version);
    match driver.gateway.npm_metadata(name, version).await {
        Ok(metadata) if metadata["versions"][version].is_object() => return Ok(true),
        Err(fault) if fault.kind != FaultKind::NotFound => return Err(registry_problem(&fault, Code::SourceInvalid)),
        _ => {}
    }
    driver.log.emit(Event::Notice(format!("the registry has no {}, so its installed files are used", plugin.id())));
    Ok(false)
}

fn from_registry(plugin: &UserPackage) -> Release {
    let (name, version) = (plugin.manifest.name.clone(), plugin.manifest.version.clone());
    let source = Source::Npm { name, selector: version.clone() };
    Release { version, spec: plugin.registry_spec(), source, left_out: Vec::new() }
}

struct Copier<'c, 'a> {
    driver: &'c Driver<'a>,
    folder: &'c Scratch,
    stand_ins: &'c StandIns,
    copies: HashMap<std::path::PathBuf, Rc<Release>>,
}

impl Copier<'_, '_> {
    async fn copy(&mut self, package: &UserPackage) -> Result<Rc<Release>, Diagnostic> {
        if let Some(known) = self.copies.get(&package.folder) {
            return Ok(Rc::clone(known));
        }
        let (bed, name) = (&self.driver.bed, format!("{}.tgz", self.copies.len()));
        let (tarball, inside) = (self.folder.path().join(&name), format!("{}/installed/{name}", bed.layout.scratch));
        let (own, stand_ins, path) = (package.clone(), self.stand_ins.clone(), tarball.clone());
        let left_out = blocking(move || own.pack(&stand_ins, &path)).await?;
        note_secret_files(self.driver, &package.name, &left_out);
        bed.sandbox.agent.upload(&tarball, &inside, UploadMode::File).await?;
        let (version, spec) = (package.manifest.version.clone(), format!("file:{inside}"));
        let release = Rc::new(Release { version, spec, source: Source::Tarball(tarball), left_out });
        self.copies.insert(package.folder.clone(), Rc::clone(&release));
        Ok(release)
    }
}

fn note_secret_files(driver: &Driver<'_>, owner: &str, files: &[String]) {
    if !files.is_empty() {
        let notice = format!("secret files of {owner} stay out of the sandbox: {}", list(files));
        driver.log.emit(Event::Notice(driver.log.evidence.clean(&notice)));
    }
}
