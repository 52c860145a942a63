//! A base image for tests that must see something built.

use super::{DshTest, docker};

/// The base image under a new id, for which no host has been built. All that is built on it goes with it.
pub struct FreshBase(pub String);

impl FreshBase {
    pub fn new() -> Self {
        let run = DshTest::scenario("echo-tool").case("install-dsh").run();
        let image = run.report()["environment"]["baseImageId"].as_str().unwrap().to_owned();
        let container = docker(&["create", "--network", "none", &image, "true"]);
        let base = Self(docker(&["commit", &container]));
        docker(&["rm", &container]);
        base
    }
}

impl Drop for FreshBase {
    fn drop(&mut self) {
        for id in docker(&["images", "--all", "--quiet", "--no-trunc"]).lines() {
            let history = std::process::Command::new("docker").args(["history", "--quiet", "--no-trunc", id]).output();
            if String::from_utf8_lossy(&history.unwrap().stdout).contains(&self.0) {
                let _ = std::process::Command::new("docker").args(["rmi", id]).output();
            }
        }
    }
}
