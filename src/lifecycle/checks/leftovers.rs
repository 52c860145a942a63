//! Processes, ports, traffic and secrets that get out.

use std::collections::BTreeMap;

use serde_json::json;

use crate::lifecycle::checks::{Criteria, Judgement};
use crate::lifecycle::stages::{Leftovers, Traces};
use crate::report::StageId;
use crate::sandbox::Contact;
use crate::sandbox::observe::{Files, Trace};
use crate::scenario::{Requirement, Scenario};
use crate::support::diagnostic::{Code, Diagnostic, Severity, TopicKind};
use crate::support::redact::{Canary, Encoding};
use crate::support::text::{counted, list, yaml_list};

pub fn processes(Leftovers(stops): &Leftovers, Criteria { control, trace, .. }: &Criteria<'_>) -> Vec<Diagnostic> {
    let all = stops.iter().flat_map(|stop| stop.processes.iter().map(|it| (&it.command, trace.process(it.pid, stop))));
    let own: BTreeMap<_, _> = all.filter(|(command, _)| !control.leftover_commands.contains(command)).collect();
    let problem = |(command, stack): (&String, String)| {
        Code::ResidueProcess.because(format!("the process `{command}` outlives the host")).with_stack(&stack)
    };
    own.into_iter().map(problem).collect()
}

pub fn ports(Leftovers(stops): &Leftovers, Criteria { control, trace, .. }: &Criteria<'_>) -> Vec<Diagnostic> {
    let all = stops.iter().flat_map(|stop| {
        stop.sockets.iter().map(|it| ((&it.protocol, it.port, stop.command_of(it.pid)), trace.process(it.pid, stop)))
    });
    let own: BTreeMap<_, _> =
        all.filter(|((.., command), _)| !control.leftover_commands.iter().any(|known| known == command)).collect();
    let problem = |((protocol, port, command), stack): (_, String)| {
        let message = format!("{protocol} port {port} is still open after the host has ended, held by `{command}`");
        Code::ResiduePort.because(message).with_stack(&stack)
    };
    own.into_iter().map(problem).collect()
}

pub fn canary_in_output(leaks: &[(String, Encoding)]) -> Vec<Diagnostic> {
    let mut places = BTreeMap::<Encoding, Vec<&String>>::new();
    for (place, encoding) in leaks {
        places.entry(*encoding).or_default().push(place);
    }
    let problem = |(encoding, places): (Encoding, Vec<&String>)| {
        let message = format!("the canary, a secret from the environment, appears as {encoding} in {}", list(&places));
        Code::CanaryLog.because(message).with_evidence(places.into_iter().filter(|place| place.starts_with("logs/")))
    };
    places.into_iter().map(problem).collect()
}

pub fn canary_in_files(files: &Files, canary: &Canary, trace: &Trace) -> Vec<Diagnostic> {
    let needles = canary.needles();
    let leaks = files.entries.iter().filter_map(|(path, seen)| Some((path, needles.get(usize::from(seen.needle?))?.0)));
    leaks
        .map(|(path, encoding)| {
            Code::CanaryFile
                .because(format!("the canary, a secret from the environment, is stored as {encoding} in {path}"))
                .about(TopicKind::Path, &**path)
                .with_stack(&trace.file(path))
        })
        .collect()
}

pub fn network(
    Traces { hosts, bare_addresses, .. }: &Traces,
    Criteria { scenario, trace, .. }: &Criteria<'_>,
) -> Vec<Judgement> {
    let blocked = blocked_traffic(hosts, bare_addresses, scenario, trace);
    let judgement =
        Judgement::new("network.attempts", "at run time the plugin tried no host outside network.allow", blocked);
    vec![judgement.with_values(Some(json!(scenario.network.allow)), Some(json!(hosts)))]
}

/// `bare` counts attempts on addresses that had no name, by stage.
fn blocked_traffic(
    attempts: &[Contact],
    bare: &[(StageId, u64)],
    scenario: &Scenario,
    trace: &Trace,
) -> Vec<Diagnostic> {
    let blocked = stages_by_host(attempts.iter().filter(|attempt| attempt.at_run_time && !attempt.allowed));
    let allow = yaml_list(scenario.network.allow.iter().map(String::as_str).chain(blocked.keys().copied()));
    let named = blocked.iter().map(|(host, stages)| {
        Code::NetworkBlocked
            .because(format!("the plugin tried to reach {host} during {}, and was blocked", list(stages)))
            .with_fix(format!("remove the request, or declare it:  network: {{ allow: {allow} }}"))
            .with_stack(&trace.request(host))
    });
    let unnamed = (!bare.is_empty()).then(|| {
        let (total, stages) =
            (bare.iter().map(|(_, count)| *count as usize).sum(), list(bare.iter().map(|(stage, _)| stage.as_str())));
        Code::NetworkBlocked
            .because(format!(
                "the plugin made {} on a bare IP address during {stages}, and was blocked",
                counted(total, "attempt")
            ))
            .with_fix("remove the request, or use a host name and declare it in network.allow")
    });
    let severity =
        if scenario.observers.network == Requirement::Required { Severity::Error } else { Severity::Warning };
    named.chain(unnamed).map(|problem| problem.with_severity(severity)).collect()
}

pub fn private_hosts(traces: &Traces, _: &Criteria<'_>) -> Vec<Diagnostic> {
    let message = |host| format!("{host} is in network.allow, but its address is not public, so it was blocked");
    traces
        .private_hosts
        .iter()
        .map(|host| Code::NetworkPrivate.because(message(host)).at_key("network.allow"))
        .collect()
}

pub fn describe_traffic(attempts: &[Contact]) -> Option<String> {
    let hosts = stages_by_host(attempts.iter());
    (!hosts.is_empty()).then(|| list(hosts.iter().map(|(host, stages)| format!("{host} ({})", stages.join(", ")))))
}

fn stages_by_host<'a>(attempts: impl Iterator<Item = &'a Contact>) -> BTreeMap<&'a str, Vec<&'static str>> {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    for attempt in attempts {
        let stages = hosts.entry(attempt.host.as_str()).or_default();
        stages.push(attempt.stage.as_str());
        stages.dedup();
    }
    hosts
}
