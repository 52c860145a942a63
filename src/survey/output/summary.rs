//! A survey by verdict and by finding code, in Markdown and for the terminal.

use crate::report::output::markup::{code, wide_table};
use crate::report::output::wording::{severity_name, verdict_name};
use crate::support::diagnostic::Verdict;
use crate::support::text::{counted, inline};
use crate::survey::{CodeCount, Definition, HostCount, Tally};

/// A survey makes one attempt, so nothing in it is flaky.
pub const VERDICTS: [Verdict; 5] =
    [Verdict::Passed, Verdict::Failed, Verdict::Unsupported, Verdict::Invalid, Verdict::InfrastructureError];
const CODES_ON_TERMINAL: usize = 10;

/// Without names there is no text of a plugin's either, since a message can give its plugin away.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Names {
    Shown,
    Omitted,
}

pub fn markdown(definition: &Definition, tally: &Tally, names: Names) -> String {
    let hosts = || tally.hosts.iter().map(|host| code(&host.host));
    let by_host = |label: &str, count: &dyn Fn(&HostCount) -> usize| {
        [label.to_owned()].into_iter().chain(tally.hosts.iter().map(|host| count(host).to_string())).collect()
    };
    let verdicts = VERDICTS.into_iter().flat_map(|verdict| {
        let parts = (verdict == Verdict::Failed).then(|| {
            [
                by_host("of these, broken", &HostCount::broken),
                by_host("of these, only leaves data", &|it| it.only_leave_data),
            ]
        });
        [by_host(verdict_name(verdict), &|host| host.count(verdict))].into_iter().chain(parts.into_iter().flatten())
    });
    let verdicts = wide_table(
        ["Verdict".to_owned()].into_iter().chain(hosts()).collect(),
        verdicts.chain([by_host("untested", &|host| host.untested)]),
    );

    let shows_names = names == Names::Shown;
    let header = ["Code", "Severity"].map(String::from).into_iter().chain(hosts()).chain(["Meaning".to_owned()]);
    let rows = tally.codes.iter().map(|count| {
        let mut row = vec![code(&count.code), severity_name(count.severity).to_owned()];
        row.extend(count.by_host.iter().map(usize::to_string));
        row.push(meaning(count).to_owned());
        row.extend(shows_names.then(|| named_sources(count, code).join(", ")));
        row
    });
    let codes = match tally.codes.is_empty() {
        true => "There are no findings.".to_owned(),
        false => wide_table(header.chain(shows_names.then(|| "Sources".to_owned())).collect(), rows),
    };
    format!("# Survey\n\n{}\n\n{verdicts}\n\n## Plugins by finding code\n\n{codes}\n", extent(definition, tally))
}

/// Names no plugin.
pub fn terminal(definition: &Definition, tally: &Tally) -> String {
    let mut lines = vec![extent(definition, tally)];
    for host in &tally.hosts {
        let counts = VERDICTS.into_iter().filter(|verdict| host.count(*verdict) > 0).map(|it| host.describe(it));
        let counts: Vec<_> = counts.chain((host.untested > 0).then(|| format!("{} untested", host.untested))).collect();
        lines.extend((!counts.is_empty()).then(|| format!("  DSH {}: {}", inline(&host.host), counts.join(", "))));
    }
    lines.extend((!tally.codes.is_empty()).then(|| "Plugins by finding code:".to_owned()));
    for count in tally.codes.iter().take(CODES_ON_TERMINAL) {
        lines.push(format!("{:>7}  {:<7}  {}", count.sources, severity_name(count.severity), inline(&count.code)));
    }
    let hidden = tally.codes.len().saturating_sub(CODES_ON_TERMINAL);
    lines.extend((hidden > 0).then(|| format!("  and {hidden} more in summary.md")));
    lines.join("\n")
}

/// What was tested, and what a pass here does not vouch for.
pub fn extent(definition: &Definition, tally: &Tally) -> String {
    let (sources, hosts, settings) = (tally.sources(), tally.hosts.len(), &definition.settings);
    let mut parts = vec![format!("{} on {}", counted(sources, "source"), counted(hosts, "host"))];
    parts.extend(definition.shard.map(|shard| format!("in shard {shard}")));
    parts.extend(settings.case.map(|case| format!("only through {}", case.as_str())));
    parts.extend((!settings.skip.is_empty()).then(|| format!("skipping {}", code(&settings.skip.join(",")))));
    parts.extend(settings.strict.then(|| "with warnings as errors".to_owned()));
    let gap = match tally.unanswered() {
        0 => String::new(),
        count => format!(" Incomplete: no answer yet for {count} of {}.", tally.total()),
    };
    format!("{}.{gap}", parts.join(", "))
}

pub fn meaning(count: &CodeCount) -> &'static str {
    count.known.map_or("", |code| code.entry().meaning)
}

pub fn named_sources(count: &CodeCount, show: impl Fn(&str) -> String) -> Vec<String> {
    let hidden = count.sources - count.named.len();
    count.named.iter().map(|source| show(source)).chain((hidden > 0).then(|| format!("and {hidden} more"))).collect()
}
