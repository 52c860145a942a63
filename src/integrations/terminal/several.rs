//! Several scenarios in one command, run one after the other.

use std::io::Write;
use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use super::{View, show_plan};
use crate::lifecycle::{Options, Plan, no_such_test, test_names};
use crate::report::Outcome;
use crate::report::output::summary_of_scenarios;
use crate::scenario;
use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::support::files::shown;
use crate::support::process::{Style, environment, print_json};

/// The scenarios that a command line names.
#[derive(Clone, Default)]
pub struct Scenarios {
    pub files: Vec<PathBuf>,
    /// By `--all`.
    pub finds_all: bool,
}

impl Scenarios {
    pub fn are_several(&self) -> bool {
        self.finds_all || self.files.len() > 1
    }

    /// The options of each run. With `--output`, each has a folder of its own there.
    pub fn runs(&self, options: &Options) -> Result<Vec<Options>, Diagnostic> {
        if !self.are_several() {
            return Ok(vec![options.clone()]);
        }
        let (mut runs, mut folders) = (Vec::new(), Vec::new());
        for file in self.files(options)? {
            let name = scenario::short_name(&file);
            let names = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}-{number}")));
            let folder = names.into_iter().find(|it| !folders.contains(&it.to_lowercase())).unwrap_or_default();
            folders.push(folder.to_lowercase());
            let output = options.output.as_ref().map(|output| output.join(folder));
            runs.push(Options { config: Some(file), output, ..options.clone() });
        }
        if options.tests.is_empty() { Ok(runs) } else { with_chosen_tests(runs, &options.tests) }
    }

    /// Each once.
    fn files(&self, options: &Options) -> Result<Vec<PathBuf>, Diagnostic> {
        let mut files = self.files.clone();
        if self.finds_all {
            let folder = options.source.as_deref().map(Path::new).filter(|it| it.is_dir()).unwrap_or(Path::new("."));
            let found =
                scenario::all_below(&dunce::canonicalize(folder).map_err(|it| Diagnostic::unreadable(folder, it))?);
            if found.is_empty() {
                let cause = format!("--all finds no scenario in {}", folder.display());
                return Err(Diagnostic::input(
                    cause,
                    "name a file so that it ends in .dsh-test.yaml, or run `dsh-test init`",
                ));
            }
            files.extend(found);
        }
        let mut seen = std::collections::HashSet::new();
        files.retain(|file| seen.insert(dunce::canonicalize(file).unwrap_or_else(|_| file.clone())));
        Ok(files)
    }
}

/// A scenario with none of the chosen tests is not run at all.
fn with_chosen_tests(runs: Vec<Options>, patterns: &[String]) -> Result<Vec<Options>, Diagnostic> {
    let (mut chosen, mut all_names) = (Vec::new(), Vec::new());
    for options in runs {
        let (names, has_chosen) = test_names(&options)?;
        all_names.extend(names);
        chosen.extend(has_chosen.then_some(options));
    }
    if chosen.is_empty() { Err(no_such_test(patterns, &all_names)) } else { Ok(chosen) }
}

/// Returns the worst verdict. Bad input in any scenario is refused before the first one starts.
pub(super) async fn show_each(
    runs: Vec<Options>,
    view: View,
    interrupted: &CancellationToken,
) -> Result<Verdict, Diagnostic> {
    let plans = Plan::several(runs, &environment())?;
    let (stream, mut outcomes) = (view.stream(), Vec::new());
    for plan in plans {
        if interrupted.is_cancelled() && !outcomes.is_empty() {
            break;
        }
        let completed = show_plan(&plan, view, interrupted).await?;
        let _ = writeln!(&stream);
        completed.unsaved.map_or(Ok(()), Err)?;
        outcomes.push((name(&plan), completed.outcome));
    }
    sum_up(&outcomes, view);
    if view.json {
        print_json(&outcomes.iter().map(|(_, outcome)| &outcome.report).collect::<Vec<_>>());
    }
    let cut_short = interrupted.is_cancelled().then_some(Verdict::InfrastructureError);
    Ok(Verdict::worst(outcomes.iter().map(|(_, outcome)| outcome.report.verdict).chain(cut_short)))
}

/// As the summary names a scenario.
pub(super) fn name(plan: &Plan) -> String {
    plan.file.as_ref().map(|file| shown(&file.path).display().to_string()).unwrap_or_default()
}

pub(super) fn sum_up(outcomes: &[(String, Outcome)], view: View) {
    let has_color = Style::of(&view.stream(), &environment(), view.no_color).has_color;
    let _ = write!(&view.stream(), "{}", summary_of_scenarios(outcomes, has_color));
}
