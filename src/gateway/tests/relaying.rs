use tokio::io::DuplexStream;
use tokio::task::JoinHandle;

use super::*;
use crate::gateway::relay::RelayRefusal;

async fn echo_server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (mut reader, mut writer) = stream.into_split();
            tokio::spawn(async move { tokio::io::copy(&mut reader, &mut writer).await });
        }
    });
    port
}

fn open(session: &Session, host: &'static str, port: u16) -> (DuplexStream, JoinHandle<Result<(), RelayRefusal>>) {
    let (client, relayed) = tokio::io::duplex(4096);
    let session = session.clone();
    (client, tokio::spawn(async move { session.relay(host, port, relayed).await }))
}

async fn echoes(client: &mut DuplexStream) -> bool {
    client.write_u8(7).await.is_ok() && client.read_u8().await.is_ok_and(|byte| byte == 7)
}

#[tokio::test]
async fn a_relay_lasts_as_long_as_the_access_admits_it() {
    let (kept_port, ended_port) = (echo_server().await, echo_server().await);
    let entry = |port| format!("127.0.0.1:{port}");
    let machine = Machine::new("");
    let session = machine.gateway().session();
    session.set_access(Access::Packages { allow: vec![entry(kept_port), entry(ended_port)] });
    let (mut kept, kept_relay) = open(&session, "127.0.0.1", kept_port);
    let (mut ended, ended_relay) = open(&session, "127.0.0.1", ended_port);
    assert!(echoes(&mut kept).await && echoes(&mut ended).await);

    session.set_access(Access::Runtime { allow: vec![entry(kept_port)] });
    ended_relay.await.unwrap().unwrap();
    assert!(echoes(&mut kept).await && !echoes(&mut ended).await);
    kept.shutdown().await.unwrap();
    kept_relay.await.unwrap().unwrap();
}

#[tokio::test]
async fn an_entry_leads_to_a_private_address_only_with_the_users_consent() {
    let (port, machine) = (echo_server().await, Machine::new("registry=http://registry.invalid/"));
    let session = Gateway::new(Settings { allow_private: false, ..machine.settings(&[]) }).session();
    session.set_access(Access::Runtime { allow: vec![format!("localhost:{port}")] });
    assert!(matches!(open(&session, "localhost", port).1.await.unwrap(), Err(RelayRefusal::Private(_))));
}

#[tokio::test]
async fn closed_and_offline_sessions_relay_nothing() {
    let port = echo_server().await;
    let machine = Machine::new("");
    let offline = machine.offline().session();
    offline.set_access(Access::Packages { allow: vec![format!("127.0.0.1:{port}")] });
    for session in [machine.gateway().session(), offline] {
        assert!(session.ports_for("127.0.0.1").is_empty());
        assert!(matches!(open(&session, "127.0.0.1", port).1.await.unwrap(), Err(RelayRefusal::Policy(_))));
    }
}

#[tokio::test]
async fn relays_tunnel_through_the_users_proxy() {
    let proxy = Server::start(|seen| match seen.path() {
        "git.invalid:22" => "HTTP/1.1 200 OK\r\n\r\ngreeting".to_owned(),
        _ => reply(502, "", ""),
    })
    .await;
    let machine = Machine::new(&format!("https-proxy=http://u:pw@{}", proxy.address));
    let session = machine.gateway().session();
    session.set_access(Access::Runtime { allow: vec!["git.invalid:22".into(), "down.invalid".into()] });

    let mut received = String::new();
    open(&session, "GIT.invalid.", 22).0.read_to_string(&mut received).await.unwrap();
    assert_eq!(received, "greeting");
    assert_eq!(proxy.requests()[0].header("proxy-authorization"), Some("Basic dTpwdw=="));

    let refusal = open(&session, "down.invalid", 443).1.await.unwrap().unwrap_err();
    let expected = format!("unreachable: down.invalid:443 through the proxy {}: it answered 502", proxy.address);
    assert_eq!(refusal.to_string(), expected);
}

/// Sends a connection's requests to port 80. Returns all that came back, and how the relay ended.
async fn exchange(session: &Session, host: &'static str, requests: &str) -> (String, Result<(), RelayRefusal>) {
    let (mut client, relay) = open(session, host, 80);
    client.write_all(requests.as_bytes()).await.unwrap();
    client.shutdown().await.unwrap();
    let mut received = String::new();
    client.read_to_string(&mut received).await.unwrap();
    (received, relay.await.unwrap())
}

/// A proxy that refuses every tunnel, and whose error pages quote the request.
async fn behind_a_strict_proxy() -> (Server, Session, Machine) {
    let proxy = Server::start(|seen| match seen.path().strip_prefix("http://apt.invalid/") {
        Some(file) => reply(200, "", &format!("<{file}>")),
        None => reply(403, "", &seen.head),
    })
    .await;
    let machine = Machine::new(&format!("proxy=http://u:pw@{}", proxy.address));
    (proxy, installing(&machine.gateway()), machine)
}

#[tokio::test]
async fn plain_http_goes_to_a_proxy_as_requests_and_only_for_the_host_that_was_admitted() {
    let (proxy, session, _machine) = behind_a_strict_proxy().await;
    let requests = "GET /a?b HTTP/1.1\r\nHost: apt.invalid\r\nRange: bytes=1-\r\n\r\n\
        GET http://other.invalid/c HTTP/1.1\r\nHost: other.invalid\r\nProxy-Authorization: own\r\n\r\n";
    let (received, ended) = exchange(&session, "apt.invalid", requests).await;
    assert!(ended.is_ok() && received.contains("<a?b>") && received.ends_with("<c>"), "{received}");
    assert_eq!(proxy.paths(), ["http://apt.invalid/a?b", "http://apt.invalid/c"]);
    assert_eq!(proxy.requests()[0].header("range"), Some("bytes=1-"));
    for seen in proxy.requests() {
        let headers = ["host", "proxy-authorization", "transfer-encoding"].map(|name| seen.header(name));
        assert_eq!(headers, [Some("apt.invalid"), Some("Basic dTpwdw=="), None]);
    }
}

#[tokio::test]
async fn a_proxys_refusal_is_recorded_and_its_credential_stays_outside() {
    let (proxy, session, _machine) = behind_a_strict_proxy().await;
    let (received, ended) = exchange(&session, "other.invalid", "GET / HTTP/1.1\r\n\r\n").await;
    assert!(received.starts_with("HTTP/1.1 403") && !received.contains("dTpwdw"), "{received}");
    let expected = format!("other.invalid:80 through the proxy {}: it answered 403 Forbidden", proxy.address);
    assert_eq!(ended, Err(RelayRefusal::Unreachable(expected)));
    assert!(exchange(&session, "apt.invalid", "TRACE / HTTP/1.1\r\n\r\n").await.1.is_err());
    assert_eq!(proxy.requests().len(), 1);
}

#[tokio::test]
async fn what_is_not_plain_http_is_still_tunnelled() {
    let (proxy, session, _machine) = behind_a_strict_proxy().await;
    for start in ["GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n", "SSH-2.0\r\n"] {
        assert!(exchange(&session, "apt.invalid", start).await.1.is_err());
    }
    assert_eq!(proxy.paths(), ["apt.invalid:80"; 2]);
}

#[tokio::test]
async fn an_apt_mirror_answers_for_debians_servers_but_never_to_a_plugin() {
    let mirror = Server::start(|seen| match seen.path() {
        "/os/debian/moved" => reply(302, "Location: file\r\n", ""),
        "/os/debian/absent" => reply(404, "", ""),
        path => reply(200, "", &format!("<{path}>")),
    })
    .await;
    let machine = Machine::new("");
    let setting = format!("http://u:pw@{}/os/debian", mirror.address);
    let gateway = Gateway::new(machine.settings(&[("DSH_TEST_APT_MIRROR", &setting)]));
    assert!(gateway.0.apt_mirror.is_none() && gateway.secrets().contains(&"pw".to_owned()));

    let paths = ["/debian/moved", "/debian-security/file", "/debian/absent"];
    let requests = paths.map(|path| format!("GET {path} HTTP/1.1\r\n\r\n")).concat();
    let (received, ended) =
        exchange(&installing(&gateway.with_apt_mirror().unwrap()), "any.debian.org", &requests).await;

    assert!(received.contains("</os/debian/file>") && received.contains("</os/debian-security/file>"), "{received}");
    let expected = format!("the apt mirror {}: it answered 404 Not Found", mirror.address);
    assert_eq!(ended, Err(RelayRefusal::Unreachable(expected)));
    assert!(mirror.requests().iter().all(|seen| seen.header("authorization") == Some("Basic dTpwdw==")));
}
