//! What is refused before any sandbox starts, and how the user's own DSH is found.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::plugin;
use crate::support::{DshTest, HOST, UserHome};

/// Written by hand, since no host runs in these tests.
fn home() -> UserHome {
    let home = UserHome::new();
    let bundles = json!({ "profile": { "bundles": ["@deepseek-ai/dsh-base", "notes"] } });
    home.write(
        ".dsh/profiles/work/package.json",
        json!({ "name": "work", "dependencies": { "notes": "file:a.tgz" }, "dsh": bundles }).to_string(),
    );
    home.write(".dsh/profiles/work/node_modules/notes/package.json", plugin("notes", "").manifest.to_string());
    home.write(
        ".dsh/profiles/bare/package.json",
        r#"{ "dsh": { "profile": { "bundles": ["@deepseek-ai/dsh-base"] } } }"#,
    );
    home.write(".dsh/profiles/cut/package.json", r#"{ "dsh": "#);
    home.write(
        ".dsh/profiles/node_modules/@deepseek-ai/dsh/package.json",
        r#"{ "name": "@deepseek-ai/dsh", "version": "0.0.7" }"#,
    );
    home
}

#[test]
fn a_missing_empty_or_damaged_profile_is_refused_with_those_that_exist() {
    let home = home();
    for (flags, cause) in [
        (&[][..], "there are several profiles"),
        (&["--profile", "web"], "there is no profile web"),
        (&["--profile", "../profiles/work"], "there is no profile ../profiles/work"),
        (&["--profile", "bare"], "the profile bare is empty"),
        (&["--profile", "cut"], "package.json is not JSON"),
        (&["--profile", "work", "--remove", "nots"], "has no plugin nots"),
    ] {
        let run = home.rehearse(HOST).args(flags).run();
        assert!(
            !run.assert_exit(2)
                .assert_says(cause)
                .assert_says("the profiles in this home: bare, cut, work")
                .has_report()
        );
    }
    UserHome::new().rehearse(HOST).run().assert_exit(2).assert_says("there is no profile in");
}

#[test]
fn nothing_is_run_or_written_that_could_change_the_home() {
    let home = home();
    let rehearse = || home.rehearse(HOST).args(["--profile", "work"]);
    let untouched = home.snapshot();
    rehearse().args(["--runner", "local"]).run().assert_exit(2).assert_says("a rehearsal needs a sandbox");
    rehearse()
        .cwd(home.path(".dsh"))
        .default_output()
        .run()
        .assert_exit(2)
        .assert_says("inside the home that is only read");
    DshTest::new()
        .arg(home.path(".dsh/profiles/work"))
        .run()
        .assert_exit(2)
        .assert_says("test a profile with `dsh-test rehearse`");
    assert!(home.snapshot() == untouched, "the home has changed");
}

#[test]
fn a_plugin_is_added_only_if_it_is_new_and_updated_only_if_it_is_not() {
    let home = home();
    for (flag, name, fix) in [("--add", "notes", "pass it to --update"), ("--update", "other", "pass it to --add")] {
        let run = home.rehearse(HOST).args(["--profile", "work", flag, &home.tarball(&plugin(name, ""))]).run();
        run.assert_exit(2).assert_says(fix);
    }
}

#[test]
fn the_home_and_the_host_are_the_users_own_by_default() {
    let home = home();
    let heading = |path: &str| {
        let command = DshTest::new().args(["rehearse", "--profile", "work", "--runner", "docker"]);
        let command = command.env("DSH_HOME", home.path(".dsh")).env("PATH", home.path(path));
        let run = command.env("DOCKER_HOST", "unix:///absent.sock").spawn().finish_unchecked();
        run.assert_exit(4).stdout.lines().next().unwrap().rsplit(" on ").next().unwrap().to_owned()
    };
    for (folder, comment) in [("npm", ""), ("pip", "# from deepseek_harness_runtime import main")] {
        home.write(
            &format!("{folder}/dsh"),
            format!("#!/bin/sh\n{comment}\n: >\"$DSH_HOME/touched\"; echo 0.2.0-rc.1\n"),
        );
        std::fs::set_permissions(home.path(&format!("{folder}/dsh")), PermissionsExt::from_mode(0o755)).unwrap();
    }
    assert_eq!(["npm", "pip", "neither"].map(heading), ["DSH 0.2.0-rc.1", "DSH pypi:0.2.0-rc.1", "DSH 0.0.7"]);
    assert!(!home.path(".dsh/touched").exists());
}
