//! Stage 1: pins down what is to be tested.

use super::companions;
use crate::finding::Code;
use crate::lifecycle::attempt::Attempt;
use crate::lifecycle::checks;
use crate::lifecycle::plugin::Fetched;
use crate::lifecycle::recorder::Stop;
use crate::observe::coverage;

pub struct Sources<'a> {
    pub subject: &'a Fetched,
    pub previous: Option<&'a Fetched>,
    pub companions: Vec<&'a Fetched>,
}

pub async fn resolve<'a>(attempt: &Attempt<'a>) -> Result<Sources<'a>, Stop> {
    let (request, log) = (attempt.run.request, &attempt.log);
    attempt.evidence.save_json("scenario.json", &checks::without_secrets(attempt.scenario));

    let observers = &attempt.scenario.observers;
    let unavailable = checks::missing_coverage(observers, &coverage(observers, !request.is_local));
    log.require("observers.coverage", "every required observer is available", unavailable)?;

    let subject = request.subject.fetch(&attempt.run.gateway).await?;
    let previous = match &request.previous {
        Some(previous) => Some(previous.fetch(&attempt.run.gateway).await?),
        None => None,
    };
    let (name, version) = (&subject.manifest().name, &subject.manifest().version);
    if let Some(other) = previous.map(|previous| &previous.manifest().name).filter(|other| *other != name) {
        let problem =
            Code::SourceInvalid.because(format!("the version to update from is {other}, which is not {name}"));
        return Err(problem.with_fix("update from an older version of the same package").into());
    }
    let companions = companions::resolve(attempt, name).await?;
    let mutable = request.inputs().filter(|input| input.source.is_mutable());
    let mutable = mutable
        .map(|input| Code::SourceMutable.because(format!("{} is mutable, so this run cannot be repeated", input.text)));
    log.check("subject.pinned", "the source is pinned", mutable);
    log.summarise(format!("{name}@{version}"));
    Ok(Sources { subject, previous, companions })
}
