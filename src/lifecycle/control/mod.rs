//! The control: the same stages with a bundle that holds nothing. A plugin is judged by how it differs from this.

mod measure;
mod proof;
mod store;
mod surroundings;
mod upgrade;

use std::time::SystemTime;

use serde::Deserialize;
use serde::Serialize;

pub use store::Controls;
pub use surroundings::Surroundings;
pub use upgrade::UpgradeControl;

use crate::dsh::{
    Capability, Dump, FailedChild, Globals, InstalledPackage, Launch, LiveHost, Model, Offer, PageLoad, ProfileState,
    Row, Tree, Turn, Unproved, WEB_PROFILE,
};
use crate::lifecycle::stages::{Registrations, idle};
use crate::report::Inventory;
use crate::sandbox::observe::HostFiles;
use crate::support::diagnostic::Diagnostic;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Control {
    pub profile: String,
    pub launch: Launch,
    pub unproved: Unproved,
    /// What was changed in the host to make it work, in words.
    pub mends: Vec<String>,
    pub dump: Dump,
    pub tree: Tree,
    pub offer: Offer,
    /// What the default preset alone offers.
    pub default_offer: Inventory,
    pub model: Option<Model>,
    /// The bare web UI, if a browser has looked at it.
    pub page: Option<PageLoad>,
    /// A check needs Chromium, and this machine has none.
    pub lacks_browser: bool,
    /// The characters in the first request of a turn.
    pub prompt_size: Option<usize>,
    /// The longest time for which its event loop was blocked.
    pub stall_ms: f64,
    pub globals: Globals,
    pub files: HostFiles,
    /// The profile after a plugin has been removed from it.
    pub emptied_profile: ProfileState,
    pub leftover_commands: Vec<String>,
    pub hosts_attempted: Vec<String>,
    pub packages: Vec<InstalledPackage>,
    pub measured_at: Option<SystemTime>,
    /// A proof ran out of time, or the machine stalled, so the result may be bad luck.
    #[serde(skip)]
    pub was_late: bool,
}

impl Control {
    /// Whether the row is not active on the bare host either.
    pub fn excuses(&self, row: &Row) -> bool {
        self.tree.rows.iter().any(|known| known.name == row.name && !known.is_settled())
    }

    /// The fibers that have failed, less those that do on the bare host too.
    pub fn new_failed_children<'a>(&'a self, tree: &'a Tree) -> impl Iterator<Item = &'a FailedChild> {
        let bare = &self.tree.failed_children;
        let children = tree.failed_children.iter();
        children.filter(|child| !bare.iter().any(|known| (&known.name, &known.row) == (&child.name, &child.row)))
    }

    pub fn can(&self, capability: Capability) -> bool {
        !self.unproved.includes(capability)
    }

    /// Whether a name that is not listed is known to be absent.
    pub fn lists_everything(&self) -> bool {
        use crate::dsh::Capability::*;
        [ServiceList, ToolList, CommandList, SkillList, RouteList, ClientList].iter().all(|it| self.can(*it))
    }

    /// Whether a cached control may be used. One with a failed proof counts only if it was measured since then.
    fn holds_since(&self, since: SystemTime) -> bool {
        self.unproved.is_empty() || self.measured_at >= Some(since)
    }

    pub fn provides(&self, service: &str) -> bool {
        self.offer.services.iter().any(|known| known.name == service)
    }

    fn has_web(&self) -> bool {
        self.profile == WEB_PROFILE || self.dump.has_web_server()
    }

    /// Notes how a host without the plugin has fared. `turn` is a harmless one.
    pub async fn note_usual(&mut self, live: &LiveHost, turn: Option<&Turn>) -> Result<(), Diagnostic> {
        self.prompt_size = turn.and_then(Turn::prompt_size).or(self.prompt_size);
        self.stall_ms = self.stall_ms.max(idle::stall(live).await?.own_ms());
        self.globals = live.globals().await?;
        Ok(())
    }

    /// Adds what companions register. The control is only ever searched, so an entry that it holds twice does no harm.
    pub fn take_in(&mut self, Registrations { tree, offer, .. }: Registrations) {
        self.tree.rows.extend(tree.rows);
        self.tree.failed_children.extend(tree.failed_children);
        let known = &mut self.offer;
        known.services.extend(offer.services);
        known.tools.extend(offer.tools);
        known.commands.extend(offer.commands);
        known.skills.extend(offer.skills);
        known.routes.extend(offer.routes);
        known.clients.extend(offer.clients);
        known.failures.extend(offer.failures);
    }
}
