use std::fs;

use serde_json::json;

use super::*;
use crate::plugin::testing::{MANIFEST, contents, tree};

fn snapshot(directory: &Path) -> Project {
    Project::from_directory(directory, &[]).unwrap()
}

fn names(project: &Project) -> Vec<String> {
    contents(&project.archive).into_keys().collect()
}

fn member(name: &str, dependencies: serde_json::Value) -> String {
    json!({"name": name, "version": "1.0.0", "dependencies": dependencies}).to_string()
}

#[test]
fn leaves_out_installs_caches_and_runs_but_not_build_output() {
    let root = tree(&[
        ("package.json", r#"{"name":"a","version":"1.0.0","bundleDependencies":["@s/kept"]}"#),
        (".gitignore", "dist"),
        ("dist/index.js", ""),
        ("data/report.json", ""),
        ("node_modules/@s/kept/package.json", &member("@s/kept", json!({"hoisted": "1"}))),
        ("node_modules/hoisted/index.js", ""),
        ("node_modules/@s/other/index.js", ""),
        (".git/config", ""),
        ("target/CACHEDIR.TAG", ""),
        ("out/log", ""),
        ("run/report.json", ""),
        ("run/findings.json", ""),
        ("run/junit.xml", ""),
    ]);
    let project = Project::from_directory(root.path(), &[root.path().join("out")]).unwrap();
    assert_eq!(
        names(&project).join(" "),
        ".gitignore data/report.json dist/index.js node_modules/@s/kept/package.json node_modules/hoisted/index.js package.json"
    );
}

#[cfg(unix)]
#[test]
fn links_are_never_followed() {
    use std::os::unix::{fs::symlink, net::UnixListener};
    let root = tree(&[("p/package.json", MANIFEST), ("p/lib/a.js", ""), ("p/rc", "_auth=x\n"), ("secret", "")]);
    let package = root.path().join("p");
    symlink(package.join("package.json"), package.join("lib/absolute")).unwrap();
    for (link, target) in [("loop", "."), ("escape", "loop/../secret"), ("unbuilt", "dist/a.js"), (".npmrc", "rc")] {
        symlink(target, package.join(link)).unwrap();
    }
    let _socket = UnixListener::bind(package.join("socket")).unwrap();
    let project = snapshot(&package);
    let files = contents(&project.archive);
    assert_eq!(project.omitted_links, ["escape"]);
    assert_eq!(
        [&files["lib/absolute"], &files["loop"], &files["unbuilt"]],
        ["-> ../package.json", "-> .", "-> dist/a.js"]
    );
    assert_eq!(files["rc"], "");
    assert!(!files.contains_key("socket"));
}

#[cfg(unix)]
#[test]
fn the_digest_follows_content_and_exec_bits_only() {
    use std::os::unix::fs::PermissionsExt;
    let digest = |text, mode, seconds| {
        let root = tree(&[("package.json", MANIFEST), ("a", text)]);
        let file = fs::File::open(root.path().join("a")).unwrap();
        file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds)).unwrap();
        file.set_permissions(fs::Permissions::from_mode(mode)).unwrap();
        snapshot(root.path()).digest
    };
    assert_eq!(digest("x", 0o644, 1), digest("x", 0o400, 2));
    assert_ne!(digest("x", 0o644, 1), digest("y", 0o644, 1));
    assert_ne!(digest("x", 0o644, 1), digest("x", 0o755, 1));
}

#[test]
fn rc_files_lose_logins_and_routes() {
    let npmrc = "//h.invalid/:_authToken=HUSH\n# _auth=HUSH\n@s:registry=HUSH\nhttps-proxy = HUSH\nca[]=HUSH\n\
                 mirror=https://a:HUSH@h.invalid\nnode-linker=hoisted\r\npublic-hoist-pattern[]=*auth*\n";
    let root = tree(&[
        ("package.json", MANIFEST),
        ("sub/.npmrc", npmrc),
        (".yarnrc", "registry \"HUSH\"\n\"//h.invalid/:_authToken\" HUSH\nignore-engines true\n"),
        (".yarnrc.yml", "npmScopes:\n  s:\n    npmAuthToken: HUSH\nnodeLinker: pnp\nnpmAuthIdent: >\n  HUSH\n"),
    ]);
    let files = contents(&snapshot(root.path()).archive);
    assert_eq!(files["sub/.npmrc"], "node-linker=hoisted\npublic-hoist-pattern[]=*auth*\n");
    assert_eq!(files[".yarnrc"], "ignore-engines true\n");
    assert_eq!(files[".yarnrc.yml"], "nodeLinker: pnp\n");
}

#[test]
fn a_member_brings_its_workspace_and_siblings_in_order() {
    let root = tree(&[
        ("package.json", r#"{"private":true}"#),
        ("pnpm-workspace.yaml", "packages: ['./packages/*', '!packages/apart']"),
        ("pnpm-lock.yaml", ""),
        ("packages/plugin/package.json", &member("plugin", json!({"a": "workspace:*", "unused": "^1"}))),
        ("packages/a/package.json", &member("a", json!({"alias": "workspace:@s/b@^", "c": "workspace:../c"}))),
        ("packages/b/package.json", &member("@s/b", json!({"plugin": "workspace:*"}))),
        ("packages/c/package.json", &member("c", json!({}))),
        ("packages/unused/package.json", &member("unused", json!({}))),
        ("packages/apart/package.json", MANIFEST),
        ("packages/a/example/package.json", MANIFEST),
    ]);
    let project = snapshot(&root.path().join("packages/plugin"));
    assert_eq!((project.package_dir.as_str(), project.lockfile), ("packages/plugin", Some(Lockfile::Pnpm)));
    assert!(project.is_pnpm_workspace && project.root_manifest.is_some());
    assert_eq!(project.siblings.iter().map(|s| &s.dir).collect::<Vec<_>>(), ["packages/b", "packages/c", "packages/a"]);
    for outsider in ["packages/apart", "packages/a/example"] {
        let project = snapshot(&root.path().join(outsider));
        assert_eq!((names(&project), project.lockfile), (vec!["package.json".to_owned()], None));
    }
}

#[test]
fn finds_npm_and_yarn_workspaces() {
    for manifest in [r#"{"workspaces":["p/**"]}"#, r#"{"workspaces":{"packages":["p/"]}}"#] {
        let root = tree(&[("package.json", manifest), ("p/package.json", MANIFEST)]);
        let project = snapshot(&root.path().join("p"));
        assert_eq!((project.package_dir.as_str(), project.is_pnpm_workspace), ("p", false));
    }
}

#[test]
fn limits_name_the_directory_at_fault() {
    let root = tree(&[("package.json", MANIFEST), ("data/a", ""), ("data/b", ""), ("data/c", "")]);
    let manifest = Manifest::parse(MANIFEST.as_bytes(), "").unwrap();
    let tree = Tree::new(root.path(), root.path(), &manifest, std::iter::empty());
    let many = tree.survey(walk::Limits { files: 3, ..LIMITS }).err().unwrap();
    assert!(many.message.contains("3 files; the biggest directory is data/"), "{many}");

    fs::File::create(root.path().join("data/a")).unwrap().set_len(3 << 30).unwrap();
    let large = Project::from_directory(root.path(), &[]).unwrap_err();
    assert!(large.message.contains("2 GiB; the biggest directory is data/"), "{large}");

    fs::create_dir_all(root.path().join("a/".repeat(101))).unwrap();
    assert!(Project::from_directory(root.path(), &[]).unwrap_err().message.contains("100 directory levels"));
}

#[test]
fn reads_the_commit_of_a_linked_worktree_from_packed_refs() {
    let commit = "1f".repeat(20);
    let root = tree(&[
        ("main/.git/packed-refs", &format!("# pack-refs\n{commit} refs/heads/topic\n")),
        ("main/.git/worktrees/w/HEAD", "ref: refs/heads/topic\n"),
        ("main/.git/worktrees/w/commondir", "../..\n"),
        ("w/.git", "gitdir: ../main/.git/worktrees/w\n"),
        ("w/p/package.json", MANIFEST),
    ]);
    assert_eq!(snapshot(&root.path().join("w/p")).git_commit, Some(commit));
}
