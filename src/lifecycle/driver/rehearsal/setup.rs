//! What one trial has in its profile, and the remedies that alter that.

use std::rc::Rc;

use crate::dsh::home::PatchEntry;
use crate::lifecycle::inputs::Packed;
use crate::plugin::Source;

#[derive(Clone, Default)]
pub struct Setup {
    /// In the order in which they load.
    pub plugins: Vec<Slot>,
    pub patches: Vec<Rc<PatchEntry>>,
    /// Each of the user's keys is set to a made-up value.
    pub has_made_up_keys: bool,
}

/// One plugin's place in the profile.
#[derive(Clone, Default)]
pub struct Slot {
    pub name: String,
    pub installed: Option<Rc<Release>>,
    /// What `dsh plugin add` then installs.
    pub added: Option<Rc<Packed>>,
    /// Whether the last of those two is from a registry, where a newer release may be.
    pub is_published: bool,
    /// By `dsh plugin remove`.
    pub is_removed: bool,
    /// From the range of hosts that it declares.
    pub is_exempted: bool,
}

/// A package as the user has it.
pub struct Release {
    pub version: String,
    /// Gets it inside the sandbox.
    pub spec: String,
    pub source: Source,
    /// Its files that stayed out of the sandbox.
    pub left_out: Vec<String>,
}

/// What is done about a culprit.
#[derive(Clone)]
pub enum Remedy {
    Update(Rc<Packed>),
    /// The version that is installed stays, in the place of an update.
    Keep,
    DoNotAdd,
    Remove,
    /// An entry of a patch.
    Delete,
    /// The search goes on without it, and the user is told nothing.
    LeaveOut,
}

impl Slot {
    /// `None` if it is removed.
    pub fn version(&self) -> Option<&str> {
        let added = self.added.as_ref().map(|packed| &packed.id().version);
        added.or(self.installed.as_ref().map(|it| &it.version)).filter(|_| !self.is_removed).map(String::as_str)
    }
}

impl Setup {
    /// Those of the plugins that are not removed.
    pub fn names(&self) -> Vec<String> {
        self.plugins.iter().filter(|slot| !slot.is_removed).map(|slot| slot.name.clone()).collect()
    }

    pub fn slot(&self, name: &str) -> Option<&Slot> {
        self.plugins.iter().find(|slot| slot.name == name)
    }

    pub fn patch(&self, label: &str) -> Option<&PatchEntry> {
        self.patches.iter().map(|entry| &**entry).find(|entry| entry.label() == label)
    }

    /// With these plugins alone. A patch's row that loads one of the others goes with it.
    pub fn only(&self, names: &[String]) -> Self {
        let (mut setup, mut others) = (self.clone(), self.names());
        others.retain(|name| !names.contains(name));
        setup.plugins.retain(|slot| names.contains(&slot.name));
        setup.patches.retain(|entry| !others.iter().any(|name| entry.loads(name)));
        setup
    }

    pub fn only_patches(&self, labels: &[String]) -> Self {
        let mut setup = self.clone();
        setup.patches.retain(|entry| labels.contains(&entry.label()));
        setup
    }

    /// `part` is the name of a plugin, or the label of an entry.
    pub fn with(mut self, part: &str, remedy: &Remedy) -> Self {
        match (remedy, self.plugins.iter_mut().find(|slot| slot.name == part)) {
            (Remedy::Update(newer), Some(slot)) => slot.added = Some(Rc::clone(newer)),
            (Remedy::Keep, Some(slot)) => slot.added = None,
            (Remedy::Remove, Some(slot)) => (slot.added, slot.is_removed) = (None, true),
            _ => {
                let takes_rows = matches!(remedy, Remedy::LeaveOut);
                self.plugins.retain(|slot| slot.name != part);
                self.patches.retain(|entry| entry.label() != part && !(takes_rows && entry.loads(part)));
            }
        }
        self
    }
}
