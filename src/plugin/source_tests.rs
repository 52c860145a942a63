use proptest::prelude::*;

use super::*;
use crate::plugin::testing::{MANIFEST, tree};
use crate::support::diagnostic::Diagnostic;

fn parse(input: &str) -> Result<Source, Diagnostic> {
    Source::parse(input, Path::new("/no/such/base"))
}

#[test]
fn every_spelling_of_a_path_is_the_same_source() {
    let base = tree(&[("a/我的 插件/package.json", MANIFEST)]);
    let directory = dunce::canonicalize(base.path().join("a/我的 插件")).unwrap();
    let url = Url::from_file_path(&directory).unwrap();
    for input in ["a/我的 插件", ".\\a\\我的 插件\\", "file:a/我的 插件", "a/../a/我的 插件/package.json", url.as_str()]
    {
        let source = Source::parse(input, base.path()).unwrap();
        assert_eq!(source, Source::Directory(directory.clone()), "{input}");
        assert_eq!(parse(&source.spec()).unwrap(), source);
    }
    assert_eq!(locate("~/no-such", base.path()), dirs::home_dir().unwrap().join("no-such"));
}

#[test]
fn an_existing_path_wins_over_an_npm_name() {
    let base = tree(&[("demo/package.json", MANIFEST), ("demo.tgz", "")]);
    let kind = |input| Source::parse(input, base.path()).unwrap().kind();
    assert_eq!(kind("demo"), SourceKind::LocalDirectory);
    assert_eq!(kind("demo.tgz"), SourceKind::Tarball);
    assert_eq!(kind("npm:demo"), SourceKind::Npm);
}

#[test]
fn wrong_paths_get_suggestions() {
    let base = tree(&[("packages/plugin/package.json", MANIFEST), ("packages/other/package.json", "{}")]);
    let typo = Source::parse("./pakages/plugin", base.path()).unwrap_err();
    assert!(typo.message.ends_with("does not exist") && typo.fix.ends_with("packages/plugin?"), "{typo:?}");
    let root = Source::parse(".", base.path()).unwrap_err();
    assert!(root.fix.ends_with("packages/plugin") && !root.fix.contains("other"), "{root:?}");
    assert!(parse("gone.tgz").unwrap_err().message.ends_with("does not exist"));
}

#[test]
fn remote_sources_round_trip_and_know_if_they_can_change() {
    let commit = "ab".repeat(20);
    for (input, spec, is_mutable) in [
        ("a@1.2.3", "npm:a@1.2.3", false),
        ("npm:@s/n@v1.2.3-rc.1", "npm:@s/n@1.2.3-rc.1", false),
        ("@s/n", "npm:@s/n@latest", true),
        ("a@1.2.x", "npm:a@1.2.x", true),
        ("a@1.2.3 - 2.0.0", "npm:a@1.2.3 - 2.0.0", true),
        ("github:o/r#SHA&path:/a/b/", "git+https://github.com/o/r.git#SHA&path:/a/b", false),
        ("https://h.invalid/r.git#main", "git+https://h.invalid/r.git#main", true),
        ("git+ssh://git@h.invalid:22/r#SHA", "git+ssh://git@h.invalid:22/r#SHA", false),
        ("git+ssh://git@h.invalid:o/r.git", "git@h.invalid:o/r.git", true),
        ("git://h.invalid/r#path:a", "git://h.invalid/r#path:/a", true),
        ("git+file:///a b#abc1234", "git+file:///a%20b#abc1234", true),
    ] {
        let source = parse(&input.replace("SHA", &commit)).unwrap();
        assert_eq!((source.spec(), source.is_mutable()), (spec.replace("SHA", &commit), is_mutable));
        assert_eq!(parse(&source.spec()).unwrap(), source);
    }
}

#[test]
fn credentials_are_refused_and_not_repeated() {
    for input in [
        "git+https://me:HUSH@h.invalid/r.git",
        "https://HUSH@h.invalid/r.tgz",
        "git+ssh://git:HUSH@h.invalid/r",
        "https://me:HUSH/x@h.invalid/r.git",
        "git+https://h.invalid/r.git?token=HUSH",
        "me:HUSH@h.invalid:o/r",
        "a@https://me:HUSH@h.invalid/r.tgz",
        "npm:me:HUSH@h.invalid",
    ] {
        assert!(!format!("{:?}", parse(input).unwrap_err()).contains("HUSH"), "{input}");
    }
}

#[test]
fn other_transports_and_option_lookalikes_are_refused() {
    for input in ["git+ext://x", "github:o", "github:o/r#--all", "github:o/r#path:../x", "a@--x", "-a"] {
        assert!(parse(input).is_err(), "{input}");
    }
    assert!(parse("https://h.invalid/a.tgz").unwrap_err().fix.starts_with("download"));
}

proptest! {
    #![proptest_config(crate::support::seeded())]

    #[test]
    fn never_panics_and_round_trips(
        input in r"(|npm:|file:|git@|github:|git\+ssh://|git\+file://|https://)(\PC{0,12}|[a-c@:/#&.1 \\]{0,16})"
    ) {
        if let Ok(source) = parse(&input) {
            prop_assert_eq!(parse(&source.spec()).unwrap(), source);
        }
    }
}
