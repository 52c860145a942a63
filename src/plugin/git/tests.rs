use std::net::TcpListener;
use std::process::Command;

use tempfile::TempDir;

use super::*;
use crate::plugin::testing::{MANIFEST, contents, tree};
use crate::support::diagnostic::Code;

fn git(directory: &Path, arguments: &str) -> String {
    let mut command = Command::new("git");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(directory);
    let output = command
        .args(["-c", "user.name=t", "-c", "user.email=t@t.invalid"])
        .args(arguments.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// A repository with two commits, its URL, and the first commit, which is tagged `v1`.
fn origin() -> (TempDir, String, String) {
    let root = tree(&[("p/package.json", MANIFEST), ("p/a.txt", "old\n"), (".gitattributes", "*.txt eol=crlf")]);
    for step in ["init", "add .", "commit -m first", "tag -a v1 -m v1"] {
        git(root.path(), step);
    }
    let first = git(root.path(), "rev-parse HEAD");
    fs::write(root.path().join("p/a.txt"), "new\n").unwrap();
    git(root.path(), "commit -am second");
    let url = url::Url::from_file_path(root.path()).unwrap().into();
    (root, url, first)
}

#[test]
fn fetches_a_commit_by_any_name_into_a_clonable_repository() {
    let (_origin, url, first) = origin();
    for reference in [&first, &first[..8], "v1"] {
        let checkout = fetch_git(&url, Some(reference), Some("p"), Login::User).unwrap();
        assert_eq!((&checkout.commit, checkout.project.git_commit.as_ref()), (&first, Some(&first)));
        assert_eq!(contents(&checkout.project.archive)["a.txt"], "old\n");
        assert!(contents(&checkout.repository).values().all(|text| !text.contains(&url)));

        let place = tree(&[]);
        let bytes: Vec<u8> = checkout.repository.chunks().flat_map(Result::unwrap).collect();
        tar::Archive::new(bytes.as_slice()).unpack(place.path().join("bare")).unwrap();
        let bare = url::Url::from_file_path(place.path().join("bare")).unwrap();
        git(place.path(), &format!("clone {bare} clone"));
        assert_eq!(git(&place.path().join("clone"), "rev-parse HEAD"), first);
        git(place.path(), "init fresh");
        git(&place.path().join("fresh"), &format!("fetch --depth 1 {bare} {first}"));
    }
    assert_eq!(contents(&fetch_git(&url, None, Some("p"), Login::User).unwrap().project.archive)["a.txt"], "new\n");
}

#[test]
fn wrong_names_are_the_users_to_fix() {
    let (_origin, url, _) = origin();
    let absent = "12".repeat(20);
    for (reference, subdirectory) in [("nope", "p"), (&absent, "p"), ("--all", "p"), ("v1", "../..")] {
        let error = fetch_git(&url, Some(reference), Some(subdirectory), Login::User).unwrap_err();
        assert_eq!(error.code, Code::SourceInvalid, "{error}");
    }
    assert!(fetch_git(&url, None, None, Login::User).unwrap_err().fix.ends_with("&path:/p"));
    assert_eq!(fetch_git(&format!("{url}/nope"), None, None, Login::User).unwrap_err().code, Code::SourceInvalid);
    assert!(fetch_git("ext::true", None, None, Login::User).unwrap_err().message.contains("not allowed"));
}

#[test]
fn a_silent_remote_runs_out_of_time() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let repository = tree(&[]);
    let git = Git::init(repository.path(), Duration::from_secs(2)).unwrap();
    let error = fetch_commit(&git, &format!("git://{}/r", listener.local_addr().unwrap()), "HEAD").unwrap_err();
    assert_eq!((error.code, error.message.as_str()), (Code::SourceUnavailable, "git did not finish within 2s"));
}
