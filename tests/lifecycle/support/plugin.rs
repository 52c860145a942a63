//! Small packages, in memory and on disk.

use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha512};
use tempfile::TempDir;

use super::{DshTest, HOST};

#[derive(Clone)]
pub struct Package {
    pub manifest: Value,
    files: BTreeMap<String, String>,
}

impl Package {
    /// An ES module that is no plugin.
    pub fn library(name: &str, index_js: &str) -> Self {
        let manifest = json!({ "name": name, "version": "1.0.0", "type": "module", "main": "index.js" });
        Self { manifest, files: BTreeMap::new() }.file("index.js", index_js)
    }

    /// A bundle with one row, whose id is the name without its scope.
    pub fn plugin(name: &str, index_js: &str) -> Self {
        let row = name.rsplit('/').next().unwrap();
        Self::library(name, index_js)
            .manifest(json!({ "dsh": { "bundle": { "patch": "./cordis.patch.yml" } } }))
            .file("cordis.patch.yml", &format!("- insert:\n    - id: {row}\n      name: '{name}'\n"))
    }

    /// Replaces top-level keys of package.json.
    pub fn manifest(mut self, overrides: Value) -> Self {
        self.manifest.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
        self
    }

    pub fn file(mut self, path: &str, text: &str) -> Self {
        self.files.insert(path.to_owned(), text.to_owned());
        self
    }

    /// Adds a dsh-testkit.yaml for the usual host, with these further top-level keys.
    pub fn scenario(self, yaml: &str) -> Self {
        let head = format!("schemaVersion: 1\nname: fixture\nsubject:\n  source: .\ndsh:\n  version: {HOST}\n");
        self.file("dsh-testkit.yaml", &format!("{head}{yaml}\n"))
    }

    pub fn write(&self) -> Plugin {
        let folder = tempfile::tempdir().unwrap();
        for (path, text) in self.entries() {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        Plugin(folder)
    }

    pub fn tarball(&self) -> Vec<u8> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (path, text) in self.entries() {
            let mut header = tar::Header::new_ustar();
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, format!("package/{path}"), text.as_bytes()).unwrap();
        }
        archive.into_inner().unwrap().finish().unwrap()
    }

    pub fn integrity(&self) -> String {
        integrity(&self.tarball())
    }

    fn entries(&self) -> BTreeMap<String, String> {
        let mut entries = self.files.clone();
        entries.entry("package.json".to_owned()).or_insert_with(|| format!("{:#}\n", self.manifest));
        entries
    }
}

pub fn integrity(tarball: &[u8]) -> String {
    format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(tarball)))
}

/// A package in a temporary folder.
pub struct Plugin(TempDir);

impl Plugin {
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Runs it on the usual host, with its scenario if it has one.
    pub fn dsh_test(&self) -> DshTest {
        DshTest::new().arg(self.path()).args(["--dsh", HOST])
    }
}

/// An index.js that registers the tool `fixture_tool`. `body` is that of an async function that returns a string.
pub fn tool(prelude: &str, body: &str) -> String {
    format!(
        "{prelude}
export const inject = ['tools']
export function apply(ctx) {{
  ctx.tools.register({{
    name: 'fixture_tool',
    description: 'A test fixture.',
    parameters: {{ type: 'object', properties: {{}} }},
    output: {{ schema: {{ type: 'string' }}, render: (_args, text) => [{{ type: 'text', text }}] }},
    execute: async () => {{ {body} }},
  }})
}}
"
    )
}
