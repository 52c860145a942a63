//! Tests one source on one host. Nothing here prints.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tokio_util::sync::CancellationToken;

use super::Options;
use crate::cli::{output, request, run};
use crate::evidence::{RunDir, unwritable};
use crate::finding::{Code, Problem};
use crate::lifecycle::{self, HostChoice, Input, Request};
use crate::report::{Event, StageId, Verdict};
use crate::scenario::Dsh;
use crate::subject::Source;
use crate::survey::list::{self, Entry};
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
    pub env: &'a BTreeMap<String, String>,
    pub interrupted: &'a CancellationToken,
}

impl Tester<'_> {
    /// Blocks until the run's containers are gone. `None` if it was interrupted, and `Err` if the survey cannot go on.
    pub fn test(&self, job: Job<'_>, emit: &dyn Fn(Event)) -> Result<Option<Record>, Problem> {
        let path = self.folder.join(job.cell.run_directory());
        remove(&path)?;
        let request = match self.open(job.entry) {
            Ok(subject) => self.request(job, subject, path.clone()),
            Err(problem) => {
                let verdict =
                    if problem.code == Code::SourceMutable { Verdict::Invalid } else { problem.code.verdict() };
                let message = format!("line {}: {}", job.entry.line, problem.message);
                return Ok(Some(Record::refused(job.cell, verdict, Problem { message, ..problem })));
            }
        };
        let directory = RunDir::create(path.clone())?;

        let finished =
            run::apart(&request, emit, self.interrupted).map_err(|it| Code::EngineFailed.because(it.text))?;
        let was_cut_short =
            |it: &lifecycle::Finished| it.outcome.findings.iter().any(|it| it.code == Code::RunInterrupted);
        let Some(mut finished) = finished.filter(|it| !was_cut_short(it)) else { return remove(&path).map(|()| None) };
        for finding in finished.outcome.findings.iter_mut() {
            if finding.code == Code::RegistryDenied && finding.stage != StageId::InstallDsh {
                "a survey sends no credential, so use a registry that needs none".clone_into(&mut finding.fix);
            }
        }
        output::list_reports(&mut finished);
        output::write_reports(&directory, &finished, &request)?;
        let outcome = &finished.outcome;
        Ok(Some(Record::new(job.cell, &outcome.report, outcome.findings.iter().map(Note::from))))
    }

    /// The hash of a directory or a tarball as it is now. Other sources are pinned by their names.
    pub fn local_digest(&self, entry: &Entry) -> Option<String> {
        let is_local = matches!(entry.source, Ok(Source::Directory(_) | Source::Tarball(_)));
        is_local.then(|| self.open(entry).ok()).flatten().map(|input| input.identity().source_digest)
    }

    fn open(&self, entry: &Entry) -> Result<Input, Problem> {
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
            _ => Input::new(name.clone(), source, std::slice::from_ref(&self.folder)).map_err(list::problem),
        }
    }

    /// Spelt out in full, so that a new field needs a decision on what a stranger's plugin gets.
    fn request(&self, job: Job<'_>, subject: Input, output: PathBuf) -> Request {
        let (options, source) = (self.options, job.cell.source);
        let name = subject.manifest().map_or(source, |manifest| &manifest.name);
        Request {
            run_id: Request::new_id(),
            scenario: options.scenario(name, source, job.host),
            reproduction: options.reproduction(subject.source.spec(), job.host, subject.source.is_mutable()),
            subject,
            previous: None,
            companions: Vec::new(),
            attachments: Default::default(),
            cells: Vec::new(),
            host: HostChoice::Made,
            failed_proofs_since: Request::an_hour_ago(),
            case: options.case,
            attempts: 1,
            jobs: None,
            strict: options.strict,
            visitor: None,
            guest: None,
            is_local: false,
            base_image: options.base_image.clone(),
            memory_mib: options.memory,
            offline: options.offline,
            allow_private_hosts: false,
            anonymous: true,
            cache_dir: request::cache_dir(self.env),
            project_dir: None,
            output,
            env: self.env.clone(),
        }
    }
}

/// What an earlier try of the cell left.
fn remove(run: &Path) -> Result<(), Problem> {
    match fs::remove_dir_all(run) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(unwritable(run, &error)),
        _ => Ok(()),
    }
}
