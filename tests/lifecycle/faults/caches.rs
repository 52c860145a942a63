//! The caches of hosts and packages.

use std::fs;

use serde_json::{Map, json};

use crate::support::{DshTest, FreshBase, Package, Registry, Run, containers_of, docker, eventually, files_under};

const BUILDING: &str = "into an image";

fn image(run: &Run, fact: &str) -> String {
    run.report()["environment"][fact].as_str().unwrap().to_owned()
}

/// One test, because each build of a host is dear.
#[test]
#[ignore = "long tier"]
fn a_host_is_built_once_and_again_only_if_it_is_half_built_or_damaged() {
    let (base, cache) = (FreshBase::new(), tempfile::tempdir().unwrap());
    let test = || {
        DshTest::scenario("echo-tool")
            .args(["--base-image", &base.0])
            .env("DSH_TEST_CACHE_DIR", cache.path())
            .case("install-dsh")
    };

    let killed = test().spawn();
    let is_installing = || {
        fs::read_dir(killed.output().join("logs"))
            .is_ok_and(|mut logs| logs.any(|log| log.unwrap().path().to_string_lossy().contains("install-dsh")))
    };
    eventually("the build is under way", is_installing);
    killed.signal("KILL");
    let killed = killed.finish_unchecked();
    eventually("the half-built container is gone", || containers_of(killed.pid).is_empty());

    let running: Vec<_> = (0..8).map(|_| test().spawn()).collect();
    let runs: Vec<_> = running.into_iter().map(|running| running.finish()).collect();
    assert_eq!(runs.iter().filter(|run| run.assert_clean().stdout.contains(BUILDING)).count(), 1);
    assert_eq!(runs.iter().filter(|run| run.stdout.contains("booting the bare host")).count(), 1);
    let host = image(&runs[0], "hostImageId");
    assert!(runs.iter().all(|run| image(run, "hostImageId") == host));

    for (path, content) in files_under(cache.path()) {
        fs::write(cache.path().join(path), &content[..content.len() / 2]).unwrap();
    }
    let run = test().run();
    assert!(!run.assert_clean().assert_says("booting the bare host").stdout.contains(BUILDING));

    let (tag, name) =
        (docker(&["inspect", "--format", "{{index .RepoTags 0}}", &host]), format!("damaged-host-{}", run.pid));
    docker(&[
        "run",
        "--network",
        "none",
        "--name",
        &name,
        &host,
        "rm",
        "-r",
        "/opt/dsh-test/host/node_modules/@deepseek-ai/cordis",
    ]);
    docker(&["commit", &name, &tag]);
    docker(&["rm", &name]);
    test().run().assert_clean().assert_says("does not work").assert_says(BUILDING);
}

#[test]
#[ignore = "long tier"]
fn two_hundred_dependencies_are_downloaded_once_and_then_work_offline() {
    let registry = Registry::start();
    let names = (0..200).map(|index| registry.name(&format!("library-{index}")));
    let dependencies: Map<_, _> = names
        .inspect(|name| registry.publish(&Package::library(name, "")))
        .map(|name| (name, json!("^1.0.0")))
        .collect();
    let plugin = Package::plugin("fixture", "export function apply() {}")
        .manifest(json!({ "dependencies": dependencies }))
        .write();
    let test = || plugin.dsh_test().registry(&registry).case("install-plugin");

    DshTest::scenario("echo-tool").case("install-dsh").run().assert_clean();
    test().arg("--offline").run().assert_exit(3).finding("registry.offline");
    assert_eq!(registry.requests().len(), 0);

    test().run().assert_clean();
    assert_eq!(registry.requests().iter().filter(|request| request.is_tarball()).count(), 200);
    let requests = registry.requests().len();

    test().run().assert_clean();
    test().arg("--offline").run().assert_clean().assert_says("200 dependencies");
    assert_eq!(registry.requests().len(), requests);
}
