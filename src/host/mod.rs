//! DSH: installing it, commanding it and asking it questions. Only this module and the probe know its ways.

mod archive;
mod cache;
mod commands;
mod control;
pub mod diagnosis;
mod dump;
mod facts;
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
pub use commands::{Dsh, PROBE_ROW, ProfileState};
pub use control::{Control, UpgradeControl};
pub use dump::{Dump, DumpRow};
pub use facts::*;
pub use layout::Layout;
pub use live::{Boot, LiveHost, Stopped};
pub use mcp_row::{MCP_ROW_SETTINGS, McpRow};
pub use model::ScriptedModel;
pub use provider::{Host, Hosts, IMAGE_REPOSITORY, Preparation};
pub use recipe::{END_PNPM_WHEN_DONE, PNPM_VERSION};
pub use release::{NPM_PACKAGE, PYPI_PROJECT, pin};
pub use toolbox::Toolbox;
pub use turn::{Conversation, Turn};
pub use web::{Page, Visit, Wanted};

/// The profile that the host gives a web UI.
pub const WEB_PROFILE: &str = "web";
/// DSH makes a profile of any other name from its base bundle alone.
pub const DEFAULT_PROFILE: &str = "dsh-testkit";
