//! `dsh-test survey`: a list of plugins through their lifecycles.

mod options;
mod queue;
mod tester;
mod workers;

use std::collections::BTreeMap;

use console::Term;
use tokio_util::sync::CancellationToken;

pub use options::Options;

use self::queue::Queue;
use self::tester::Tester;
use super::printing::{say, warn};
use crate::cli::{Refusal, environment, request, run, runtime, signals};
use crate::evidence::unwritable;
use crate::finding::Problem;
use crate::gateway::{self, Gateway};
use crate::lifecycle::{check_case, default_jobs};
use crate::render::survey::{self as render, Names, Progress};
use crate::report::Verdict;
use crate::sandbox::Engine;
use crate::scenario::Dsh;
use crate::survey::{Definition, Folder, Tally, list, unreadable};
use crate::{cache_dir, host};

type Env = BTreeMap<String, String>;

impl Options {
    pub fn run(self) -> Result<Verdict, Refusal> {
        self.check()?;
        let entries = list::read(&self.list).map_err(refusal)?;
        let (env, runtime) = (environment(), runtime()?);
        let hosts = runtime.block_on(self.pinned_hosts(&env)).map_err(refusal)?;
        let jobs = runtime.block_on(self.jobs(&env));
        // Held throughout, or `clean` could remove a host between two plugins.
        let _lease = runtime.block_on(cache_dir::share(&request::cache_dir(&env)));
        let interrupted = CancellationToken::new();
        runtime.block_on(async { signals::watch(interrupted.clone()) }).map_err(Refusal::machine)?;

        let definition = Definition {
            schema_version: 1,
            hosts: hosts.iter().map(Dsh::to_string).collect(),
            settings: self.settings(),
            shard: self.shard,
            sources: entries.iter().map(|entry| entry.name.clone()).collect(),
        };
        let path = self.folder();
        let mut folder = Folder::claim(&path, definition.clone()).map_err(refusal)?;
        folder.survey.damage().into_iter().for_each(warn);
        let path = std::path::absolute(&path).map_err(|error| refusal(unwritable(&path, &error)))?;
        let tester = Tester { options: &self, folder: path, env: &env, interrupted: &interrupted };
        let mut queue = Queue::plan(&definition, &entries, &hosts, &mut folder, &tester).map_err(refusal)?;

        let total = definition.cells().count();
        let (kept, left) = (total - queue.remaining(), queue.remaining());
        let (is_live, color) = run::abilities(&Term::stdout(), &env, self.no_color);
        let progress = Progress::new(is_live, color, Term::stdout(), kept, total);
        progress
            .say(&format!("Surveying {}: {left} to test, {kept} already done, {jobs} at a time", self.list.display()));
        let worked = workers::work_through(&mut queue, jobs, &tester, &mut folder, &progress);
        progress.finish();
        say("");

        let published = publish(&folder);
        worked.map_err(refusal)?;
        match published?.unanswered() {
            0 => Ok(Verdict::Passed),
            _ => Err(incomplete(&queue, &folder, interrupted.is_cancelled())),
        }
    }

    fn check(&self) -> Result<(), Refusal> {
        if !self.acknowledge_untrusted_code {
            return Err(Refusal::input(
                "a survey runs every listed plugin and its install scripts. Containers confine them, but share the \
                 engine's kernel, and reach public hosts while installing",
                "use an engine in a disposable machine, and add --acknowledge-untrusted-code",
            ));
        }
        let Some((case, host)) = self.case.zip(self.dsh.first()) else { return Ok(()) };
        check_case(&self.scenario("", "", host), case).map_err(|cause| Refusal::input(cause, "choose another stage"))
    }

    /// Each once. A dist-tag is looked up now, since it could move while the survey runs.
    async fn pinned_hosts(&self, env: &Env) -> Result<Vec<Dsh>, Problem> {
        let gateway = Gateway::new(gateway::Settings {
            cache_dir: request::cache_dir(env),
            offline: self.offline,
            allow_private: true,
            anonymous: false,
            project_dir: None,
            env: env.clone(),
        });
        let mut hosts = Vec::new();
        for wanted in &self.dsh {
            let host = host::pin(&gateway, wanted).await?;
            if !hosts.contains(&host) {
                hosts.push(host);
            }
        }
        Ok(hosts)
    }

    /// If no engine answers, the first runs say so.
    async fn jobs(&self, env: &Env) -> usize {
        match self.jobs {
            Some(jobs) => jobs.into(),
            None => Engine::connect(env).await.map_or(1, |engine| default_jobs(engine.cpus)),
        }
    }
}

/// Writes the files that are made from the journal, and prints the counts.
pub fn publish(folder: &Folder) -> Result<Tally, Refusal> {
    let survey = &folder.survey;
    let tally = Tally::of(survey).map_err(|error| Refusal::machine(unreadable(&survey.path, error)))?;
    let summary = |name, names| {
        folder.write(name, |out| out.write_all(render::markdown(&survey.definition, &tally, names).as_bytes()))
    };
    summary("summary.md", Names::Shown)
        .and_then(|()| summary("summary-anonymous.md", Names::Omitted))
        .and_then(|()| folder.write("results.jsonl", |out| render::json_lines(survey, out)))
        .and_then(|()| folder.write("results.csv", |out| render::csv(survey, out)))
        .and_then(|()| folder.write("results.html", |out| render::html(survey, &tally, out)))
        .map_err(refusal)?;
    say(render::terminal(&survey.definition, &tally));
    say(format!("Results: {}", survey.path.join("results.html").display()));
    Ok(tally)
}

fn incomplete(queue: &Queue<'_>, folder: &Folder, was_interrupted: bool) -> Refusal {
    const RESUME: &str = "run the same command again, which tests only what has no answer";
    if was_interrupted {
        return Refusal::machine(format!("the survey was interrupted\nfix: {RESUME}"));
    }
    // A short list ends before its host is given up.
    let unanswered = || folder.survey.rows().filter_map(|row| row.ok()?.1).find(|record| !record.is_answer());
    let (lead, record) = match queue.given_up.values().next() {
        Some(record) => (format!("gave up on DSH {}", record.host), Some(record.clone())),
        None => ("some sources have no answer".to_owned(), unanswered()),
    };
    match record.as_ref().and_then(|record| Some((record.verdict, record.cause()?))) {
        Some((verdict, note)) => {
            Refusal { text: format!("{lead}: {}\nfix: {}\nthen {RESUME}", note.message, note.fix), verdict }
        }
        None => Refusal::machine(format!("{lead}\nfix: {RESUME}")),
    }
}

pub fn refusal(problem: Problem) -> Refusal {
    Refusal { verdict: problem.code.verdict(), text: problem.to_string() }
}
