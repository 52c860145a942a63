use proptest::prelude::*;
use serde_json::json;

use crate::plugin::testing::{MANIFEST, PATCH, gzip, plugin, read_bytes, tar_of};

fn cause(tarball: &[u8]) -> String {
    read_bytes(tarball).unwrap_err().message
}

/// A lone header, written by hand because the tar crate refuses to write a bad one.
fn raw_entry(name: &str, kind: tar::EntryType, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

#[test]
fn bad_tarballs_name_their_cause() {
    let tar = tar_of([("package.json", MANIFEST)]);
    let good = gzip(&tar);
    assert_eq!(Vec::from_iter(read_bytes(&good).unwrap().files), ["package.json"]);
    assert!(read_bytes(&[good.clone(), vec![0; 512]].concat()).is_ok());
    assert!(cause(&tar).ends_with("is not a gzip file"));
    for truncated in [&good[..good.len() / 2], &good[..good.len() - 4], &gzip(&tar[..520])] {
        assert!(cause(truncated).ends_with("is truncated"), "{}", cause(truncated));
    }
    assert!(cause(&gzip(&tar_of([("lib/package.json", MANIFEST)]))).contains("has no package.json"));
    assert!(cause(&gzip(&tar_of([(&*"a/".repeat(101), "")]))).contains("100 directory levels"));
    for name in ["package/../x", "/x", "package\\..\\x"] {
        assert!(cause(&gzip(&raw_entry(name, tar::EntryType::Regular, 0))).contains("`..` or an absolute path"));
    }
    assert!(cause(&gzip(&raw_entry("package/x", tar::EntryType::Regular, 3 << 30))).contains("2 GiB"));
    let long_name = [raw_entry("x", tar::EntryType::GNULongName, 1 << 30), vec![b'a'; 5 << 20]].concat();
    assert!(cause(&gzip(&long_name)).contains("header is larger"));
    let many = gzip(&raw_entry("package/d", tar::EntryType::Directory, 0).repeat(1000)).repeat(201);
    assert!(cause(&many).contains("200,000 entries"));
}

#[test]
fn rows_include_groups_and_tolerate_expressions() {
    let patch = "- insert:\n  - id: g\n    name: cordis:group\n    group: true\n    config:\n    - name: demo\n      \
                 disabled: !!js process.platform === 'win32'\n      inject: [\n        timer\n      ]\n  \
                 - name: !!js pick()\n  - name: other\n    config: [{ name: setting }]\n- id: x\n  name: changed\n";
    let package = plugin(json!({}), &[("p.yml", patch)]);
    let rows: Vec<_> = package.patch_rows().map(|(_, row)| row.name.as_str()).collect();
    assert_eq!(rows, ["cordis:group", "demo", "other"]);
    assert_eq!(Vec::from_iter(package.injected_services()), ["timer"]);
    let off = patch.replace("!!js process.platform === 'win32'", "true");
    assert!(plugin(json!({}), &[("p.yml", &off)]).injected_services().is_empty());
    assert_eq!(plugin(json!({}), &[("p.yml", "- [")]).patch_rows().count(), 0);
}

#[test]
fn finds_inject_however_it_is_exported() {
    for source in [
        "export const inject = ['web']",
        "export const inject = { web: true, other: { required: false } }",
        "export const inject = { required: ['web'], optional: ['other'] }",
        "const a = Object.freeze(['web']); export { a as inject }",
        "export default class { static inject = ['web'] }",
        "var A = class { static inject = ['web'] }; export { A as default }",
        "const inject = ['web']; export default { inject, apply() {} }",
        "export default function apply() {}; apply.inject = ['web']",
        "export { i as inject } from './chunk.js'",
        "import { i } from './chunk.js'; export { i as inject }",
        "export * from './star.js'",
        "exports.inject = ['web']",
        "module.exports = { inject: ['web'] }",
    ] {
        let files = [
            ("index.js", source),
            ("chunk.js", "export const i = ['web'], inject = ['other']"),
            ("star.js", "export * from './index.js'; export const inject = ['web']"),
        ];
        assert_eq!(Vec::from_iter(plugin(json!({}), &files).injected_services()), ["web"], "{source}");
    }
}

#[test]
fn optional_services_come_from_host_code_only() {
    let files = [
        ("index.js", "import './a.js'"),
        ("a.js", "export const use = ctx => ctx.inject(['web'], () => {})"),
        ("client.js", "ctx.inject(['slots'], () => {})"),
    ];
    let package = plugin(json!({"exports": {".": "./index.js", "./client": "./client.js"}}), &files);
    assert_eq!(Vec::from_iter(package.optional_services()), ["web"]);
    assert!(package.injected_services().is_empty());
}

#[test]
fn follows_a_long_chain_against_the_order_of_the_tarball() {
    let chain: Vec<_> =
        (1..300).map(|n| (format!("{n:03}.js"), format!("export * from './{:03}.js'", n - 1))).collect();
    let mut files: Vec<_> = chain.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
    files.extend([("index.js", "export * from './299.js'"), ("000.js", "export const inject = ['web']")]);
    assert_eq!(Vec::from_iter(plugin(json!({}), &files).injected_services()), ["web"]);
}

#[test]
fn the_last_copy_of_a_file_wins() {
    let copies = ["export const inject = ['old']", "export const inject = ['new']"].map(|text| ("index.js", text));
    let tar = tar_of([("package.json", MANIFEST), ("p.yml", PATCH)].into_iter().chain(copies));
    assert_eq!(Vec::from_iter(read_bytes(&gzip(&tar)).unwrap().injected_services()), ["new"]);
}

#[test]
fn no_nesting_overflows_the_stack() {
    // The regular expression hides the rest of its line from the estimate of depth.
    for opener in [
        "(",
        "[",
        "{",
        "x={a:",
        "`${",
        "!",
        "a=",
        "a=>",
        "a?a:",
        "new ",
        "if(a)",
        "a+",
        "a.",
        "do ",
        "a:",
        "a**",
        "class a extends ",
        "-",
        "...[",
    ] {
        plugin(json!({}), &[("index.js", &format!("/[//]/;{}a", opener.repeat(10_000)))]);
    }
    for opener in ["(", "A<", "keyof ", "[", "()=>"] {
        plugin(json!({"main": "a.ts"}), &[("a.ts", &format!("/[//]/;let a:{}a", opener.repeat(5_000)))]);
    }
}

#[test]
fn yaml_that_unfolds_without_end_is_not_expanded() {
    let levels = (1..30).map(|n| format!("- &a{n} {{ x: *a{0}, y: *a{0} }}\n", n - 1));
    for patch in [levels.fold("- &a0 {}\n".to_owned(), |text, level| text + &level), "[".repeat(500_000)] {
        assert!(!plugin(json!({}), &[("p.yml", &patch)]).patches["p.yml"].as_ref().unwrap_err().is_certain);
    }
}

proptest! {
    #![proptest_config(crate::support::seeded())]

    #[test]
    fn never_panics(noise: Vec<u8>, text in r"\PC{0,40}", edits: Vec<(prop::sample::Index, u8)>) {
        let mut tar = tar_of([("package.json", MANIFEST), ("p.yml", PATCH), ("index.js", "import './a.js'")]);
        for (index, byte) in edits.iter().take(3) {
            *index.get_mut(&mut tar) = *byte;
        }
        for tarball in [gzip(&tar), gzip(&noise), [&[0x1f, 0x8b], noise.as_slice()].concat()] {
            let _ = read_bytes(&tarball);
        }
        plugin(json!({"main": text, "bin": text}), &[("index.js", &text), ("p.yml", &text)]).injected_services();
    }
}
