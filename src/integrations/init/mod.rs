//! `dsh-test init`: the files that put a plugin under test.

mod drafts;
mod host;
mod observe;
mod scenario_file;
mod workflow;
mod writing;
mod yaml;

use std::path::{Path, PathBuf};

use crate::plugin::Bundle;
use crate::scenario::{self, Dsh, Expect, Expected, FILE_NAME, Scenario};
use crate::support::diagnostic::Diagnostic;
use crate::support::files::{repository_top, shown};
use crate::support::process::{say, warn};
use crate::support::text::shell_command;
use scenario_file::{Draft, OBSERVED_FILE, SCHEMA_FILE};
use workflow::Workflow;
use writing::{Plan, Wanted};

const SCHEMA: &str = include_str!("../../../schemas/scenario-v1.json");
const SKILL: &str = include_str!("../../../npm/bundle/SKILL.md");
const IGNORE_REPORTS: &str = "# The reports of dsh-test.\n*\n!/.gitignore\n";

/// Each field is the argument of that name.
pub struct Init {
    pub directory: PathBuf,
    pub dsh: Option<Dsh>,
    pub repo_root: Option<PathBuf>,
    pub observe: bool,
    pub offline: bool,
    pub force: bool,
}

impl Init {
    pub fn run(self) -> Result<(), Diagnostic> {
        let bundle = Bundle::read(&self.directory)?;
        let root = self.repository_root(&bundle)?;
        let workflow = Workflow::new(&bundle, &root)?;
        let mut scenarios = scenario::files_in(&bundle.directory);
        let scenario_path = scenarios.next().unwrap_or_else(|| bundle.directory.join(FILE_NAME));
        scenarios.for_each(|unread| warn(scenario::passed_over(&unread, &scenario_path)));
        bundle.unread_patches.iter().for_each(|cause| warn(format!("{cause}; the scenario expects none of its rows")));
        let base = self.base(&scenario_path)?;
        let dsh = self.host(&scenario_path, &bundle)?;
        let scenario_path = if base.is_some() { bundle.directory.join(OBSERVED_FILE) } else { scenario_path };
        let mut draft = Draft {
            name: bundle.project.manifest.name.clone(),
            dsh,
            expect: Expect { rows: Expected::always(bundle.rows.clone()), ..Expect::default() },
            tests: Vec::new(),
            is_observed: self.observe,
            base,
        };
        let is_beside = draft.base.is_some();
        let plan = |scenario: String| {
            let files = [
                (scenario_path.clone(), scenario),
                (bundle.directory.join(SCHEMA_FILE), SCHEMA.to_owned()),
                (bundle.directory.join(".dsh-testkit").join(".gitignore"), IGNORE_REPORTS.to_owned()),
                (root.join(".github").join("workflows").join(&workflow.file_name), workflow.text.clone()),
                (root.join(".agents").join("skills").join("dsh-testkit").join("SKILL.md"), SKILL.to_owned()),
            ];
            // A project that has its own scenario may well have edited the other files too.
            let is_wanted =
                |(path, _): &(PathBuf, _)| !is_beside || self.force || *path == scenario_path || !path.exists();
            Plan::new(&root, files.into_iter().filter(is_wanted).map(|(path, text)| Wanted { path, text }), self.force)
        };

        if self.observe {
            // A refusal should come before the run. Only an earlier observation can turn out to be the same as this one.
            let earlier = writing::existing_text(&scenario_path).filter(|text| scenario_file::was_observed(text));
            plan(earlier.map_or_else(|| draft.text(&scenario_path, "."), Ok)?)?;
            draft = observe::observed(&bundle, &draft)?;
        }
        for (fate, path) in plan(draft.text(&scenario_path, ".")?)?.apply()? {
            say(format!("  {fate:9}  {}", shown(&path).display()));
        }

        if !draft.expect.keeps.is_empty() {
            let name = scenario_path.file_name().unwrap_or_default().display();
            say(format!("\nThese outlive the plugin, and {name} now allows it. Keep only those that are meant to:"));
            draft.expect.keeps.iter().for_each(|glob| say(format!("  {glob}")));
        }
        if let Some(advice) = workflow.missing_dependency {
            say(format!("\n{advice}"));
        }
        say(format!("\nNext: {}", next_command(&bundle.directory, &scenario_path)));
        Ok(())
    }

    fn repository_root(&self, bundle: &Bundle) -> Result<PathBuf, Diagnostic> {
        let Some(named) = &self.repo_root else {
            return Ok(repository_top(&bundle.directory).unwrap_or(bundle.workspace_root()).to_owned());
        };
        dunce::canonicalize(named).ok().filter(|root| bundle.directory.starts_with(root)).ok_or_else(|| {
            Diagnostic::input(
                format!("--repo-root {} does not hold the plugin in {}", named.display(), bundle.directory.display()),
                "name the plugin's directory, or one above it",
            )
        })
    }

    /// The scenario that is there, if `--observe` must build on it and leave it as it is.
    fn base(&self, path: &Path) -> Result<Option<PathBuf>, Diagnostic> {
        let Some(text) = writing::existing_text(path).or(path.is_file().then(String::new)).filter(|_| self.observe)
        else {
            return Ok(None);
        };
        let existing = match scenario::load(path) {
            Err(_) if self.force => return Ok(None),
            loaded => loaded?,
        };
        let Scenario { name, dsh, expect, tests, .. } = existing.clone();
        let is_ours = scenario_file::was_observed(&text);
        let tests = if is_ours { tests } else { Vec::new() };
        let has_own_settings = existing != Scenario { expect, tests, ..Scenario::new(name, ".".to_owned(), dsh) };
        Ok((has_own_settings || !(self.force || is_ours)).then(|| path.to_owned()))
    }

    fn host(&self, scenario_path: &Path, bundle: &Bundle) -> Result<Dsh, Diagnostic> {
        let existing = || scenario::load(scenario_path).ok();
        let chosen = self.dsh.clone().or_else(|| existing().map(|scenario| scenario.dsh));
        chosen.map_or_else(|| host::default_host(&bundle.project.manifest, self.offline), Ok)
    }
}

/// Names the scenario, since one in the working directory would win over the plugin's own.
fn next_command(plugin: &Path, scenario: &Path) -> String {
    let mut words = vec!["dsh-test".to_owned()];
    if !shown(plugin).as_os_str().is_empty() || scenario.ends_with(OBSERVED_FILE) {
        words.push(format!("--config={}", shown(scenario).display()));
    }
    shell_command(&words)
}
