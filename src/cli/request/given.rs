//! The scenario with the flags applied, and where each of its sources was written.

use std::path::{Path, PathBuf};

use crate::cli::Refusal;
use crate::cli::args::Arguments;
use crate::lifecycle::Attachments;
use crate::scenario::{self, Dsh, FILE_NAME, Scenario};
use crate::subject::{Source, SubjectError};

pub struct Given<'a> {
    arguments: &'a Arguments,
    pub cwd: PathBuf,
    pub file: Option<PathBuf>,
    pub scenario: Scenario,
}

/// A source as the user wrote it.
pub struct Written<'a> {
    pub text: &'a str,
    /// Its key in the scenario, unless a flag gave it.
    key: Option<String>,
}

impl<'a> Given<'a> {
    pub fn read(arguments: &'a Arguments) -> Result<Self, Refusal> {
        let cwd = working_directory()?;
        let flagged = arguments.source.as_ref().map(|text| Source::parse(text, &cwd)).transpose()?;
        let file = scenario_file(arguments, &cwd, flagged.as_ref());
        Ok(Self { scenario: apply_flags(arguments, file.as_deref())?, arguments, cwd, file })
    }

    pub fn subject(&self) -> Written<'_> {
        let key = self.arguments.source.is_none().then(|| "subject.source".to_owned());
        Written { text: &self.scenario.subject.source, key }
    }

    pub fn previous(&self) -> Option<Written<'_>> {
        let key = self.arguments.update_from.is_none().then(|| "subject.updateFrom".to_owned());
        Some(Written { text: self.scenario.subject.update_from.as_ref()?, key })
    }

    /// Those of flags follow the file's own.
    pub fn companions(&self) -> impl Iterator<Item = Written<'_>> {
        let in_file = self.scenario.with.len().saturating_sub(self.arguments.with.len());
        let texts = self.scenario.with.iter().enumerate();
        texts.map(move |(index, text)| Written { text, key: (index < in_file).then(|| format!("with[{index}]")) })
    }

    pub fn attachments(&self) -> Result<Attachments, Refusal> {
        let Some(file) = &self.file else { return Ok(Attachments::default()) };
        Attachments::read(&self.scenario, self.folder())
            .map_err(|(key, trouble)| Refusal::invalid(format!("{}: {trouble}", scenario::locate(file, &key))))
    }

    fn folder(&self) -> &Path {
        self.file.as_deref().and_then(Path::parent).unwrap_or(&self.cwd)
    }

    /// A flag's path is relative to the working directory, and a scenario's to its file.
    pub fn parse(&self, Written { text, key }: &Written<'_>) -> Result<Source, SubjectError> {
        let Some((file, key)) = self.file.as_deref().zip(key.as_deref()) else { return Source::parse(text, &self.cwd) };
        Source::parse(text, self.folder()).map_err(|error| SubjectError {
            cause: format!("{}: {}", scenario::locate(file, key), error.cause),
            ..error
        })
    }
}

/// The scenario file, and the directories and files that a run would read.
pub fn local_inputs(arguments: &Arguments) -> Result<Vec<PathBuf>, Refusal> {
    let given = Given::read(arguments)?;
    let sources = [given.subject()].into_iter().chain(given.previous()).chain(given.companions());
    let paths = sources.filter_map(|written| match given.parse(&written).ok()? {
        Source::Directory(path) | Source::Tarball(path) => Some(path),
        Source::Npm { .. } | Source::Git { .. } => None,
    });
    let attachments = given.scenario.attachments().map(|path| given.folder().join(path));
    Ok(paths.chain(given.file.clone()).chain(attachments).collect())
}

fn working_directory() -> Result<PathBuf, Refusal> {
    std::env::current_dir().map_err(|error| Refusal::machine(format!("the working directory is unusable: {error}")))
}

fn scenario_file(arguments: &Arguments, cwd: &Path, source: Option<&Source>) -> Option<PathBuf> {
    let in_source = if let Some(Source::Directory(directory)) = source { Some(directory.as_path()) } else { None };
    let found = || {
        [Some(cwd), in_source]
            .into_iter()
            .flatten()
            .map(|folder| folder.join(FILE_NAME))
            .find(|file| file.symlink_metadata().is_ok())
    };
    arguments.config.as_ref().map(|file| cwd.join(file)).or_else(found).filter(|_| !arguments.no_config)
}

fn apply_flags(arguments: &Arguments, file: Option<&Path>) -> Result<Scenario, Refusal> {
    let source = arguments.source.clone().unwrap_or_else(|| ".".to_owned());
    let mut scenario = match file {
        Some(file) => scenario::load(file).map_err(Refusal::invalid)?,
        // `--dsh` replaces this below, or else the run does.
        None => Scenario::new(source.clone(), source.clone(), Dsh::latest()),
    };
    if arguments.source.is_some() {
        scenario.subject.source = source;
    }
    scenario.subject.update_from = arguments.update_from.clone().or(scenario.subject.update_from);
    scenario.with.extend(arguments.with.iter().cloned());
    scenario.set_hosts(&arguments.dsh);
    scenario.upgrade_host_from =
        arguments.upgrade_host_from.as_ref().map(Dsh::to_string).or(scenario.upgrade_host_from);
    scenario.profile = arguments.profile.clone().or(scenario.profile);
    scenario.suite = arguments.suite.unwrap_or(scenario.suite);
    let expect = &mut scenario.expect;
    for (list, flags) in [
        (&mut expect.rows, &arguments.expect_row),
        (&mut expect.services, &arguments.expect_service),
        (&mut expect.tools, &arguments.expect_tool),
    ] {
        if !flags.is_empty() {
            *list = crate::host::sorted(flags);
        }
    }
    scenario.skip.extend(&arguments.skip);
    scenario.skip.sort();
    scenario.skip.dedup();
    Ok(scenario)
}
