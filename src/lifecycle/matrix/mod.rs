//! A matrix: one run for each host, side by side, under one bound on attempts.

mod fold;

use std::collections::HashSet;

use futures_util::future::join_all;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::Request;
use super::run::{Finished, Run};
use crate::evidence::Evidence;
use crate::report::Event;
use crate::scenario::Dsh;

const LONGEST_NAME: usize = 64;

pub async fn run(request: &Request, emit: &dyn Fn(Event), interrupted: &CancellationToken) -> Option<Finished> {
    let names = folder_names(request.scenario.hosts());
    let folders: Vec<_> = names.iter().map(|name| format!("hosts/{name}")).collect();
    let cells = request.cells.iter().zip(names.iter().zip(&folders));
    let requests: Vec<_> = cells
        .map(|((host, reproduction), (name, folder))| Request {
            run_id: format!("{}-{name}", request.run_id),
            scenario: request.scenario.on(host),
            output: request.output.join(folder),
            reproduction: reproduction.clone(),
            cells: Vec::new(),
            ..request.clone()
        })
        .collect();

    emit(Event::MatrixStarted(attempt_names(request)));
    let emitters: Vec<_> = (0..)
        .zip(&requests)
        .map(|(index, _): (u32, _)| move |event| emit(renumbered(event, index.saturating_mul(request.attempts))))
        .collect();
    let runs: Vec<_> = requests.iter().zip(&emitters).map(|(cell, emit)| Run::new(cell, emit, interrupted)).collect();
    let first = runs.first()?;
    let slots = Semaphore::new(first.jobs().await);
    let finished: Vec<_> = join_all(runs.iter().map(|run| run.go(&slots))).await.into_iter().collect::<Option<_>>()?;

    let cells: Vec<_> = (request.scenario.hosts().zip(&folders).zip(&finished))
        .map(|((host, folder), run)| fold::Cell { host, folder, outcome: &run.outcome })
        .collect();
    let mut outcome = fold::fold(&cells, request.subject.manifest())?;
    outcome.report.run_id.clone_from(&request.run_id);
    outcome.report.reproduction_command =
        Evidence::new(request.output.clone(), &first.secrets).redacted(request.reproduction.clone());
    Some(Finished { outcome, attempts: Vec::new(), cells: folders.into_iter().zip(finished).collect() })
}

/// Safe on every file system, and distinct even where case is ignored.
fn folder_names<'a>(hosts: impl Iterator<Item = &'a Dsh>) -> Vec<String> {
    let mut taken = HashSet::new();
    let safe = |letter: char| if letter.is_ascii_alphanumeric() || "._".contains(letter) { letter } else { '-' };
    hosts
        .map(|host| {
            let stem: String = host.to_string().chars().take(LONGEST_NAME).map(safe).collect();
            let stem = stem.trim_end_matches('.');
            let mut name = stem.to_owned();
            for number in 2_usize.. {
                if taken.insert(name.to_ascii_lowercase()) {
                    break;
                }
                name = format!("{stem}_{number}");
            }
            name
        })
        .collect()
}

fn attempt_names(request: &Request) -> Vec<String> {
    let name = |host: &Dsh, number: u32| match request.attempts {
        1 => host.to_string(),
        _ => format!("{host}, attempt {number:02}"),
    };
    request.scenario.hosts().flat_map(|host| (1..=request.attempts).map(move |number| name(host, number))).collect()
}

fn renumbered(mut event: Event, earlier: u32) -> Event {
    if let Event::StageStarted { attempt, .. }
    | Event::Activity { attempt, .. }
    | Event::StageEnded { attempt, .. }
    | Event::AttemptEnded { attempt, .. } = &mut event
    {
        *attempt = attempt.saturating_add(earlier);
    }
    event
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_that_look_alike_get_folders_of_their_own() {
        let long = "a".repeat(300);
        let hosts = ["pypi:1.0.0", "pypi-1.0.0", "1.0.0+b", "1.0.0-b", "next", "Next", "next..", &long];
        let names = folder_names(hosts.map(|host| Dsh::parse(host).unwrap()).iter());
        assert_eq!(names[..7], ["pypi-1.0.0", "pypi-1.0.0_2", "1.0.0-b", "1.0.0-b_2", "next", "Next_2", "next_3"]);
        assert_eq!(names[7].len(), LONGEST_NAME);
    }
}
