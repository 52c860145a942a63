use super::*;

const ABBREVIATED: &str = "Accept: application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8\r\n";

#[tokio::test]
async fn metadata_and_tarballs_are_served_from_the_sandboxs_own_origin() {
    let registry = Server::start(healthy).await;
    let machine = Machine::new(&registry.npmrc());
    let session = installing(&machine.gateway());
    let url = "http://box.invalid:4873/@s/p/-/p-1.0.0.tgz";
    for path in ["/@s%2fp", "/@s/p", "/%40s%2Fp?write=true"] {
        let answer = get(&session, path).await;
        assert_eq!(answer.json()["versions"]["1.0.0"]["dist"]["tarball"], url);
        assert!(!answer.head.contains("private"));
    }
    for path in ["/@s/p/latest", "/@s%2fp/1.0.0"] {
        assert_eq!(get(&session, path).await.json()["dist"]["tarball"], url);
    }
    for path in ["/@s/p/-/p-1.0.0.tgz", "/@s/p/-/@s/p-1.0.0.tgz"] {
        assert_eq!(get(&session, path).await.body, TARBALL);
    }
    let head = ask(&session, "HEAD /@s/p/-/p-1.0.0.tgz", "").await;
    assert_eq!((head.status, head.body.as_str()), (200, ""));
    assert_eq!(registry.paths(), ["/@s%2fp", "/files/blob.tgz"]);
}

#[tokio::test]
async fn an_abbreviated_copy_never_answers_for_the_full_one() {
    let registry = Server::start(healthy).await;
    let machine = Machine::new(&registry.npmrc());
    let session = installing(&machine.gateway());
    for (path, accept) in [("/a", ABBREVIATED), ("/a", ""), ("/b", ""), ("/b", ABBREVIATED)] {
        assert_eq!(ask(&session, &format!("GET {path}"), accept).await.status, 200);
    }
    let abbreviated = |seen: &Seen| seen.header("accept").unwrap().contains("install-v1");
    assert_eq!(registry.requests().iter().map(abbreviated).collect::<Vec<_>>(), [true, false, false]);
}

#[tokio::test]
async fn anything_else_stays_in_the_gateway() {
    let registry = Server::start(healthy).await;
    let machine = Machine::new(&registry.npmrc());
    let session = installing(&machine.gateway());
    let paths = "/ /-/whoami /_session /.. /%2e%2e /@s /@s/.. /@s%2f..%2fp /p%3fx /p%252f /p%5c.. /p%00 //p /p/../q \
        /p/-/q-1.0.0.tgz /p/-/p-.tgz /p/1.0.0/x";
    for path in paths.split_whitespace() {
        assert_eq!(get(&session, path).await.status, 404, "{path}");
    }
    for request in ["PUT /p", "POST /-/npm/v1/security/advisories/bulk", "DELETE /p"] {
        assert_eq!(ask(&session, request, "").await.status, 405);
    }
    assert!(registry.paths().is_empty() && session.faults().is_empty());
}

#[tokio::test]
async fn the_registry_is_open_only_for_packages() {
    let registry = Server::start(healthy).await;
    let machine = Machine::new(&registry.npmrc());
    let session = machine.gateway().session();
    assert_eq!(get(&session, "/p").await.status, 403);

    session.set_access(Access::Packages { allow: Vec::new() });
    let (mut client, served) = tokio::io::duplex(4096);
    let serving = session.clone();
    let connection = tokio::spawn(async move { serving.serve_registry(served).await });
    for _ in 0..2 {
        client.write_all(b"HEAD /p HTTP/1.1\r\nHost: box.invalid\r\n\r\n").await.unwrap();
        assert!(read_head(&mut client).await.starts_with("HTTP/1.1 200"));
    }

    session.set_access(Access::Runtime { allow: Vec::new() });
    connection.await.unwrap();
    assert_eq!(get(&session, "/p").await.status, 403);
}

#[tokio::test]
async fn each_registry_gets_its_own_token_and_never_the_sandboxs() {
    let (main, scoped) = (Server::start(healthy).await, Server::start(healthy).await);
    let npmrc = format!("{}@s:registry=http://{1}/\n//{1}/:_authToken=secret", main.npmrc(), scoped.address);
    let machine = Machine::new(&npmrc);
    let session = installing(&machine.gateway());
    for request in ["GET /p", "GET /@s/p/-/p-1.0.0.tgz"] {
        assert_eq!(ask(&session, request, "Authorization: Bearer sandbox\r\n").await.status, 200);
    }
    assert_eq!(main.requests()[0].header("authorization"), None);
    assert_eq!(scoped.paths(), ["/@s%2fp", "/files/blob.tgz"]);
    assert!(scoped.requests().iter().all(|seen| seen.header("authorization") == Some("Bearer secret")));
    assert_eq!(machine.gateway().secrets(), ["secret"]);
}

#[tokio::test]
async fn a_token_follows_a_redirect_only_within_the_origin() {
    let storage = Server::start(healthy).await;
    let elsewhere = format!("Location: http://{}/stored.tgz\r\n", storage.address);
    let registry = Server::start(move |seen| match seen.path() {
        "/p" => reply(301, "Location: /moved\r\n", ""),
        "/moved" => healthy(seen),
        _ => reply(302, &elsewhere, ""),
    })
    .await;
    let tokens = format!("//{}/:_authToken=one\n//{}/:_authToken=two", registry.address, storage.address);
    let machine = Machine::new(&(registry.npmrc() + &tokens));
    machine.gateway().npm_tarball("p", "1.0.0").await.unwrap();
    assert!(registry.requests().iter().all(|seen| seen.header("authorization") == Some("Bearer one")));
    assert_eq!(storage.requests()[0].header("authorization"), None);
}

#[tokio::test]
async fn userinfo_in_a_tarball_url_is_used_and_hidden() {
    let registry = Server::start(|seen| match seen.path() {
        "/p" => {
            reply(200, "", &packument("1.0.0", &format!("http://u:pw@{}/f.tgz", seen.header("host").unwrap()), TARBALL))
        }
        _ => healthy(seen),
    })
    .await;
    let machine = Machine::new(&registry.npmrc());
    let session = installing(&machine.gateway());
    assert!(!get(&session, "/p").await.body.contains("u:pw"));
    assert_eq!(get(&session, "/p/-/p-1.0.0.tgz").await.body, TARBALL);
    assert_eq!(registry.requests()[1].header("authorization"), Some("Basic dTpwdw=="));
}

#[tokio::test]
async fn requests_go_through_the_users_proxy() {
    let proxy = Server::start(healthy).await;
    let machine = Machine::new(&format!("registry=http://registry.invalid\nproxy=http://u:pw@{}", proxy.address));
    machine.gateway().npm_tarball("p", "1.0.0").await.unwrap();
    assert_eq!(proxy.paths(), ["http://registry.invalid/p", "http://registry.invalid/files/blob.tgz"]);
    assert_eq!(proxy.requests()[0].header("proxy-authorization"), Some("Basic dTpwdw=="));
}
