use std::fs::{self, File};
use std::path::Path;

use serde_json::{Value, json};

use super::{Project, Reason};
use crate::plugin::testing::{MANIFEST, contents, tree};

const ENV: &str = "API_KEY=ask-the-team\n";

fn manifest(fields: Value) -> String {
    let mut manifest = json!({ "name": "a", "version": "1.0.0" });
    manifest.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    manifest.to_string()
}

/// What is left out and why, and the files that go in, less those that only hold rules.
fn sifted(directory: &Path, include: &[&str]) -> (Vec<(String, Reason)>, String) {
    let project =
        Project::including(directory, &[], &include.iter().map(|it| it.to_string()).collect::<Vec<_>>()).unwrap();
    let mut names: Vec<_> = contents(&project.archive).into_keys().collect();
    names.retain(|name| !name.ends_with("ignore") && !name.ends_with("package.json"));
    (project.ignored.left_out.into_iter().map(|it| (it.path, it.reason)).collect(), names.join(" "))
}

fn because(reason: Reason, paths: &[&str]) -> Vec<(String, Reason)> {
    paths.iter().map(|path| (path.to_string(), reason)).collect()
}

#[test]
fn ignored_secrets_stay_out_and_other_ignored_files_go_in() {
    let root = tree(&[
        ("package.json", MANIFEST),
        (".gitignore", "\u{feff}.env*\r\n!.env.test\r\nlib/\r\nlocal\r\n.npmrc\r\n"),
        (".env", "PORT=1"),
        (".env.example", "API_KEY=your-key-here"),
        (".env.test", ENV),
        (".npmrc", "_authToken=ask-the-team"),
        ("lib/index.js", ""),
        ("local/notes.txt", ""),
        ("local/secrets.yaml", ""),
        ("local/settings.json", "{\n  \"apiKey\": \"Qx7Zp2Lm9Vw4Rt6Yb1Nc8\"\n}"),
        ("local/tls.key", ""),
    ]);
    let secrets = because(Reason::Secret, &[".env", "local/secrets.yaml", "local/settings.json", "local/tls.key"]);
    assert_eq!(
        sifted(root.path(), &[]),
        (secrets, ".env.example .env.test .npmrc lib/index.js local/notes.txt".into())
    );
    assert_eq!(sifted(root.path(), &["./.env", "local"]).0, []);
}

/// The answers are those of `npm pack` 11.
#[test]
fn a_secret_that_the_tarball_would_ship_goes_in() {
    for (fields, npmignore, shipped) in [
        (json!({}), None, ""),
        (json!({}), Some("test"), ".env lib/.env"),
        (json!({}), Some(".env"), ""),
        (json!({ "files": ["lib"] }), None, "lib/.env"),
        (json!({ "files": ["./lib/", "!**/.env"] }), None, ""),
        (json!({ "files": [".env"] }), Some(".env"), ".env"),
        (json!({ "files": ["lib", "!.env"] }), None, ""),
        (json!({ "files": ["./"] }), None, ".env lib/.env"),
        (json!({ "files": ["*"] }), None, ".env lib/.env"),
        (json!({ "files": ["**/*.js"] }), None, ""),
    ] {
        let manifest = manifest(fields);
        let mut files = vec![("package.json", &*manifest), (".gitignore", ".env"), (".env", ENV), ("lib/.env", ENV)];
        files.extend(npmignore.map(|text| (".npmignore", text)));
        assert_eq!(sifted(tree(&files).path(), &[]).1, shipped, "{manifest} {npmignore:?}");
    }
}

#[test]
fn the_rules_of_the_repository_around_a_workspace_count() {
    let root = tree(&[
        (".git/info/exclude", "*.pem"),
        (".gitignore", ".env"),
        ("w/package.json", r#"{"workspaces":["p"]}"#),
        ("w/.env", ENV),
        ("w/p/package.json", &manifest(json!({ "files": ["lib"] }))),
        ("w/p/a.pem", ""),
    ]);
    let plugin = root.path().join("w/p");
    assert_eq!(sifted(&plugin, &[]).0, because(Reason::Secret, &["../.env", "a.pem"]));
    assert_eq!(sifted(&plugin, &["../.env"]).1, ".env");
}

#[test]
fn what_is_too_large_stays_out_unless_it_is_needed() {
    let manifest = manifest(json!({ "files": ["data/seed/*.json"] }));
    let root = tree(&[
        ("package.json", &manifest),
        (".gitignore", "data\n*.iso\ndeep"),
        ("data/seed/a.json", ""),
        ("data/db/a", ""),
    ]);
    for large in ["a.iso", "data/db/b"] {
        File::create(root.path().join(large)).unwrap().set_len(3 << 30).unwrap();
    }
    fs::create_dir_all(root.path().join("deep/".repeat(101))).unwrap();

    let large = because(Reason::TooLarge, &["a.iso", "data/db", "deep"]);
    assert_eq!(sifted(root.path(), &[]), (large, "data/seed/a.json".into()));
    let refusal = Project::including(root.path(), &[], &["*.iso".into()]).unwrap_err();
    assert!(refusal.message.contains("2 GiB"), "{refusal}");
}
