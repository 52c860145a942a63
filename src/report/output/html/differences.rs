//! What the observers saw: files, processes, ports and traffic.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::parts::{ITEMS_SHOWN, Tone, code, line, more_in, not_embedded, table};
use crate::report::evidence::exhibits::{Exhibit, Exhibits, FileChanges, Traffic};
use crate::report::{Activity, Coverage, Report, StageId};
use crate::support::text::counted;

pub fn differences(report: &Report, exhibits: &Exhibits) -> Markup {
    let (coverage, stops) = (&report.observer_coverage, exhibits.stops.as_ref());
    html! {
        div.card.rows {
            (observed("files", "Files", &coverage.filesystem, exhibits.files.as_ref(), files))
            (observed("processes", "Processes", &coverage.process, stops, |it, path| processes(it, path)))
            (observed("ports", "Ports", &coverage.ports, stops, |it, path| ports(it, path)))
            (observed("network", "Network", &coverage.network, exhibits.network.as_ref(), network))
        }
    }
}

/// Never says that nothing was left when nobody looked.
fn observed<T>(
    id: &str,
    title: &str,
    coverage: &Coverage,
    exhibit: Option<&Exhibit<T>>,
    show: impl Fn(&T, &str) -> Markup,
) -> Markup {
    let unobserved =
        |reason: &str| html! { p { (Tone::Quiet.badge("not observed")) " " span.note { (line(reason)) } } };
    let body = match exhibit {
        _ if !coverage.available => unobserved(&coverage.limitations.join("; ")),
        None => unobserved("the run did not get that far"),
        Some(Exhibit { path, content: None }) => not_embedded(path),
        Some(Exhibit { path, content: Some(content) }) => show(content, path),
    };
    html! { div.observed id=(id) { h3 { (title) } div { (body) } } }
}

fn listing<const N: usize>(
    nothing: &str,
    header: [&str; N],
    rows: impl Iterator<Item = [Markup; N]>,
    count: usize,
    path: &str,
) -> Markup {
    html! {
        @if count == 0 { p.note { (nothing) } } @else { (table(header, rows)) }
        (more_in(count.saturating_sub(ITEMS_SHOWN), path))
    }
}

fn files(files: &FileChanges, path: &str) -> Markup {
    // A new folder goes without saying, and would look like a fault above a declared file.
    let folders: BTreeSet<_> =
        files.changes.iter().filter_map(|change| Some(change.path.rsplit_once('/')?.0)).collect();
    let mut changes: Vec<_> = files
        .changes
        .iter()
        .filter(|change| change.difference != "added" || !folders.contains(change.path.as_str()))
        .collect();
    let unlisted = files.count.saturating_sub(files.changes.len());
    let count = changes.len() + unlisted;
    changes.sort_by_key(|change| change.is_declared);
    let rows = changes.into_iter().map(|change| {
        let slash = if change.kind.as_deref() == Some("directory") { "/" } else { "" };
        let tone = if change.is_declared { Tone::Quiet } else { Tone::Doubtful };
        [
            html! { (code(&format!("{}{slash}", change.path))) @if change.is_declared { " " small { "declared" } } },
            tone.badge(&change.difference),
            html! { (change.last_changed.map_or("", StageId::as_str)) },
        ]
    });
    let nothing = "After removal, no file differs from the bare host's.";
    listing(nothing, ["After removal", "Change", "Stage"], rows, count, path)
}

/// The host is stopped more than once, and leaves the same things each time.
fn processes(stops: &[Activity], path: &str) -> Markup {
    let commands: BTreeSet<_> = stops.iter().flat_map(|stop| &stop.processes).map(|it| &it.command).collect();
    let rows = commands.iter().map(|command| [code(command)]);
    listing("No process outlived the host.", ["Still running after the host stopped"], rows, commands.len(), path)
}

fn ports(stops: &[Activity], path: &str) -> Markup {
    let sockets = stops.iter().flat_map(|stop| {
        stop.sockets.iter().map(|socket| {
            let owner = stop.processes.iter().find(|process| process.pid == socket.pid);
            (&socket.protocol, socket.port, owner.map(|process| &process.command))
        })
    });
    let sockets: BTreeSet<_> = sockets.collect();
    let rows = sockets.iter().map(|(protocol, port, owner)| {
        [
            html! { @if let Some(owner) = owner { (code(owner)) } @else { "an unknown process" } },
            html! { (line(protocol)) " " (port) },
        ]
    });
    listing("No port stayed open.", ["Held by", "Port"], rows, sockets.len(), path)
}

fn network(traffic: &Traffic, path: &str) -> Markup {
    let row = |target: Markup, is_allowed: bool, stage: StageId| {
        let result = if is_allowed { Tone::Quiet.badge("allowed") } else { Tone::Doubtful.badge("blocked") };
        [target, result, html! { (stage.as_str()) }]
    };
    let named = traffic.hosts.iter().map(|contact| row(code(&contact.host), contact.allowed, contact.stage));
    let bare = traffic.bare_addresses.iter().map(|(stage, count)| {
        row(html! { (counted(*count as usize, "attempt")) " on a bare IP address" }, false, *stage)
    });
    let count = traffic.hosts.len() + traffic.bare_addresses.len();
    let nothing = "The plugin tried no outside address.";
    listing(nothing, ["Tried to reach", "Result", "Stage"], bare.chain(named), count, path)
}
