//! A survey sends none of the credentials that a single run does.

use super::survey_desk::Desk;
use crate::support::{HOST, Registry, assert_contains};

fn logins(server: &Registry) -> Vec<Option<String>> {
    server.requests().into_iter().map(|request| request.authorization).collect()
}

#[test]
fn npm_tokens_and_the_projects_npmrc_are_not_used() {
    let (desk, elsewhere) = (Desk::without_engine(), Registry::start());
    let address = desk.registry().url().replace("http://", "");
    desk.registry().require_token("users-token");
    desk.write("npmrc", format!("//{address}:_authToken=users-token\n@inline:registry=http://me:hunter22@{address}"));
    desk.write(".npmrc", format!("@own:registry={}", elsewhere.url()));
    desk.write("list.txt", "private@1.0.0\n@inline/private@1.0.0\n@own/private@1.0.0\n");

    desk.survey("--output out").run().assert_exit(3).assert_says("a survey sends no credential");
    assert_eq!((logins(desk.registry()), logins(&elsewhere)), (vec![None; 3], vec![]));

    desk.command(&format!("private@1.0.0 --dsh {HOST} --output single")).run().assert_exit(2);
    assert_eq!(logins(desk.registry())[3].as_deref(), Some("Bearer users-token"));
}

#[test]
fn git_keeps_its_proxy_and_loses_its_helpers_and_headers() {
    let (desk, proxy) = (Desk::without_engine(), Registry::start());
    proxy.require_token("another");
    let helper = format!("!touch {}; true", desk.path("helper-was-asked").display());
    let settings = format!(
        "[http]\nproxy = {}\nextraHeader = Authorization: Bearer users-token\n[credential]\nhelper = \"{helper}\"\n",
        proxy.url()
    );
    desk.write("home/.gitconfig", settings);
    let source = format!("git+http://git.invalid/private.git#{}", "a".repeat(40));
    desk.write("list.txt", &source);
    let as_user = |command: crate::support::DshTest| {
        command.env("HOME", desk.path("home")).env("GIT_CONFIG_GLOBAL", desk.path("home/.gitconfig")).run()
    };

    as_user(desk.survey("--output out")).assert_exit(0);
    assert_contains(&desk.column("out", "/findings/0/fix")[0], "no credential was sent");
    assert_eq!((logins(&proxy), desk.path("helper-was-asked").exists()), (vec![None], false));

    as_user(desk.command(&format!("{source} --dsh {HOST} --output single"))).assert_exit(3);
    assert_eq!(logins(&proxy)[1].as_deref(), Some("Bearer users-token"));
    assert!(desk.path("helper-was-asked").exists());
}
