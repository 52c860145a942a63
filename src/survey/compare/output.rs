//! A comparison, for the terminal and as JSON.

use serde_json::{Value, json};

use crate::report::output::wording::verdict_name;
use crate::support::text::inline;
use crate::survey::compare::{Change, Pair, Presence, Side};

/// The worst comes last, where a long list leaves it on the screen.
const SECTIONS: [(Change, &str, &str); 4] = [
    (Change::Same, "Stayed the same", "the same"),
    (Change::Inconclusive, "Inconclusive", "inconclusive"),
    (Change::Fixed, "Fixed", "fixed"),
    (Change::Regressed, "Regressed", "regressed"),
];

pub fn text(pairs: &[Pair<'_>]) -> String {
    let (mut text, mut totals) = (String::new(), Vec::new());
    for (change, heading, name) in SECTIONS {
        let entries: Vec<_> = pairs.iter().filter(|pair| pair.change == change).map(entry).collect();
        totals.insert(0, format!("{} {name}", entries.len()));
        if !entries.is_empty() {
            text += &format!("{heading} ({})\n{}\n", entries.len(), entries.concat());
        }
    }
    text + &totals.join(", ") + "\n"
}

fn entry(pair: &Pair<'_>) -> String {
    let both = |show: &dyn Fn(&Side) -> String| {
        let mut shown: Vec<_> = [pair.before, pair.after].into_iter().flatten().map(|it| inline(&show(it))).collect();
        shown.dedup();
        shown.join(" -> ")
    };
    let verdict = |side: &Side| side.record.as_ref().map_or("untested", |it| verdict_name(it.verdict)).to_owned();
    let mut lines = vec![format!("{} on {}: {}", both(&plugin), both(&|side| side.host.clone()), both(&verdict))];
    lines.extend(pair.reason.iter().map(|reason| format!("    {}", inline(reason))));
    lines.extend(pair.differences.iter().map(|difference| {
        let change = match difference.change {
            Presence::Vanished => "vanished",
            Presence::Appeared => "appeared",
        };
        format!("    {change}: {} {}", difference.kind, inline(&difference.name))
    }));
    lines.iter().map(|line| format!("  {line}\n")).collect()
}

/// The source, and the package unless the source says as much.
fn plugin(side: &Side) -> String {
    let record = side.record.as_ref();
    let package = record.and_then(|it| Some(format!("{}@{}", it.package_name.as_ref()?, it.package_version.as_ref()?)));
    match package.filter(|package| !side.source.ends_with(package)) {
        Some(package) => format!("{} ({package})", side.source),
        None => side.source.clone(),
    }
}

pub fn json(pairs: &[Pair<'_>]) -> Value {
    let side = |side: &Side| {
        let record = side.record.as_ref();
        json!({
            "source": side.source,
            "host": side.host,
            "verdict": record.map(|it| it.verdict),
            "packageName": record.map(|it| &it.package_name),
            "packageVersion": record.map(|it| &it.package_version),
        })
    };
    let pair = |pair: &Pair<'_>| {
        json!({
            "change": pair.change,
            "a": pair.before.map(side),
            "b": pair.after.map(side),
            "reason": pair.reason,
            "differences": pair.differences,
        })
    };
    json!({ "schemaVersion": 1, "pairs": pairs.iter().map(pair).collect::<Vec<_>>() })
}
