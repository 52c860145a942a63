use std::io::Read;

use ruzstd::decoding::StreamingDecoder;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::plugin::testing::tree;

const MANIFEST: &str = r#"{ "dependencies": { "b": "^1.0.0", "a": "file:gone.tgz", "plain": "1.0.0" },
    "dsh": { "profile": { "bundles": ["@deepseek-ai/dsh-base", "a", "@deepseek-ai/dsh-web-app", "b"] } } }"#;

struct Fixture(TempDir);

impl Fixture {
    fn new() -> Self {
        let fixture = Self(tree(&[("profiles/mine/package.json", MANIFEST)]));
        for (folder, name, version, dependencies) in [
            ("a", "a", "1.0.0", json!({ "plain": "^1.0.0", "sibling": "workspace:*", "absent": "1" })),
            ("b", "b", "1.2.0", json!({ "plain": "^2.0.0" })),
            ("b/node_modules/plain", "plain", "2.1.0", json!({ "b": "*" })),
            ("plain", "plain", "1.0.0", json!({})),
            ("sibling", "sibling", "0.0.1", json!({})),
        ] {
            let manifest = json!({ "name": name, "version": version, "dependencies": dependencies });
            fixture.write(&format!("profiles/mine/node_modules/{folder}/package.json"), manifest.to_string());
        }
        fixture
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    fn read(&self) -> Result<Profile, Diagnostic> {
        Home::locate(Some(self.0.path()), &Env::new())?.read_profile(None, &Env::new())
    }

    #[track_caller]
    fn refusal(&self) -> String {
        self.read().err().unwrap().to_string()
    }
}

#[test]
fn plugins_keep_their_order_and_dependencies_their_installed_versions() {
    let profile = Fixture::new().read().unwrap();
    let plugins: Vec<_> = profile.plugins.iter().map(|it| (it.id(), it.is_published)).collect();
    assert_eq!(plugins, [("a@1.0.0".into(), false), ("b@1.2.0".into(), true), ("plain@1.0.0".into(), true)]);
    assert_eq!(profile.orphans, ["a"]);
    let edge = |it: &Dependency| format!("{} {} {}", it.parent, it.package.id(), it.package.is_published);
    let mut edges: Vec<_> = profile.dependencies.iter().map(edge).collect();
    edges.sort();
    let expected = [
        "a@1.0.0 plain@1.0.0 true",
        "a@1.0.0 sibling@0.0.1 false",
        "b@1.2.0 plain@2.1.0 true",
        "plain@2.1.0 b@1.2.0 true",
    ];
    assert_eq!((edges, profile.template()), (expected.map(String::from).to_vec(), "web"));
}

#[test]
fn only_what_decides_an_install_is_taken_from_pnpms_settings() {
    let settings =
        "storeDir: /mine\npatchedDependencies: { b@1.2.0: b.patch }\nallowBuilds: { 'a@file:gone.tgz': true }";
    let profile = Fixture::new().write("profiles/mine/pnpm-workspace.yaml", settings).read().unwrap();
    assert_eq!(json!(profile.pnpm_settings), json!({ "allowBuilds": { "a": true } }));
    assert!(!profile.plugin("b").unwrap().is_published);
}

#[test]
fn a_patch_is_split_into_rows_and_loses_its_secrets() {
    let patch = "\u{feff}# token: c0mment-secret\r\n- id: a\r\n  config:\r\n    apiKey: sk-live-9\r\n    maxTokens: 4096\r\n    \
        token: !!js process.env.T ?? 'fa11back'\r\n    credential: DEEPSEEK_API_KEY\r\n    args: [--password, hunter2, x]\r\n\
        - insert:\r\n    - { id: one, name: b/more }\r\n    - { id: two, name: other }\r\n";
    let profile = Fixture::new().write(PATCH_FILE, patch).read().unwrap();
    let labels: Vec<_> = profile.patches.iter().map(|entry| (entry.label(), entry.loads("b"))).collect();
    let expected =
        [("home patch, line 2 (a)", false), ("home patch, line 10 (one)", true), ("home patch, line 11 (two)", false)];
    assert_eq!(labels, expected.map(|(label, loads)| (label.to_owned(), loads)));
    insta::assert_snapshot!(PatchEntry::join(profile.patches.iter().take(2)), @r"
    - id: a
      config:
        apiKey: sk-aaaa-1
        maxTokens: 4096
        token: !!js process.env.T ?? 'aa11aaaa'
        credential: DEEPSEEK_API_KEY
        args:
          - --password
          - aaaaaa1
          - x
    - insert:
        - id: one
          name: b/more
    ");
    assert_eq!(Vec::from_iter(profile.credentials.values), ["fa11back", "hunter2", "sk-live-9"]);
}

#[test]
fn an_entry_knows_the_paths_and_variables_that_only_the_user_has() {
    let patch = "- id: a\n  config:\n    dir: ./notes\n    other: ./absent\n    all: ./\n    zone: !!js process.env.ZONE ?? process.env.UNSET";
    let profile = Fixture::new().write(PATCH_FILE, patch).write("notes/a", "").write(".env", "ZONE=a").read().unwrap();
    assert_eq!([&profile.patches[0].paths, &profile.patches[0].variables], [&["./notes"], &["ZONE"]]);
}

#[test]
fn a_file_that_dsh_cannot_read_is_refused_with_the_cause() {
    let utf16: Vec<u8> = "\u{feff}[]".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let (manifest, patch) = ("profiles/mine/package.json", "profiles/mine/cordis.patch.yml");
    for (path, content, cause) in [
        (manifest, &b""[..], "package.json is empty"),
        (manifest, format!("\u{feff}{MANIFEST}").as_bytes(), "starts with a byte order mark"),
        (manifest, b"[]", "has no list of names"),
        (manifest, br#"{ "dsh": { "profile": { "bundles": ["lost"] } } }"#, "lists lost, which is not installed"),
        (patch, b"# nothing\n", "cordis.patch.yml:1: DSH cannot read this patch: it is not a list"),
        (patch, b"- id: a\n- b\n", "cordis.patch.yml:2: DSH cannot read this patch: this entry is not a mapping"),
        (patch, b"- id: a\n\tconfig: {}\n", "cordis.patch.yml:2: DSH cannot read this patch: YAML does not allow tabs"),
        (patch, &utf16, "is encoded as UTF-16"),
        ("profiles/mine/pnpm-workspace.yaml", b"- a", "these are not settings in YAML"),
        ("profiles/mine/node_modules/b/package.json", b"{", "run `dsh plugin --profile mine install`"),
    ] {
        let refusal = Fixture::new().write(path, content).refusal();
        assert!(refusal.contains(cause) && refusal.ends_with("the profiles in this home: mine"), "{refusal}");
    }
}

#[test]
fn data_is_copied_without_secrets_locks_or_a_half_written_frame() {
    let frame = |text: &str| compress_to_vec(text.as_bytes(), CompressionLevel::Fastest);
    let log = [frame("head\n"), frame("my key is 5ecret-value\n"), frame("unfinished\n")[..9].to_vec()].concat();
    let fixture = Fixture::new();
    fixture.write(".credentials.yaml", "A_KEY: 5ecret-value\n").write("sessions/--work--/s1/session.jsonl.zstd", log);
    fixture.write("settings.yaml", "notes: { password: letmein }\n").write("settings.yaml.lock", "");
    let (profile, output) = (fixture.read().unwrap(), tempfile::tempdir().unwrap());
    let data = profile.home.copy_data(&profile.credentials.stand_ins().unwrap(), output.path().join("a.tar")).unwrap();
    assert_eq!((data.sessions, data.left_out), (vec!["s1".to_owned()], vec![".credentials.yaml".to_owned()]));

    let copy = output.path().join("copy");
    tar::Archive::new(fs::File::open(data.archive).unwrap()).unpack(&copy).unwrap();
    assert_eq!(fs::read_dir(&copy).unwrap().count(), 2);
    assert_eq!(fs::read_to_string(copy.join("settings.yaml")).unwrap(), "notes: { password: aaaaaaa }\n");
    let (log, mut text) = (fs::read(copy.join("sessions/--work--/s1/session.jsonl.zstd")).unwrap(), String::new());
    let mut rest = log.as_slice();
    while !rest.is_empty() {
        StreamingDecoder::new(&mut rest).unwrap().read_to_string(&mut text).unwrap();
    }
    assert_eq!(text, "head\nmy key is 1aaaaa-aaaaa\n");
}
