//! What a failure in a user's profile means for that user.

use nodejs_semver::Version;
use serde_json::Value;

use super::Claim;
use crate::dsh::{Declaration, messages};
use crate::lifecycle::narrowing::{Failure, LARGEST_SET, Step};
use crate::plugin::Manifest;
use crate::support::diagnostic::{Code, Diagnostic, TopicKind};
use crate::support::text::{counted, list};

/// One failure, with a smallest set of plugins or patch entries that causes it.
pub struct Case {
    /// Empty if none could be named.
    pub culprits: Vec<String>,
    pub fault: Diagnostic,
    /// Why the sandbox cannot tell whether the user has this fault too.
    pub excuse: Option<String>,
    /// What was tried in vain.
    pub notes: Vec<String>,
}

/// What the user has, and the sandbox does not.
#[derive(Default)]
pub struct Lacks {
    pub variables: Vec<String>,
    /// The variables that the settings of the failed row read.
    pub settings: Vec<String>,
    pub paths: Vec<String>,
    /// Those that an author has installed in a linked folder.
    pub packages: Vec<String>,
    /// Those that are not judged.
    pub plugins: Vec<String>,
    /// The culprit starts or calls an MCP server.
    pub has_server: bool,
}

impl Case {
    pub fn new(culprits: Vec<String>, mut fault: Diagnostic, excuse: Option<String>) -> Self {
        if culprits.is_empty() {
            let fix = "check dsh.profile.bundles in the profile's package.json, and try without --with-data";
            fault = fault.after("with no plugin and no patch, ").with_fix(fix);
        }
        Self { culprits, fault, excuse, notes: Vec::new() }
    }

    /// The whole profile failed once, and passed when it was tried again.
    pub fn flaky(fault: Diagnostic) -> Self {
        let fault = fault.after("the profile failed in one trial, and passed in the next: ").recoded(Code::RunFlaky);
        let fault = fault.with_fix("run again; the logs of the trial that failed may show whose fault it is");
        Self { culprits: Vec::new(), fault, excuse: None, notes: Vec::new() }
    }

    pub fn unexplained(fault: Diagnostic) -> Self {
        let fault = fault.after(format!("the profile fails, and no {LARGEST_SET} of its parts do so alone: "));
        let fault = fault.with_fix("rehearse it with --remove for the plugins that you can do without");
        Self { culprits: Vec::new(), fault, excuse: None, notes: Vec::new() }
    }

    pub fn id(&self) -> String {
        if self.culprits.is_empty() { "whole".to_owned() } else { self.culprits.join("+") }
    }

    pub fn excuses(&self, part: &String) -> bool {
        self.excuse.is_some() && self.culprits.contains(part)
    }

    /// Whether the same parts were at fault.
    pub fn is_like(&self, other: &Self) -> bool {
        self.excuse.is_none() && !self.culprits.is_empty() && self.culprits.iter().all(|it| other.culprits.contains(it))
    }

    pub fn finding(&self) -> Diagnostic {
        let (fault, who) = (self.fault.clone(), self.culprits.join(" and "));
        let mut finding = match (&self.excuse, self.culprits.len()) {
            (Some(excuse), 0) => {
                fault.after(format!("the profile is not judged, since {excuse}\n")).recoded(Code::ProfileNotJudged)
            }
            (Some(excuse), _) => {
                fault.after(format!("{who} is not judged, since {excuse}\n")).recoded(Code::ProfileNotJudged)
            }
            (None, 0) => fault,
            (None, 1) => fault.after(format!("{who}: ")),
            (None, _) => {
                let start = match Claim::of(&fault) {
                    Some(claim) => format!("{who} both claim {claim}\n"),
                    None => format!("{who} fail only together: "),
                };
                fault.after(start).recoded(Code::ProfileCollision)
            }
        };
        finding.message.extend(self.notes.iter().map(|note| format!("\n{note}")));
        finding.details.about.retain(|topic| topic.kind != TopicKind::Package);
        // The label of a patch's entry has spaces, and no package's name has.
        finding.about_each(TopicKind::Package, self.culprits.iter().filter(|name| !name.contains(' ')))
    }

    /// One line for the row of one of the culprits.
    pub fn cause_for(&self, part: &str) -> String {
        let (others, headline) = (list(self.culprits.iter().filter(|other| *other != part)), self.fault.headline());
        let ranges = messages::declared_ranges(&self.fault.message);
        match (&self.excuse, Claim::of(&self.fault)) {
            (Some(excuse), _) => excuse.clone(),
            _ if self.fault.code == Code::InstallIncompatible && !ranges.is_empty() => {
                format!("DSH refuses it, since it is declared for DSH {}", list(&ranges))
            }
            _ if others.is_empty() => headline.to_owned(),
            (None, Some(claim)) => format!("{others} also claims {claim}"),
            (None, None) => format!("together with {others}, {headline}"),
        }
    }
}

/// Why a failure may come only from something that the sandbox lacks.
pub fn excuse(Failure { step, fault, lacking, .. }: &Failure, culprits: &[String], lacks: &Lacks) -> Option<String> {
    // A plugin's name and the paths of its code are none of its words.
    let lines = fault.details.quoted.lines().filter(|line| !line.trim_start().starts_with("at "));
    let said = lines.collect::<Vec<_>>().join("\n");
    let words = culprits.iter().fold(said.clone(), |words, name| words.replace(name, ""));
    let is_own_words =
        fault.code != Code::BootImportFailed && Claim::of(fault).is_none() && !messages::is_programming_error(&words);
    let reason = if *step == Step::Rebuild {
        "it cannot be installed again in the sandbox".to_owned()
    } else if fault.code == Code::TurnUnreachable {
        "it sends turns to a model that the sandbox does not have".to_owned()
    } else if !fault.blames_plugin() {
        "dsh-test could not look into the host with it".to_owned()
    } else if !lacks.plugins.is_empty()
        && (fault.code == Code::BootMissingService || lacking.iter().any(|it| lacks.plugins.contains(it)))
    {
        format!("it may need {}, which is not judged", list(&lacks.plugins))
    } else if let Some(path) = lacks.paths.iter().find(|path| *step >= Step::Boot && names_path(&said, path)) {
        format!("it needs {path}, which is not in the sandbox")
    } else if let Some(name) = messages::missing_import(&said).filter(|name| lacks.packages.contains(name)) {
        format!("it imports {name}, which only its own folder has")
    } else if *step < Step::Boot || !is_own_words {
        return None;
    } else if let Some(name) = lacks.variables.iter().find(|name| words.contains(*name)).or(lacks.settings.first()) {
        format!("it needs your {name}")
    } else if messages::names_a_missing_key(&words) {
        "it lacks its key".to_owned()
    } else if messages::names_a_missing_network(&words) || messages::names_a_missing_program(&words) || lacks.has_server
    {
        "it needs a program or a server that the sandbox does not have".to_owned()
    } else {
        return None;
    };
    Some(reason)
}

/// The sandbox spells the start of a relative path in its own way.
fn names_path(text: &str, path: &str) -> bool {
    let parts = path.split('/').skip_while(|part| ["", ".", "..", "~"].contains(part));
    text.contains(&format!("/{}", parts.collect::<Vec<_>>().join("/")))
}

/// The release to try in the place of `current`: the newest up to `latest`, and one that declares the host if any does.
pub fn newer_release(metadata: &Value, current: &str, host: &str) -> Option<String> {
    let (current, latest) =
        (Version::parse(current).ok()?, Version::parse(metadata["dist-tags"]["latest"].as_str()?).ok()?);
    let releases = metadata["versions"].as_object()?.iter().filter_map(|(text, json)| {
        let version = Version::parse(text).ok().filter(|version| *version > current && *version <= latest)?;
        let manifest = Manifest { name: String::new(), version: text.clone(), has_bom: false, json: json.clone() };
        let is_declared = Declaration::of(&manifest).is_none_or(|declared| declared.covers(host) != Some(false));
        Some((is_declared, version, text))
    });
    releases.max().map(|(.., text)| text.clone())
}

/// Each list has the ids of sessions with their causes. `left_out` are plugins that the trial went without.
pub fn unopened_sessions(
    now: &[(String, String)],
    before: Option<&[(String, String)]>,
    left_out: &[String],
    is_hosts_fault: bool,
) -> Option<Diagnostic> {
    let is_new = |(id, _): &&(String, String)| before.is_some_and(|before| before.iter().all(|(known, _)| known != id));
    let new: Vec<_> = now.iter().filter(is_new).collect();
    let (id, cause) = new.first().copied().or(now.first())?;
    let start = match (before, new.len()) {
        (None, _) => format!("{} cannot be opened", counted(now.len(), "stored session")),
        (Some(_), 0) => format!("already broken: {} cannot be opened", counted(now.len(), "stored session")),
        (Some(_), count) => {
            format!("broken by the change: {} can no longer be opened", counted(count, "stored session"))
        }
    };
    let problem = Code::SessionUnreadable.because(format!("{start}, such as {id}")).quoting(cause);
    Some(if is_hosts_fault && !new.is_empty() {
        problem
            .recoded(Code::HostUpgradeSessions)
            .with_fix("this DSH does so with no plugin too; choose another version")
    } else if !left_out.is_empty() {
        problem.when(&format!("without {}", list(left_out))).recoded(Code::ProfileNotJudged)
    } else {
        problem.with_fix("keep the plugin that wrote to them, or do without those sessions")
    })
}

#[cfg(test)]
#[path = "rehearsal_tests.rs"]
mod tests;
