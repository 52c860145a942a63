//! Decides who is to blame when other plugins, the companions, are installed too.

use super::inventory::{OFFERED, intersection, named};
use crate::dsh::{DumpRow, Offer, RowState, Tree, messages};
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

    /// Takes each member's rows from `other`, as another host has composed them.
    pub fn take_rows_of(&mut self, other: &Self) {
        for (member, composed) in self.members.iter_mut().zip(&other.members) {
            member.rows.clone_from(&composed.rows);
        }
    }

    pub fn names(&self) -> Vec<String> {
        self.members.iter().map(|member| member.name.clone()).collect()
    }

    /// The members that have rows, none of which is active.
    pub fn idle_in(&self, tree: &Tree) -> Vec<String> {
        let is_active = |own: &DumpRow| tree.rows.iter().any(|row| own.is(row) && row.state == RowState::Active);
        let idle = self.members.iter().filter(|member| !member.rows.is_empty() && !member.rows.iter().any(is_active));
        idle.map(|member| member.name.clone()).collect()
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
        let claim = Claim::of(problem)?;
        let holds = |member: &&Member| match claim.kind {
            TopicKind::Row => member.has_row(&claim.name),
            kind => member.offers.of(kind).contains(&claim.name),
        };
        let holders: Vec<_> = self.members.iter().filter(holds).map(|member| member.name.as_str()).collect();
        (!holders.is_empty()).then(|| (claim.to_string(), holders))
    }

    /// Every member that the problem points at.
    pub fn named_by(&self, problem: &Diagnostic) -> Vec<&str> {
        [self.involved(problem), self.collision(problem).map(|(_, holders)| holders).unwrap_or_default()].concat()
    }

    /// The companions whose rows or files the problem names. A host that gives up may call a row by its module.
    fn involved(&self, problem: &Diagnostic) -> Vec<&str> {
        let names_row = |name: &String| {
            problem.code != Code::AssembleDuplicateRow && problem.names(TopicKind::Row).any(|row| row == name)
        };
        let is_named = |member: &&Member| {
            // The page loads a client from the second.
            let folders = ["node_modules", "plugins"].map(|top| format!("/{top}/{}/", member.name));
            let is_in = |text: &str| folders.iter().any(|folder| text.contains(folder));
            member.rows.iter().any(|row| row.id.iter().chain([&row.name]).any(names_row))
                || problem.names(TopicKind::Package).any(|package| package == member.name)
                || is_in(&problem.details.quoted)
                || problem.details.stack.iter().any(|frame| is_in(&frame.file))
        };
        self.members.iter().filter(is_named).map(|member| member.name.as_str()).collect()
    }
}

/// A name that two plugins both want.
pub struct Claim {
    kind: TopicKind,
    name: String,
}

impl Claim {
    pub fn of(problem: &Diagnostic) -> Option<Self> {
        let (kind, name) = match problem.code {
            Code::AssembleDuplicateRow => (TopicKind::Row, problem.names(TopicKind::Row).next()?.to_owned()),
            _ => messages::taken_name(&problem.details.quoted)?,
        };
        Some(Self { kind, name })
    }
}

impl std::fmt::Display for Claim {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let id = if self.kind == TopicKind::Row { " id" } else { "" };
        write!(formatter, "the {}{id} {}", self.kind, self.name)
    }
}

impl Member {
    fn has_row(&self, id: &str) -> bool {
        self.rows.iter().any(|row| row.id.as_deref() == Some(id))
    }
}

#[cfg(test)]
mod tests;
