//! Keeps the report's account of what was used, and of what the plugin costs.

use std::cell::RefMut;

use super::Driver;
use crate::report::{Costs, Share, Unsuccessful, Usage};

impl Driver<'_> {
    pub(super) fn usage(&self) -> RefMut<'_, Usage> {
        RefMut::map(self.log.identity(), |identity| identity.environment.usage.get_or_insert_default())
    }

    pub(super) fn costs(&self) -> RefMut<'_, Costs> {
        RefMut::map(self.log.identity(), |identity| identity.environment.costs.get_or_insert_default())
    }

    /// One success outweighs any number of errors.
    pub(super) fn note_call(&mut self, name: &str, outcome: Result<(), String>) {
        if !self.has_worked(name) {
            self.outcomes.insert(name.to_owned(), outcome);
        }
        self.count_usage();
    }

    pub(super) fn has_worked(&self, name: &str) -> bool {
        self.outcomes.get(name).is_some_and(Result::is_ok)
    }

    pub(super) fn count_usage(&self) {
        let Some(added) = self.registered.as_ref().map(|seen| &seen.added) else { return };
        let commands: Vec<_> = added.commands.iter().map(|name| format!("/{name}")).collect();
        let share = |names: &[String]| Share {
            added: names.len(),
            used: names.iter().filter(|it| self.outcomes.contains_key(*it)).count(),
        };
        let unsuccessful =
            |name: &String| Some(Unsuccessful { name: name.clone(), error: self.outcomes.get(name)?.clone().err()? });
        let mut usage = self.usage();
        (usage.tools, usage.commands, usage.routes.added) = (share(&added.tools), share(&commands), added.routes.len());
        usage.never_succeeded = added.tools.iter().chain(&commands).filter_map(unsuccessful).collect();
    }
}
