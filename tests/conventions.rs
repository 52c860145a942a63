//! Rules about the source itself.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::Path;

use regex::Regex;

const MOST_MODULES: usize = 15;

/// Each top-level module with its tier. `lib.rs` lists the tiers from the top down, with a blank line between them.
fn tiers(lib: &str) -> Vec<(&str, usize)> {
    let modules = lib.split("\n\n").zip(0..).flat_map(|(block, tier)| block.lines().map(move |line| (line, tier)));
    modules.filter_map(|(line, tier)| Some((line.strip_prefix("mod ")?.strip_suffix(';')?, tier))).collect()
}

/// The top-level modules that a file of `module` names, though they are not below it.
fn upward_imports<'a>(tiers: &[(&'a str, usize)], module: &str, text: &str) -> Vec<&'a str> {
    let own = tiers.iter().find(|(name, _)| *name == module).unwrap().1;
    let is_named = |name: &str| Regex::new(&format!(r"crate::(\{{[^;]*\b)?{name}\b")).unwrap().is_match(text);
    tiers
        .iter()
        .filter(|(name, tier)| *tier <= own && *name != module && is_named(name))
        .map(|(name, _)| *name)
        .collect()
}

#[test]
fn no_import_goes_up_a_tier() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = fs::read_to_string(source.join("lib.rs")).unwrap().replace("\r\n", "\n");
    let tiers = tiers(&lib);
    assert!((2..=MOST_MODULES).contains(&tiers.len()), "{tiers:?}");
    let mut faults = Vec::new();
    for (module, _) in &tiers {
        let files = walkdir::WalkDir::new(source.join(module)).into_iter().map(Result::unwrap);
        for file in files.filter(|file| file.path().extension().is_some_and(|it| it == "rs")) {
            let above = upward_imports(&tiers, module, &fs::read_to_string(file.path()).unwrap());
            faults.extend(above.iter().map(|name| format!("{} imports {name}", file.path().display())));
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn an_upward_import_is_seen_however_it_is_written() {
    let tiers = tiers("mod top;\n\nmod left;\nmod right;\n\nmod base;\n");
    assert_eq!(upward_imports(&tiers, "left", "use crate::base::A; use crate::left::B;"), [""; 0]);
    assert_eq!(upward_imports(&tiers, "left", "use crate::{base, right}; crate::top::run();"), ["top", "right"]);
}
