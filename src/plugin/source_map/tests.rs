use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::plugin::testing::{MANIFEST, plugin, tree};

const SCRIPT: &str = "first()\nsecond(); third()\n";
/// Line 1 is from 1:1. Line 2 is from 5:3, and from its eleventh column on from 6:3.
const MAPPINGS: &str = "AAAA;AAIE,UACA";
const INSTALLED: &str = "file:///home/user/.dsh/profiles/web/node_modules/demo/lib/a.js";

fn map_of(source: &str) -> Value {
    json!({ "version": 3, "sources": [source], "sourcesContent": ["as the map has it"], "names": [], "mappings": MAPPINGS })
}

fn packed(comment: &str, files: &[(&str, &str)], build: Option<Build>) -> SourceMaps {
    let script = format!("{SCRIPT}{comment}");
    let package = plugin(json!({ "main": "lib/a.js" }), &[&[("lib/a.js", script.as_str())], files].concat());
    SourceMaps::new(Arc::new(package), build)
}

fn with_map(map: &Value, build: Option<Build>) -> SourceMaps {
    packed("//# sourceMappingURL=a.js.map", &[("lib/a.js.map", &map.to_string())], build)
}

fn build_of(folder: &std::path::Path) -> Build {
    let scratch = Scratch::new().unwrap();
    Build::new(&Project::from_directory(folder, &[]).unwrap(), "/work/project".to_owned(), scratch)
}

fn traced(maps: &SourceMaps, line: usize, column: usize) -> String {
    let places = maps.trace(&[Location::new(INSTALLED, Some(line)).with_column(column)]);
    places.iter().map(|it| format!("{}:{}:{}", it.file, it.line.unwrap(), it.column.unwrap())).collect()
}

#[test]
fn a_map_is_found_beside_its_script_inside_it_or_in_the_build() {
    let map = map_of("../src/a.ts").to_string();
    let inline = format!("//# sourceMappingURL=data:application/json;base64,{}", BASE64_STANDARD.encode(&map));
    let project = tree(&[("package.json", MANIFEST), ("left.map", &map)]);
    let loose_maps = [("lib/a.js.map".to_owned(), project.path().join("left.map"))].into();
    for maps in [
        with_map(&map_of("../src/a.ts"), None),
        packed(&inline, &[], None),
        packed("", &[("lib/a.js.map", &format!("\u{feff}{map}"))], None),
        packed("//# sourceMappingURL=a.js.map", &[], Some(Build { loose_maps, ..build_of(project.path()) })),
    ] {
        assert_eq!([traced(&maps, 2, 4), traced(&maps, 2, 11)], ["src/a.ts:5:3", "src/a.ts:6:3"]);
        assert_eq!(maps.text("src/a.ts").unwrap(), "as the map has it");
    }
}

#[test]
fn each_bundlers_spelling_of_a_source_is_understood() {
    let project = tree(&[("package.json", MANIFEST), ("src/a b.ts", "as the author has it")]);
    for source in [
        "../src/a b.ts",
        "..\\src\\a b.ts",
        "webpack://demo/./src/a b.ts",
        "/work/project/src/a b.ts",
        "file:///work/project/src/a%20b.ts",
    ] {
        let maps = with_map(&map_of(source), Some(build_of(project.path())));
        assert_eq!(traced(&maps, 1, 1), "src/a b.ts:1:1", "{source}");
        assert_eq!(maps.text("src/a b.ts").unwrap(), "as the author has it");
    }
}

#[test]
fn a_map_cannot_lead_out_of_the_projects_code() {
    let root = tree(&[("outside.ts", "secret"), ("plugin/package.json", MANIFEST), ("plugin/notes.txt", "secret")]);
    let outside = root.path().join("outside.ts").display().to_string();
    for source in [
        "../../outside.ts",
        "..%2F..%2Foutside.ts",
        "webpack://demo/./../outside.ts",
        "/work/project/../outside.ts",
        "/work/project-b/a.ts",
        "C:\\outside.ts",
        "https://a.invalid/a.ts",
        "../notes.txt",
        "../node_modules/semver/index.js",
        "../src/a\n.ts",
        &outside,
        &format!("file://{outside}"),
    ] {
        let maps = with_map(&map_of(source), Some(build_of(&root.path().join("plugin"))));
        assert_eq!(traced(&maps, 2, 4), "lib/a.js:2:4", "{source}");
    }
    std::fs::write(root.path().join("outside.map"), map_of("../src/a.ts").to_string()).unwrap();
    for name in ["../../outside.map".to_owned(), root.path().join("outside.map").display().to_string()] {
        let maps = packed(&format!("//# sourceMappingURL={name}"), &[], Some(build_of(&root.path().join("plugin"))));
        assert_eq!(traced(&maps, 2, 4), "lib/a.js:2:4", "{name}");
    }
}

#[cfg(unix)]
#[test]
fn a_link_in_the_project_is_not_followed() {
    let root = tree(&[("outside.ts", "secret"), ("plugin/package.json", MANIFEST)]);
    std::os::unix::fs::symlink("../outside.ts", root.path().join("plugin/link.ts")).unwrap();
    let maps = with_map(&map_of("../link.ts"), Some(build_of(&root.path().join("plugin"))));
    assert_eq!(traced(&maps, 1, 1), "link.ts:1:1");
    assert_eq!(maps.text("link.ts").unwrap(), "as the map has it");
}

#[test]
fn frames_of_the_host_and_of_other_packages_are_left_out() {
    let frame = |file: &str| Location::new(file, Some(1)).with_column(1);
    let others = ["node:fs", "/opt/node_modules/other/lib/a.js", "/a/node_modules/demo/absent.js"].map(frame);
    let maps = with_map(&map_of("../src/a.ts"), None);
    assert_eq!(maps.trace(&others), []);
    assert_eq!(maps.trace(&[&others[..], &[frame(INSTALLED)]].concat()), [frame("src/a.ts")]);
}

#[test]
fn a_line_has_the_hits_of_its_statement_over_all_runs() {
    let run = |ranges: Value| serde_json::from_value(json!({ "url": INSTALLED, "ranges": ranges })).unwrap();
    let maps = with_map(&map_of("../src/a.ts"), None);
    let hits = |runs: &[ScriptCounts]| Vec::from_iter(maps.line_hits(runs).files["src/a.ts"].clone());
    assert_eq!(hits(&[]), [(1, 0), (5, 0), (6, 0)]);
    let runs = [run(json!([[18, 25, 0], [0, 26, 1]])), run(json!([[0, 26, 1], [8, 26, 3], [18, 25, 0]]))];
    assert_eq!(hits(&runs), [(1, 2), (5, 4), (6, 0)]);
}

#[test]
fn offsets_count_as_v8_counts_them() {
    let package = plugin(json!({}), &[("index.js", "'😀😀😀'.at()\r\nnever()\r\n")]);
    let run = json!({ "url": "/a/node_modules/demo/index.js", "ranges": [[0, 24, 1], [15, 16, 0]] });
    let hits = SourceMaps::new(Arc::new(package), None).line_hits(&[serde_json::from_value(run).unwrap()]);
    assert_eq!(hits.files["index.js"], [(1, 1), (2, 0)].into());
}

proptest! {
    #![proptest_config(crate::support::seeded())]

    #[test]
    fn any_map_gives_a_place_inside_the_package(
        mappings in "[A-Ig/+;,]{0,24}",
        source in r"(\.\./|\./|/|a|\\|%2e|:|file://){0,6}a\.ts",
        root in r"(\.\./|/|a){0,3}",
        line in 0..4_usize,
        column in 0..20_usize,
    ) {
        let map = json!({ "version": 3, "sources": [source], "sourceRoot": root, "names": [], "mappings": mappings });
        for place in with_map(&map, None).trace(&[Location::new(INSTALLED, Some(line)).with_column(column)]) {
            prop_assert!(place.file.split('/').all(|part| !["", ".."].contains(&part)), "{}", place.file);
        }
    }
}
