//! Tests one source on one host. Nothing here prints.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tokio_util::sync::CancellationToken;

use crate::lifecycle::{Input, Options, Plan, complete};
use crate::plugin::Source;
use crate::report::Event;
use crate::scenario::Dsh;
use crate::support::diagnostic::{Code, Diagnostic, Verdict};
use crate::support::process::Env;
use crate::survey::list::Entry;
use crate::survey::{Cell, Note, Record};

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub entry: &'a Entry,
    pub host: &'a Dsh,
    pub cell: Cell<'a>,
}

pub struct Tester<'a> {
    pub options: &'a Options,
    /// Absolute.
    pub folder: PathBuf,
    pub env: &'a Env,
    pub interrupted: &'a CancellationToken,
}

impl Tester<'_> {
    /// Returns when the run's containers are gone. `None` if it was interrupted, and `Err` if the survey cannot go on.
    pub async fn test(&self, job: Job<'_>, emit: &dyn Fn(Event)) -> Result<Option<Record>, Diagnostic> {
        let path = self.folder.join(job.cell.run_directory());
        remove(&path)?;
        let plan = match self.open(job.entry).and_then(|subject| self.plan(job.host, subject, path.clone())) {
            Ok(plan) => plan,
            Err(problem) => {
                let verdict =
                    if problem.code == Code::SourceMutable { Verdict::Invalid } else { problem.code.verdict() };
                let message = format!("line {}: {}", job.entry.line, problem.message);
                return Ok(Some(Record::refused(job.cell, verdict, Diagnostic { message, ..problem })));
            }
        };
        let completed = complete(&plan, emit, self.interrupted).await?;
        if completed.was_interrupted() {
            return remove(&path).map(|()| None);
        }
        let outcome = completed.unsaved.map_or(Ok(completed.outcome), Err)?;
        Ok(Some(Record::new(job.cell, &outcome.report, outcome.findings.iter().map(Note::from))))
    }

    /// The hash of a directory or a tarball as it is now. Other sources are pinned by their names.
    pub fn local_digest(&self, entry: &Entry) -> Option<String> {
        let is_local = matches!(entry.source, Ok(Source::Directory(_) | Source::Tarball(_)));
        is_local.then(|| self.open(entry).ok()).flatten().map(|input| input.identity().source_digest)
    }

    fn open(&self, entry: &Entry) -> Result<Input, Diagnostic> {
        let (name, source) = (&entry.name, entry.source.clone()?);
        let refuse = |code: Code, cause: &str, fix: &str| Err(code.because(format!("{name} {cause}")).with_fix(fix));
        match &source {
            Source::Git { url, .. } if url.starts_with("ssh:") || url.starts_with("git@") => refuse(
                Code::SourceInvalid,
                "needs an SSH key, and a survey uses none",
                "write its git+https:// address",
            ),
            _ if source.is_mutable() && !self.options.allow_mutable_source => {
                refuse(Code::SourceMutable, Source::MUTABLE, Source::PIN_IT)
            }
            _ if self.options.offline && source.is_remote_git() => {
                refuse(Code::RegistryOffline, "cannot be fetched under --offline", "resume without --offline")
            }
            _ => Input::new(name.clone(), source, std::slice::from_ref(&self.folder), &[]),
        }
    }

    /// A plugin's own scenario is not read, since it could turn checks off and open the network.
    fn plan(&self, host: &Dsh, subject: Input, output: PathBuf) -> Result<Plan, Diagnostic> {
        let options = Options {
            source: Some(subject.source.spec()),
            dsh: vec![host.clone()],
            no_config: true,
            anonymous: true,
            allow_mutable_source: subject.source.is_mutable(),
            jobs: Some(1),
            output: Some(output),
            ..self.options.clone()
        };
        Plan::with_subject(options, self.env.clone(), Some(subject))
    }
}

/// What an earlier try of the cell left.
fn remove(run: &Path) -> Result<(), Diagnostic> {
    match fs::remove_dir_all(run) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Diagnostic::no_storage(run, &error)),
        _ => Ok(()),
    }
}
