//! The steps of a test, taken in a running host.

use std::time::Duration;

use super::Exercised;
use super::exercises::Caller;
use crate::dsh::{Conversed, HttpResponse, Paged};
use crate::lifecycle::testbed::Testbed;
use crate::scenario::{FOLDERS, PageStep, Request, Step, Test, Variables, shown_path};
use crate::support::diagnostic::Diagnostic;

const PAGE_WAIT: Duration = Duration::from_secs(5);

/// What came of a step.
pub enum Taken {
    Called(Box<Exercised>),
    /// The error is why there was no response.
    Served(Result<HttpResponse, String>),
    Read(FileState),
    Restarted,
    Conversed(Box<Conversed>, Duration),
    Paged(Paged),
}

pub enum FileState {
    Absent,
    /// It is not a regular file, or is too large.
    Unread,
    Text(String),
}

/// The names that every test starts with.
pub fn folders(bed: &Testbed) -> Variables {
    FOLDERS.iter().map(|(name, shown)| ((*name).to_owned(), bed.layout.resolve(shown).into())).collect()
}

pub async fn seed_files(bed: &Testbed, test: &Test) -> Result<(), Diagnostic> {
    for (name, text) in &test.files {
        let written = bed.sandbox.agent.write(&[], &[(bed.layout.resolve(&shown_path(name)?), text.clone())]).await;
        if let Err(problem) = written {
            let unwritable = Diagnostic::input(format!("{name} cannot be written"), "name a file, and not a folder");
            return Err(if bed.sandbox.agent.is_gone() {
                problem
            } else {
                unwritable.quoting(&problem.details.quoted)
            });
        }
    }
    Ok(())
}

/// The inner error is that the path, which may hold a captured value, is in none of the sandbox's folders.
pub async fn read_file(bed: &Testbed, path: &str) -> Result<Result<FileState, Diagnostic>, Diagnostic> {
    let path = match shown_path(&bed.layout.shown(path)) {
        Ok(shown) => bed.layout.resolve(&shown),
        Err(problem) => return Ok(Err(problem)),
    };
    if let Some(text) = bed.sandbox.agent.read(&path).await? {
        return Ok(Ok(FileState::Text(text)));
    }
    let (folder, name) = path.rsplit_once('/').unwrap_or_default();
    let is_there = bed.sandbox.agent.list(folder).await.is_ok_and(|names| names.iter().any(|it| it == name));
    Ok(Ok(if is_there { FileState::Unread } else { FileState::Absent }))
}

pub async fn serve(caller: &Caller<'_>, step: &Step, request: &Request) -> Result<Taken, Diagnostic> {
    let response = caller.live.serve(request, caller.limit(step.timeout_ms)).await?;
    if let Ok(response) = &response {
        let place = format!("the response of {}", request.path);
        caller.bed.sandbox.evidence.search_for_leaks(&place, response.body.as_bytes());
    }
    Ok(Taken::Served(response))
}

pub async fn say(caller: &Caller<'_>, step: &Step, words: &str) -> Result<Taken, Diagnostic> {
    let limit = caller.limit(step.timeout_ms);
    let conversed = caller.live.converse(&caller.bed.model, &caller.session, (words, &step.model), limit).await?;
    Ok(Taken::Conversed(Box::new(conversed), limit))
}

/// `allow` is the scenario's `network.allow`.
pub async fn use_page(
    caller: &Caller<'_>,
    step: &Step,
    action: PageStep<'_>,
    allow: &[String],
) -> Result<Taken, Diagnostic> {
    let (Caller { bed, live, session, .. }, wait) = (caller, step.timeout_ms.map_or(PAGE_WAIT, Duration::from_millis));
    let paged = live.take_page_step(&bed.dsh(), (action, wait), session, allow).await?;
    paged.hosts.iter().for_each(|host| drop(bed.sandbox.traffic.note(host)));
    Ok(Taken::Paged(paged))
}

impl Taken {
    /// As a test's log shows it.
    pub fn text(&self) -> String {
        let of_call = |call: &crate::dsh::Call| call.result.as_ref().map(|result| result.text.clone());
        match self {
            Self::Called(facts) => of_call(&facts.outcome).unwrap_or_default(),
            Self::Served(Ok(HttpResponse { status, body, .. })) => format!("{status} {body}"),
            Self::Served(Err(text)) | Self::Read(FileState::Text(text)) => text.clone(),
            Self::Conversed(facts, _) => facts.calls.iter().filter_map(of_call).collect::<Vec<_>>().join("\n"),
            Self::Paged(paged) => paged.failure.clone().unwrap_or_default(),
            Self::Read(_) | Self::Restarted => String::new(),
        }
    }
}
