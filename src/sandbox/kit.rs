//! The JavaScript that runs inside a sandbox, embedded in the binary.

use std::io;

use sha2::{Digest, Sha256};

macro_rules! embed {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../../", $path)))),*] };
}

/// They keep their paths, so that their imports hold.
const FILES: &[(&str, &str)] = embed![
    "docker/agent/action.mjs",
    "docker/agent/browser.mjs",
    "docker/agent/chromium.mjs",
    "docker/agent/loopback.mjs",
    "docker/agent/main.mjs",
    "docker/agent/page.mjs",
    "docker/agent/processes.mjs",
    "docker/agent/scan.mjs",
    "docker/agent/spawn.mjs",
    "docker/agent/transfer.mjs",
    "docker/agent/wire.mjs",
    "docker/common/packages.mjs",
    "docker/common/waiting.mjs",
    "docker/probe/calls.mjs",
    "docker/probe/http.mjs",
    "docker/probe/index.mjs",
    "docker/probe/inventory.mjs",
    "docker/probe/link.mjs",
    "docker/probe/operations.mjs",
    "docker/probe/sessions.mjs",
    "docker/probe/toggle.mjs",
    "docker/probe/witness.mjs",
    "npm/lib/adapter/agents.mjs",
    "npm/lib/adapter/capability.mjs",
    "npm/lib/adapter/commands.mjs",
    "npm/lib/adapter/cordis.mjs",
    "npm/lib/adapter/index.mjs",
    "npm/lib/adapter/installation.mjs",
    "npm/lib/adapter/mend.cjs",
    "npm/lib/adapter/page.mjs",
    "npm/lib/adapter/rows.mjs",
    "npm/lib/adapter/tools.mjs",
    "npm/lib/adapter/turns.mjs",
    "npm/lib/adapter/web.mjs",
    "npm/lib/errors.mjs",
    "npm/lib/json.mjs",
    "npm/lib/toolbox.mjs",
];

pub const AGENT_ENTRY: &str = "docker/agent/main.mjs";

pub fn archive() -> io::Result<Vec<u8>> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, content) in FILES {
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        builder.append_data(&mut header, path, content.as_bytes())?;
    }
    builder.into_inner()
}

/// Changes whenever the agent or the probe does, so that nothing they measured is reused by another version.
pub fn kit_digest() -> String {
    hex::encode(FILES.iter().fold(Sha256::new(), |hash, (_, content)| hash.chain_update(content)).finalize())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn every_module_is_embedded() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let on_disk: Vec<String> = ["docker", "npm/lib"]
            .into_iter()
            .flat_map(|folder| walkdir::WalkDir::new(root.join(folder)).sort_by_file_name())
            .map(|entry| entry.unwrap().path().strip_prefix(root).unwrap().to_string_lossy().replace('\\', "/"))
            .filter(|path| path.ends_with(".mjs") || path.contains("/adapter/"))
            .collect();
        assert_eq!(on_disk, super::FILES.iter().map(|(path, _)| *path).collect::<Vec<_>>());
    }
}
