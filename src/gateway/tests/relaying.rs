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
