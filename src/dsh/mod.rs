//! DSH: installing it, commanding it and asking it questions. Its private API is the adapter's, in `npm/lib/adapter`.

mod capability;
mod choice;
mod commands;
mod declaration;
mod dialogue;
mod dump;
mod facts;
mod habit;
mod headless;
pub mod home;
mod hosts;
mod launch;
mod layout;
mod live;
mod mcp_row;
pub mod messages;
mod model;
mod probe;
pub mod protocol;
mod recipe;
mod release;
mod toolbox;
mod tour;
mod turn;
mod web;

#[cfg(test)]
pub use release::select as select_release;

pub use capability::{Capability, Unproved};
pub use choice::choose_host;
pub use commands::{DshCli, PROBE_ROW, ProfileState};
pub use declaration::Declaration;
pub use dialogue::Conversed;
pub use dump::{Dump, DumpRow, is_module_of};
pub use facts::*;
pub use habit::Habit;
pub use headless::HeadlessRun;
pub use hosts::{Host, Hosts, Preparation, host_name};
pub use launch::Launch;
pub use layout::{Layout, Traced};
pub use live::{Boot, LiveHost, Stopped};
pub use mcp_row::{MCP_ROW_SETTINGS, McpRow, mcp_tool_name};
pub use model::{CLOSING_TEXT, MADE_UP_KEY, ModelRequest, ScriptedModel};
pub use recipe::{END_PNPM_WHEN_DONE, PNPM_VERSION, recipe_digest};
pub use release::{NPM_PACKAGE, PYPI_PROJECT, pin};
pub use toolbox::Toolbox;
pub use tour::{Itinerary, Place, StopKind, TourStop, View};
pub use turn::{Conversation, Cue, Turn};
pub use web::{ForeignRequest, Page, PageLoad, Paged, WantedElement};

/// The profile that the host gives a web UI.
pub const WEB_PROFILE: &str = "web";
/// The profile that runs one task and ends.
pub const HEADLESS_PROFILE: &str = "headless";
/// DSH makes a profile of any other name from its base bundle alone.
pub const DEFAULT_PROFILE: &str = "dsh-testkit";
/// The start of a folder's path. The host makes it when it first runs a program, which the control never has it do.
pub const SUBPROCESS_FOLDER: &str = "$TMPDIR/dsh-subprocess-";
