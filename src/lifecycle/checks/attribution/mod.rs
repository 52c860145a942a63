//! Decides who is to blame when other plugins, the companions, are installed too.

use super::inventory::{OFFERED, intersection, named};
use crate::dsh::{DumpRow, Offer, messages};
use crate::report::Inventory;
use crate::support::diagnostic::{Blame, Code, Diagnostic, TopicKind};
use crate::support::text::list;

#[derive(Clone, Default)]
pub struct Attribution {
    /// The package name of the plugin under test.
    pub subject: String,
    /// A companion's policy denies the harmless call, so that the plugin's cannot be told from it.
    pub denies_turn: bool,
    /// Attempts on bare addresses are only counted, so the plugin's cannot be told from a companion's.
    pub tries_bare_addresses: bool,
    members: Vec<Member>,
    /// While there are any, the plugin's code is not running, and every fault is one of theirs.
    suspects: Vec<String>,
}

#[derive(Clone)]
struct Member {
    name: String,
    rows: Vec<DumpRow>,
    offers: Inventory,
}

impl Attribution {
    pub fn suspect(&mut self, names: &[&str]) {
        self.suspects = names.iter().map(|name| (*name).to_owned()).collect();
    }

    pub fn clear_suspects(&mut self) {
        self.suspects.clear();
    }

    /// Stays true if a companion has ended the attempt.
    pub fn has_suspects(&self) -> bool {
        !self.suspects.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn add(&mut self, name: &str, rows: Vec<DumpRow>) {
        self.members.push(Member { name: name.to_owned(), rows, offers: Inventory::default() });
    }

    pub fn rows(&self) -> Vec<DumpRow> {
        self.members.iter().flat_map(|member| member.rows.clone()).collect()
    }

    /// Credits what a boot has added to the suspects. Of several, only a service tells whose it is.
    pub fn credit(&mut self, added: &Inventory, offer: &Offer) {
        let provider = |service: &String| {
            let row = offer.services.iter().find(|known| known.name == *service)?.row.as_deref()?;
            self.members.iter().find(|member| member.has_row(row)).map(|member| member.name.clone())
        };
        let providers: Vec<_> = added.services.iter().map(|service| (service, provider(service))).collect();
        for member in self.members.iter_mut().filter(|member| self.suspects.contains(&member.name)) {
            let own = providers.iter().filter(|(_, name)| name.as_ref().is_none_or(|name| *name == member.name));
            member.offers = Inventory { services: own.map(|it| it.0.clone()).collect(), ..added.clone() };
        }
    }

    /// Forgets what the companions do not offer at every boot.
    pub fn keep_only(&mut self, offered: &Inventory) {
        self.members.iter_mut().for_each(|member| member.offers = intersection(&member.offers, offered));
    }

    pub fn lacking(&self, offered: &Inventory) -> Vec<Diagnostic> {
        let problem = |member: &Member| {
            let gone = named(&member.offers, offered, false, &OFFERED);
            let message = format!("after removal the companion {} lacks {}", member.name, list(&gone));
            let fix = "leave the companion's files and settings as they were, or restore them on dispose";
            (!gone.is_empty()).then(|| Code::ResidueRegistration.because(message).with_fix(fix))
        };
        self.members.iter().filter_map(problem).collect()
    }

    /// A companion's warnings are not for the plugin's author, and must not fail a strict run.
    pub fn excuses(&self, problem: &Diagnostic) -> bool {
        (self.has_suspects() && !problem.is_error()) || (self.denies_turn && problem.code == Code::TurnDenied)
    }

    pub fn attribute(&self, problem: Diagnostic) -> Option<Diagnostic> {
        match problem.code.blame() {
            _ if self.excuses(&problem) => None,
            _ if matches!(problem.code, Code::HostUndrivable | Code::ProbeFailed) => Some(problem),
            Blame::Plugin(_) | Blame::Unsupported if self.has_suspects() => Some(self.blame_companion(problem)),
            Blame::Plugin(_) if problem.is_error() && !self.is_empty() => Some(self.blame_subject(problem)),
            _ => Some(problem),
        }
    }

    fn blame_companion(&self, problem: Diagnostic) -> Diagnostic {
        let is_earlier = |name: &&str| !self.suspects.iter().any(|suspect| suspect == name);
        let (suspects, involved) = (self.suspects.join(" or "), self.involved(&problem).join(" or "));
        let message = match self.collision(&problem).filter(|(_, holders)| holders.iter().all(is_earlier)) {
            Some((claim, holders)) => {
                format!("the companions {} and {suspects} both claim {claim}\n", holders.join(" or "))
            }
            None => {
                let name = if involved.is_empty() { suspects } else { involved };
                format!("the companion {name} fails without the plugin ({}): ", problem.code.as_str())
            }
        };
        let fix = format!("{}\nas for its fault: {}", Code::CompanionFailed.entry().fix, problem.fix);
        problem.after(message).recoded(Code::CompanionFailed).with_fix(fix)
    }

    /// The host names only whichever came second, and that may be either.
    fn blame_subject(&self, problem: Diagnostic) -> Diagnostic {
        if let Some((claim, holders)) = self.collision(&problem) {
            let (subject, holders) = (&self.subject, holders.join(" or "));
            let message = format!("{subject} and the companion {holders} both claim {claim}\n");
            return problem.after(message).recoded(Code::CompanionCollision);
        }
        match self.involved(&problem).join(" and ") {
            names if names.is_empty() => problem,
            names => {
                let note = format!("this is in the companion {names}, which worked before the plugin was installed");
                Diagnostic { message: format!("{}\n{note}", problem.message), ..problem }
            }
        }
    }

    /// What was claimed twice, such as "the tool a", and the companions that hold it.
    fn collision(&self, problem: &Diagnostic) -> Option<(String, Vec<&str>)> {
        let (kind, name) = match problem.code {
            Code::AssembleDuplicateRow => (TopicKind::Row, problem.names(TopicKind::Row).next()?.to_owned()),
            _ => messages::taken_name(&problem.details.quoted)?,
        };
        let holds = |member: &&Member| match kind {
            TopicKind::Row => member.has_row(&name),
            _ => member.offers.of(kind).contains(&name),
        };
        let kind = if kind == TopicKind::Row { "row id".to_owned() } else { kind.to_string() };
        let holders: Vec<_> = self.members.iter().filter(holds).map(|member| member.name.as_str()).collect();
        (!holders.is_empty()).then(|| (format!("the {kind} {name}"), holders))
    }

    /// The companions whose rows or files the problem names. A host that gives up may call a row by its module.
    fn involved(&self, problem: &Diagnostic) -> Vec<&str> {
        let names_row = |name: &String| {
            problem.code != Code::AssembleDuplicateRow && problem.names(TopicKind::Row).any(|row| row == name)
        };
        let is_named = |member: &&Member| {
            let folder = format!("/node_modules/{}/", member.name);
            member.rows.iter().any(|row| row.id.iter().chain([&row.name]).any(names_row))
                || problem.details.quoted.contains(&folder)
                || problem.details.stack.iter().any(|frame| frame.file.contains(&folder))
        };
        self.members.iter().filter(is_named).map(|member| member.name.as_str()).collect()
    }
}

impl Member {
    fn has_row(&self, id: &str) -> bool {
        self.rows.iter().any(|row| row.id.as_deref() == Some(id))
    }
}

#[cfg(test)]
mod tests;
