//! The JavaScript that runs inside a sandbox, embedded in the binary.

use std::io;

use sha2::{Digest, Sha256};

macro_rules! embed {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../../docker/", $path)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "agent/browser.mjs",
    "agent/chromium.mjs",
    "agent/loopback.mjs",
    "agent/main.mjs",
    "agent/page.mjs",
    "agent/processes.mjs",
    "agent/scan.mjs",
    "agent/spawn.mjs",
    "agent/transfer.mjs",
    "agent/wire.mjs",
    "common/json.mjs",
    "common/packages.mjs",
    "common/waiting.mjs",
    "probe/calls.mjs",
    "probe/errors.mjs",
    "probe/http.mjs",
    "probe/index.mjs",
    "probe/inventory.mjs",
    "probe/link.mjs",
    "probe/rows.mjs",
    "probe/sessions.mjs",
    "probe/toggle.mjs",
];

pub const AGENT_ENTRY: &str = "agent/main.mjs";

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
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("docker");
        let on_disk: Vec<String> = walkdir::WalkDir::new(&root)
            .sort_by_file_name()
            .into_iter()
            .map(|entry| entry.unwrap().path().strip_prefix(&root).unwrap().to_string_lossy().replace('\\', "/"))
            .filter(|path| path.ends_with(".mjs"))
            .collect();
        assert_eq!(on_disk, super::FILES.iter().map(|(path, _)| *path).collect::<Vec<_>>());
    }
}
