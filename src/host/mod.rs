//! DSH: installing it, commanding it and asking it questions. Its private API is the adapter's, in `npm/lib/adapter`.

mod archive;
mod cache;
mod capability;
mod choice;
mod commands;
mod control;
mod declaration;
pub mod diagnosis;
mod dump;
mod facts;
mod launch;
mod layout;
mod live;
mod mcp_row;
mod model;
mod probe;
mod provider;
mod recipe;
mod release;
mod toolbox;
mod turn;
mod web;

pub use archive::HostArchive;
pub use capability::{Capability, Unproved};
pub use choice::choose_host;
pub use commands::{Dsh, PROBE_ROW, ProfileState};
pub use control::{Control, UpgradeControl};
pub use declaration::Declaration;
pub use dump::{Dump, DumpRow};
pub use facts::*;
pub use launch::Launch;
pub use layout::Layout;
pub use live::{Boot, LiveHost, Stopped};
pub use mcp_row::{MCP_ROW_SETTINGS, McpRow};
pub use model::ScriptedModel;
pub use provider::{DEFAULT_BASE_IMAGE, Host, Hosts, IMAGE_REPOSITORY, Preparation};
pub use recipe::{END_PNPM_WHEN_DONE, PNPM_VERSION};
pub use release::{NPM_PACKAGE, PYPI_PROJECT, pin};
pub use toolbox::Toolbox;
pub use turn::{Conversation, Turn};
pub use web::{Page, Visit, Wanted};

/// The profile that the host gives a web UI.
pub const WEB_PROFILE: &str = "web";
/// DSH makes a profile of any other name from its base bundle alone.
pub const DEFAULT_PROFILE: &str = "dsh-testkit";
