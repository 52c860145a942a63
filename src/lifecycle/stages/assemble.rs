//! The configuration that the host composes from its bundles' patches.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use crate::dsh::{Dump, messages};
use crate::lifecycle::testbed::Testbed;
use crate::sandbox::Ran;
use crate::support::diagnostic::Diagnostic;

#[derive(Serialize)]
pub struct Assembly {
    pub ran: Arc<Ran>,
    pub dump: Dump,
}

/// Has the host print its configuration, with a user's `patches` on top.
///
/// The command comes back in any case. The inner error is why it gave no configuration.
pub async fn assemble(bed: &Testbed, patches: &[Value]) -> Result<(Arc<Ran>, Result<Dump, String>), Diagnostic> {
    let ran = bed.dsh().dump("dump-config", patches).await?;
    let dump = if ran.exit.is_success() { Dump::parse(&ran) } else { Err(messages::command_failure(&ran)) };
    Ok((ran, dump))
}
