//! The scenario with the options applied, and where each of its sources was written.

use std::path::{Path, PathBuf};

use super::Attachments;
use crate::lifecycle::{Options, Purpose};
use crate::plugin::Source;
use crate::scenario::{self, Check, Dsh, Expected, Scenario, ScenarioFile};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::sorted;

pub struct Given<'a> {
    options: &'a Options,
    pub cwd: PathBuf,
    pub file: Option<ScenarioFile>,
    pub unread_scenarios: Vec<PathBuf>,
    pub scenario: Scenario,
}

/// A source as the user wrote it.
pub struct Written<'a> {
    pub text: &'a str,
    /// Its key in the scenario, unless a flag gave it.
    key: Option<String>,
}

impl<'a> Given<'a> {
    pub fn read(options: &'a Options) -> Result<Self, Diagnostic> {
        let cwd = working_directory()?;
        let flagged = options.source.as_ref().map(|text| Source::parse(text, &cwd)).transpose()?;
        let named = options.config.as_ref().map(|file| cwd.join(file));
        let mut found = named.map_or_else(|| scenarios_near(&cwd, flagged.as_ref()), |file| vec![file]).into_iter();
        let file = if options.no_config { None } else { found.next() };
        let (scenario, mut file) = file.as_deref().map(ScenarioFile::open).transpose()?.unzip();
        let scenario = apply_options(options, scenario, file.as_mut());
        Ok(Self { scenario, options, cwd, file, unread_scenarios: found.collect() })
    }

    pub fn subject(&self) -> Written<'_> {
        let key = self.options.source.is_none().then(|| "subject.source".to_owned());
        Written { text: &self.scenario.subject.source, key }
    }

    pub fn previous(&self) -> Option<Written<'_>> {
        let key = self.options.update_from.is_none().then(|| "subject.updateFrom".to_owned());
        Some(Written { text: self.scenario.subject.update_from.as_ref()?, key })
    }

    /// Those of flags follow the file's own.
    pub fn companions(&self) -> impl Iterator<Item = Written<'_>> {
        let in_file = self.scenario.with.len().saturating_sub(self.options.with.len());
        let texts = self.scenario.with.iter().enumerate();
        texts.map(move |(index, text)| Written { text, key: (index < in_file).then(|| format!("with[{index}]")) })
    }

    pub fn attachments(&self) -> Result<Attachments, Diagnostic> {
        let Some(file) = &self.file else { return Ok(Attachments::default()) };
        Attachments::read(&self.scenario, file).map_err(|(key, error)| file.blame(&key, error))
    }

    /// A flag's path is relative to the working directory, and a scenario's to the file that has it.
    pub fn parse(&self, Written { text, key }: &Written<'_>) -> Result<Source, Diagnostic> {
        let Some((file, key)) = self.file.as_ref().zip(key.as_deref()) else { return Source::parse(text, &self.cwd) };
        Source::parse(text, file.folder_of(key)).map_err(|error| file.blame(key, error))
    }
}

/// The scenario file, and the directories and files that a run would read.
pub fn local_inputs(options: &Options) -> Result<Vec<PathBuf>, Diagnostic> {
    let given = Given::read(options)?;
    let sources = [given.subject()].into_iter().chain(given.previous()).chain(given.companions());
    let paths = sources.filter_map(|written| match given.parse(&written).ok()? {
        Source::Directory(path) | Source::Tarball(path) => Some(path),
        Source::Npm { .. } | Source::Git { .. } => None,
    });
    let of_scenario = given.file.iter().flat_map(|file| {
        file.paths().cloned().chain(given.scenario.attachments().map(|(key, path)| file.folder_of(key).join(path)))
    });
    Ok(paths.chain(of_scenario).collect())
}

/// The names of the scenario's tests, and whether `--test` has chosen any.
pub fn test_names(options: &Options) -> Result<(Vec<String>, bool), Diagnostic> {
    let scenario = Given::read(options)?.scenario;
    Ok((scenario.tests.iter().map(|test| test.name.clone()).collect(), scenario.chosen_tests().next().is_some()))
}

pub fn working_directory() -> Result<PathBuf, Diagnostic> {
    std::env::current_dir().map_err(|error| Diagnostic::machine(format!("the working directory is unusable: {error}")))
}

/// Those in the working directory, and then those in the source's.
fn scenarios_near(cwd: &Path, source: Option<&Source>) -> Vec<PathBuf> {
    let in_source = match source {
        Some(Source::Directory(directory)) if dunce::canonicalize(directory).ok() != dunce::canonicalize(cwd).ok() => {
            Some(directory.as_path())
        }
        _ => None,
    };
    [Some(cwd), in_source].into_iter().flatten().flat_map(scenario::files_in).collect()
}

fn apply_options(options: &Options, written: Option<Scenario>, mut file: Option<&mut ScenarioFile>) -> Scenario {
    let source = options.source.clone().unwrap_or_else(|| ".".to_owned());
    // With no file, `--dsh` replaces this host below, or else the run does.
    let mut scenario = written.unwrap_or_else(|| Scenario::new(source.clone(), source.clone(), Dsh::latest()));
    if options.source.is_some() {
        scenario.subject.source = source;
    }
    scenario.subject.update_from = options.update_from.clone().or(scenario.subject.update_from);
    scenario.with.extend(options.with.iter().cloned());
    scenario.set_hosts(&options.dsh);
    scenario.upgrade_host_from = options.upgrade_host_from.as_ref().map(Dsh::to_string).or(scenario.upgrade_host_from);
    scenario.profile = options.profile.clone().or(scenario.profile);
    scenario.suite = options.suite.unwrap_or(scenario.suite);
    let expect = &mut scenario.expect;
    for (key, list, flags) in [
        ("expect.rows", &mut expect.rows, &options.expect_rows),
        ("expect.services", &mut expect.services, &options.expect_services),
        ("expect.tools", &mut expect.tools, &options.expect_tools),
    ] {
        if !flags.is_empty() {
            *list = Expected::always(sorted(flags));
            file.iter_mut().for_each(|file| file.forget(key));
        }
    }
    scenario.skip.extend(&options.skip);
    super::selection::choose_tests(&mut scenario, &options.tests);
    if matches!(options.purpose, Purpose::Bridge(_)) {
        narrow_to_bridge(&mut scenario);
    }
    scenario
}

/// One host, with only the checks that it takes to get it up.
fn narrow_to_bridge(scenario: &mut Scenario) {
    scenario.subject.update_from = None;
    scenario.upgrade_host_from = None;
    scenario.timeouts.overall_ms = None;
    scenario.more_hosts.clear();
    scenario.exercise.clear();
    scenario.tests.clear();
    scenario.skip.extend([Check::Linger, Check::Toggle, Check::Restart, Check::Turn, Check::Browser, Check::Parity]);
    scenario.skip.extend(Check::ON_COPIES);
}
