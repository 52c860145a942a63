use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::*;
use crate::plugin::testing::{MANIFEST, gzip, plugin, read_bytes, tar_of};
use crate::support::diagnostic::{Diagnostic, TopicKind};

/// Each defect as `Kind path`, with a `?` after a warning.
fn summary(package: &Package) -> String {
    let line = |defect: &Diagnostic| {
        let path = defect.names(TopicKind::Path).next().map(|path| format!(" {path}")).unwrap_or_default();
        format!(
            "{}{path}{}",
            format!("{:?}", defect.code).trim_start_matches("Tarball"),
            if defect.is_error() { "" } else { "?" }
        )
    };
    inspect(package).iter().map(line).collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn check(fields: Value, files: &[(&str, &str)], expected: &str) {
    let package = plugin(fields.clone(), files);
    assert_eq!(summary(&package), expected, "{fields} {files:.200?} {:?}", inspect(&package));
}

#[test]
fn an_import_is_undeclared_unless_the_manifest_node_or_the_host_provides_it() {
    let declared =
        json!({ "dependencies": { "a": "1" }, "peerDependencies": { "@s/b": "1" }, "devDependencies": { "c": "1" } });
    let quiet = "import 'a/x'; import '@s/b'; import 'fs/promises'; import 'node:test'; import '@deepseek-ai/dsh-tools'
        try { await import('optional') } catch {}";
    check(declared.clone(), &[("index.js", quiet)], "");
    check(
        declared,
        &[("index.js", "import 'c'; import 'c/x'; await import('@s/d')")],
        "UndeclaredImport?, UndeclaredImport?",
    );
}

#[test]
fn bundle_and_patches() {
    check(json!({}), &[], "");
    check(json!({"dsh": {}}), &[], "NoBundle package.json");
    check(json!({"dsh": {"bundle": {"patch": ["p.yml", "q.yml"]}}}), &[], "MissingPatch q.yml");
    check(json!({}), &[("package.json", &format!("\u{feff}{MANIFEST}"))], "ManifestBom package.json");
    for patch in ["", "insert: []", "- 3", "- insert: { name: demo }", "- a: 1\n  a: 2", "- a: 1\n    b: 2"] {
        check(json!({}), &[("p.yml", patch)], "InvalidPatch p.yml");
    }
    check(json!({}), &[("p.yml", "\u{feff}[]")], "");
    assert!(inspect(&plugin(json!({}), &[("p.yml", "- a: 1\n    b: 2")]))[0].message.starts_with("p.yml:2: "));
}

#[test]
fn a_patch_only_bundle_needs_no_code() {
    let bundle =
        |manifest, patch| summary(&read_bytes(&gzip(&tar_of([("package.json", manifest), ("p.yml", patch)]))).unwrap());
    let with_main = MANIFEST.replacen('{', r#"{"main":"index.js","#, 1);
    assert_eq!(bundle(MANIFEST, "- insert: [{ name: demo-other }]"), "");
    assert_eq!(bundle(&with_main, "- insert: [{ name: other }]"), "MissingEntry index.js?");
    assert_eq!(bundle(MANIFEST, "- insert: [{ name: demo }]"), "MissingEntry index.js");
}

#[test]
fn entries() {
    for (fields, expected) in [
        (json!({"main": "lib/a"}), ""),
        (json!({"main": "gone.js"}), "MissingEntry gone.js?"),
        (json!({"main": "gone.js", "exports": "./index.js"}), "MissingEntry gone.js?"),
        (json!({"exports": "./lib/a"}), "MissingEntry lib/a"),
        (json!({"exports": "index.js"}), "MissingEntry, MissingEntry"),
        (json!({"exports": {"source": "./a.ts", "node": {"import": "./index.js"}}}), ""),
        (json!({"exports": {"node": "./index.js", "default": "./gone.js"}}), ""),
        (json!({"exports": {"import": "./index.js", "require": "./gone.cjs"}}), "MissingEntry gone.cjs"),
        (json!({"exports": {"types": "./a.d.ts", "default": "./index.js"}}), "MissingEntry a.d.ts?"),
        (json!({"exports": ["bad", "./index.js", "./gone.js"]}), ""),
        (json!({"exports": {".": "./index.js", "./src/*": "./src/*", "./x": null, "./*": "./*"}}), ""),
        (json!({"exports": {".": "./index.js", "./*": "./lib/*.js"}}), "MissingImport lib/gone.js"),
        (json!({"exports": {".": "./index.js", "./*": "./lib/*.js", "./broken": null}}), ""),
        (json!({"bin": {"a": "./run", "b": "gone.js"}}), "MissingEntry gone.js"),
    ] {
        check(
            fields,
            &[("lib/a.js", ""), ("lib/broken.js", "import './gone.js'"), ("run", "#!/bin/sh\nfi (")],
            expected,
        );
    }
}

#[test]
fn rows() {
    let exports = json!({"exports": {".": "./index.js", "./t/*": "./lib/*.js"}});
    for (row, expected) in [
        ("name: demo/t/a", ""),
        ("name: demo/t/b", "MissingEntry lib/b.js"),
        ("name: demo/lib/a.js", "MissingEntry"),
        ("name: ./lib/a.js", ""),
        ("name: ./b.js", "MissingEntry b.js"),
        ("name: ./b.js, disabled: true", "MissingEntry b.js?"),
    ] {
        check(exports.clone(), &[("lib/a.js", ""), ("p.yml", &format!("- insert: [{{ {row} }}]"))], expected);
    }
}

#[test]
fn client() {
    let with = |export| {
        let dsh = json!({"bundle": {"patch": "p.yml"}, "client": {"platform": "web"}});
        json!({"dsh": dsh, "exports": {".": "./index.js", "./client": export}})
    };
    let files = [("c.js", "window.__ModuleLoader__.load({ factory(require) { require('./shared') } })")];
    check(with(json!({"default": "./c.js"})), &files, "");
    check(with(json!("./c.js")), &[], "MissingClient c.js");
    check(with(json!({"import": "./c.js"})), &files, "MissingClient");
    check(with(json!("./c.js")), &[("c.js", "load({")], "Syntax c.js");
}

#[test]
fn references_are_fatal_only_when_users_hit_them() {
    let (fatal, warning) = ("MissingImport a.js", "MissingImport a.js?");
    for (source, expected) in [
        ("import './a.js?v=1'", fatal),
        ("export * as a from './a.js'", fatal),
        ("export { a } from 'demo/a.js'", fatal),
        ("import '#a'", fatal),
        ("export const f = () => import(`./a.js`)", fatal),
        ("import { createRequire as c } from 'node:module'; const r = c(import.meta.url); r('./a.js')", fatal),
        ("try { await import('./a.js') } finally {}", fatal),
        ("try { await import('./a.js') } catch {}", warning),
        ("import('./a.js').then(use).catch(() => {})", warning),
        ("if (existsSync(path)) await import('./a.js')", warning),
        ("fs.readFileSync(URL)", fatal),
        ("function f() { return readFile(file) }; const file = fileURLToPath(URL)", fatal),
        ("const file = fileURLToPath(URL); spawn(process.execPath, ['--x', file])", fatal),
        ("new Worker(URL)", fatal),
        ("const file = URL; readFileSync(file); save(file)", warning),
        ("const file = URL; readFileSync(file); writeFileSync(file, '')", ""),
        ("const file = URL; const read = file => readFileSync(file)", ""),
        ("console.log(URL)", ""),
        ("const require = createRequire(elsewhere); require('./a.js')", ""),
        ("// import './a.js'\nimport 'node:os'; import(name); `import './a.js'`", ""),
    ] {
        let source = source
            .replace("(URL)", "(new URL('a.js', import.meta.url))")
            .replace("= URL", "= new URL('./a.js', import.meta.url)");
        let imports = json!({"imports": {"#a": {"node": "./a.js"}}});
        check(imports.clone(), &[("index.js", &source)], expected);
        check(imports, &[("index.js", &source), ("a.js", "")], "");
    }
}

#[test]
fn import_is_exact_and_require_probes() {
    let files =
        [("a.js", ""), ("d/index.js", ""), ("m/package.json", r#"{"main":"x"}"#), ("m/x.js", ""), ("j.json", "")];
    for (source, expected) in [
        ("require('./a'); require('./d'); require('./m/'); require('./j'); require('.'); return", ""),
        ("require('./A')", "MissingImport A"),
        ("import('./a')", "MissingImport a"),
        ("import('./d')", "MissingImport d"),
        ("import('#unknown')", "MissingImport"),
        ("require('../common/a.js')", "MissingImport"),
        ("require('./darwin.node')", "MissingImport darwin.node?"),
        ("[function (require) { require('./b') }]; { function require() {} require('./b') }", ""),
        ("(require => {})(); require('./b')", "MissingImport b"),
    ] {
        check(json!({"type": null}), &[&files[..], &[("index.js", source)]].concat(), expected);
    }
}

#[test]
fn severity_follows_the_path_to_a_file() {
    let broken = ("a.js", "\n\nimport './b.js'");
    check(json!({}), &[broken], "");
    check(json!({}), &[broken, ("index.js", "import('./a.js').catch(f)")], "MissingImport b.js?");
    check(json!({"scripts": {"postinstall": "make"}, "main": "a.js"}), &[broken], "MissingImport b.js?");
    let defects = inspect(&plugin(json!({}), &[broken, ("index.js", "import './a.js'")]));
    assert!(defects[0].is_error());
    assert_eq!(defects[0].message, "b.js is not in the tarball, but a.js:3 imports it");
}

#[test]
fn a_defect_is_located_in_a_file_that_is_there() {
    for (fields, files, file, line) in [
        (
            json!({}),
            &[("index.js", "import './lib/a.js'"), ("lib/a.js", "\n\nimport './b.js'")][..],
            "lib/a.js",
            Some(3),
        ),
        (json!({}), &[("index.js", "\nconst = 1")], "index.js", Some(2)),
        (json!({}), &[("p.yml", "- a: 1\n    b: 2")], "p.yml", Some(2)),
        (json!({}), &[("p.yml", "- insert: [{ name: ./gone.js }]")], "p.yml", None),
        (json!({}), &[(".npmrc", "\n_authToken=q7Lw2ZxV9rTb4NcK")], ".npmrc", Some(2)),
        (json!({"bin": "gone.js"}), &[], "package.json", None),
        (json!({"dsh": {"bundle": {"patch": "gone.yml"}}}), &[], "package.json", None),
    ] {
        let locations: Vec<_> =
            inspect(&plugin(fields, files)).into_iter().map(|defect| defect.details.location.unwrap()).collect();
        assert_eq!(locations, [Location::new(file, line)], "{files:?}");
    }
}

#[test]
fn syntax() {
    check(json!({}), &[("index.js", "export const a: string = ''")], "Syntax index.js");
    check(json!({}), &[("index.js", "#!/usr/bin/env node\nawait using a = b; class C { #a; static {} }")], "");
    check(json!({"type": "commonjs"}), &[("index.js", "export const a = 1")], "Syntax index.js");
    check(json!({"type": null}), &[("index.js", "export const a = await 1")], "");
    let source = "import type A from './gone.js'; import { type B } from './gone.js'; import './b.js'; let a: A";
    check(json!({"main": "a.ts"}), &[("a.ts", source), ("b.ts", "")], "");
}

#[test]
fn odd_names_and_maps_resolve_as_in_node() {
    let requires = |specifier: &str| format!("require('{specifier}')");
    let old = json!({ "type": "commonjs" });
    for (specifier, file) in
        [("./a#b", "a#b.js"), ("./a?b", "a?b.js"), ("./a b", "a b/index.js"), ("./d/", "d/index.json")]
    {
        check(old.clone(), &[("index.js", &requires(specifier)), (file, "")], "");
    }
    let nested = [("index.js", "require('./d')"), ("d/package.json", "\u{feff}{ \"main\": \"m\" }"), ("d/m.js", "")];
    check(old, &nested, "");
    check(json!({ "exports": "./a%20b.js" }), &[("a b.js", "")], "");
    check(json!({ "exports": { ".": "./index.js", "./a": "./no/such/a.js" } }), &[], "MissingEntry no/such/a.js");
    let imports = json!({ "imports": { "#dep": "other", "#fs": "node:fs", "#in/*": "./lib/*.js" } });
    check(imports.clone(), &[("index.js", "import '#dep'; import '#fs'; import '#in/a'"), ("lib/a.js", "")], "");
    check(imports, &[("index.js", "import '#unlisted'")], "MissingImport");
}

#[test]
fn a_file_too_costly_to_parse_still_has_its_leading_imports_checked() {
    let source = format!("/* a */ import {{ a as b }} from './a.js';\n{}", "(".repeat(5_000));
    check(json!({}), &[("index.js", &source)], "MissingImport a.js");
    check(json!({}), &[("index.js", &source), ("a.js", "")], "");
}

#[test]
fn local_dependencies() {
    let files = [("vendor/a/package.json", "{}"), ("vendor/a.tgz", "")];
    for spec in ["workspace:*", "catalog:", "link:../a", "portal:a", "file:../a", "../a", "file:/a", "file:vendor/b"] {
        check(json!({"peerDependencies": {"a": spec}}), &files, "LocalDependency");
        check(json!({"devDependencies": {"a": spec}}), &files, "");
    }
    for spec in ["^1", "~1.2", "npm:b@1", "github:o/r", "file:vendor/a", "./vendor/a.tgz"] {
        check(json!({"dependencies": {"a": spec}}), &files, "");
    }
}

#[test]
fn example_plugins() {
    let mut flagged = Vec::new();
    for directory in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios")).unwrap().flatten() {
        let Some(manifest) = crate::plugin::manifest::json_in(&directory.path()) else { continue };
        let mut names = crate::plugin::manifest::strings(manifest.get("files"));
        if names.is_empty() || manifest.pointer("/scripts/prepack").is_some() {
            continue;
        }
        names.push("package.json".to_owned());
        let texts: Vec<_> = names
            .iter()
            .filter_map(|name| Some((name, fs::read_to_string(directory.path().join(name)).ok()?)))
            .collect();
        let tar = tar_of(texts.iter().map(|(name, text)| (name.as_str(), text.as_str())));
        flagged.push((directory.file_name().into_string().unwrap(), summary(&read_bytes(&gzip(&tar)).unwrap())));
    }
    let verdict = |case: &str| flagged.iter().find(|(name, _)| name == case).unwrap().1.as_str();
    assert_eq!(verdict("bad-patch-yaml"), "InvalidPatch cordis.patch.yml");
    assert_eq!(verdict("file-not-packed"), "MissingImport greeting.js");
    assert_eq!(verdict("no-bundle-field"), "NoBundle package.json");
    assert_eq!(verdict("patch-not-packed"), "MissingPatch cordis.patch.yml");
    assert_eq!(verdict("secret-in-tarball"), "Credential .env");
    for healthy in ["echo-tool", "needs-web", "tidy-server", "detached-daemon", "leaks-canary"] {
        assert_eq!(verdict(healthy), "");
    }
}
