use super::*;

#[tokio::test]
async fn concurrent_requests_download_once() {
    let registry = Server::start(healthy).await;
    let machine = Machine::new(&registry.npmrc());
    let gateway = machine.gateway();
    for download in futures_util::future::join_all((0..8).map(|_| gateway.npm_tarball("p", "1.0.0"))).await {
        let download = download.unwrap();
        assert_eq!(fs::read_to_string(download.path).unwrap(), TARBALL);
        assert_eq!(download.integrity, integrity(Algorithm::Sha512, TARBALL).to_string());
    }
    assert_eq!(registry.paths(), ["/p", "/files/blob.tgz"]);
}

#[tokio::test]
async fn a_known_version_needs_no_request_however_old() {
    let registry = Server::start(healthy).await;
    let machine = Machine::new(&registry.npmrc());
    for _ in 0..2 {
        let gateway = machine.gateway();
        assert_eq!(gateway.npm_metadata("p", "1.0.0").await.unwrap()["time"]["1.0.0"], "then");
        assert_eq!(get(&installing(&gateway), "/p/-/p-1.0.0.tgz").await.body, TARBALL);
        machine.age_metadata();
    }
    assert_eq!(registry.paths().len(), 2);
}

#[tokio::test]
async fn a_missing_version_is_looked_for_again() {
    let registry =
        Server::start(|seen| reply(200, "", &packument(&format!("{}.0.0", seen.repeat + 1), "f.tgz", ""))).await;
    let machine = Machine::new(&registry.npmrc());
    for (wanted, latest) in [("latest", "1.0.0"), ("latest", "1.0.0"), ("2.0.0", "2.0.0"), ("9.0.0", "3.0.0")] {
        assert_eq!(machine.gateway().npm_metadata("p", wanted).await.unwrap()["dist-tags"]["latest"], latest);
    }
}

#[tokio::test]
async fn stale_metadata_is_revalidated_and_outlasts_an_outage() {
    let registry = Server::start(|seen| if seen.repeat < 2 { healthy(seen) } else { reply(502, "", "") }).await;
    let machine = Machine::new(&registry.npmrc());
    let gateway = machine.gateway();
    gateway.npm_metadata("p", "latest").await.unwrap();
    machine.age_metadata();
    gateway.npm_metadata("p", "latest").await.unwrap();
    gateway.npm_metadata("p", "latest").await.unwrap();
    assert_eq!(registry.paths().len(), 2);
    assert_eq!(registry.requests()[1].header("if-none-match"), Some("\"one\""));

    machine.age_metadata();
    gateway.npm_metadata("p", "latest").await.unwrap();
    let session = installing(&gateway);
    assert_eq!(get(&session, "/p").await.status, 200);
    assert!(session.refresh_metadata());
    assert_eq!(get(&session, "/p").await.status, 424);
}

#[tokio::test]
async fn a_refreshed_session_revalidates() {
    let registry = Server::start(healthy).await;
    let machine = Machine::new(&registry.npmrc());
    let (first, second) = (installing(&machine.gateway()), installing(&machine.gateway()));
    get(&first, "/p").await;
    get(&second, "/p").await;
    assert_eq!((first.refresh_metadata(), second.refresh_metadata(), registry.paths().len()), (false, true, 1));
    assert_eq!(get(&second, "/p").await.json()["dist-tags"]["latest"], "1.0.0");
    assert_eq!(registry.paths().len(), 2);
}

#[tokio::test]
async fn damaged_entries_are_fetched_again() {
    let registry = Server::start(healthy).await;
    let machine = Machine::new(&registry.npmrc());
    let session = installing(&machine.gateway());
    get(&session, "/p/-/p-1.0.0.tgz").await;
    for path in [machine.cached("packuments-v1"), machine.cached("files")].concat() {
        let mut bytes = fs::read(&path).unwrap();
        bytes[5] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    assert_eq!(get(&session, "/p/-/p-1.0.0.tgz").await.body, TARBALL);
    assert_eq!(registry.paths().len(), 4);
}

#[tokio::test]
async fn an_expired_tarball_url_is_replaced() {
    let registry = Server::start(|seen| match seen.path() {
        "/p" => reply(200, "", &packument("1.0.0", &format!("/{}.tgz", seen.repeat), TARBALL)),
        "/0.tgz" => reply(403, "", ""),
        _ => healthy(seen),
    })
    .await;
    let machine = Machine::new(&registry.npmrc());
    machine.gateway().npm_metadata("p", "latest").await.unwrap();
    machine.gateway().npm_tarball("p", "1.0.0").await.unwrap();
    assert_eq!(registry.paths(), ["/p", "/0.tgz", "/p", "/1.tgz"]);
}

#[tokio::test]
async fn metadata_is_not_shared_between_credentials() {
    let registry = Server::start(healthy).await;
    let machine = Machine::new(&format!("{}//{}/:_authToken=${{TOKEN}}", registry.npmrc(), registry.address));
    for token in ["one", "two", "one"] {
        Gateway::new(machine.settings(&[("TOKEN", token)])).npm_metadata("p", "1.0.0").await.unwrap();
    }
    assert_eq!(registry.paths().len(), 2);
}

#[tokio::test]
async fn offline_uses_the_cache_alone() {
    let registry = Server::start(healthy).await;
    let machine = Machine::new(&registry.npmrc());
    machine.gateway().npm_metadata("p", "latest").await.unwrap();
    machine.gateway().npm_tarball("p", "1.0.0").await.unwrap();
    machine.age_metadata();
    let session = installing(&machine.offline());
    session.refresh_metadata();
    for (path, status) in [("/p", 200), ("/p/-/p-1.0.0.tgz", 200), ("/q", 424), ("/p/-/p-2.0.0.tgz", 424)] {
        assert_eq!(get(&session, path).await.status, status, "{path}");
    }
    assert_eq!(session.faults().iter().map(|fault| fault.kind).collect::<Vec<_>>(), [FaultKind::Offline; 2]);
    assert_eq!(registry.paths().len(), 2);
}

#[cfg(unix)]
#[tokio::test]
async fn package_managers_are_asked_for_their_default_once() {
    let registry = Server::start(healthy).await;
    let machine = Machine::new("");
    let help = "-i, --index-url <url> Base URL (default\n http://index.invalid/simple). More (text).";
    fs::create_dir(machine.path("bin")).unwrap();
    for (name, body) in [
        ("npm", "exit 1".to_owned()),
        ("pnpm", format!("echo http://{}", registry.address)),
        ("pip", format!("[ $1 = install ] && echo '{help}'")),
    ] {
        let path = machine.path("bin").join(name);
        fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }
    let asking = Gateway::new(machine.settings(&[("PATH", machine.path("bin").to_str().unwrap())]));
    for gateway in [asking, machine.gateway()] {
        gateway.npm_metadata("p", "latest").await.unwrap();
        assert_eq!(gateway.0.pypi.index_url().await.unwrap().as_str(), "http://index.invalid/simple/");
    }
}
