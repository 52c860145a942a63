use super::*;

#[tokio::test]
async fn each_fault_has_its_kind_status_and_tries() {
    let truncated = "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{".to_owned();
    for (answer, kind, status, tries) in [
        (reply(404, "", "private"), FaultKind::NotFound, 404, 1),
        (reply(401, "", "private"), FaultKind::Denied, 403, 1),
        (reply(403, "", "private"), FaultKind::Denied, 403, 1),
        (reply(429, "Retry-After: 0\r\n", "private"), FaultKind::Unavailable, 424, 3),
        (reply(503, "", "private"), FaultKind::Unavailable, 424, 3),
        (reply(302, "Location: /p\r\n", ""), FaultKind::Unavailable, 424, 11),
        (reply(302, "Location: ftp://files.invalid/\r\n", ""), FaultKind::Corrupt, 424, 1),
        (reply(200, "", "<html>private"), FaultKind::Corrupt, 424, 3),
        (truncated, FaultKind::Corrupt, 424, 3),
        ("not HTTP".to_owned(), FaultKind::Unavailable, 424, 3),
    ] {
        let registry = Server::start(move |_| answer.clone()).await;
        let machine = Machine::new(&format!("registry=http://u:private@{}", registry.address));
        let session = installing(&machine.gateway());
        let served = get(&session, "/p").await;
        let [fault] = session.faults().try_into().unwrap();
        assert_eq!((fault.kind, served.status, registry.paths().len()), (kind, status, tries), "{fault}");
        assert_eq!(fault.subject, "p");
        assert!(!served.body.contains("private") && !fault.message.contains("private"));
        assert!(machine.cached("partial").is_empty());
    }
}

#[tokio::test]
async fn a_stall_is_unavailable() {
    let registry = Server::start(|_| String::new()).await;
    let machine = Machine::new(&(registry.npmrc() + "fetch-timeout=50"));
    let fault = machine.gateway().npm_metadata("p", "latest").await.unwrap_err();
    assert_eq!(fault.kind, FaultKind::Unavailable);
    assert!(fault.message.ends_with("sent nothing for 50ms (3 tries)"), "{fault}");
}

#[tokio::test]
async fn a_passing_fault_is_retried_away() {
    let registry = Server::start(|seen| match seen.repeat {
        0 => reply(500, "", ""),
        1 => reply(200, "", "damaged"),
        _ => healthy(seen),
    })
    .await;
    let machine = Machine::new(&registry.npmrc());
    let session = installing(&machine.gateway());
    assert_eq!(get(&session, "/p/-/p-1.0.0.tgz").await.body, TARBALL);
    assert_eq!(session.faults(), []);
}

#[tokio::test]
async fn a_tarball_with_the_wrong_hash_is_never_kept() {
    let registry =
        Server::start(|seen| if seen.path() == "/p" { healthy(seen) } else { reply(200, "", "other") }).await;
    let machine = Machine::new(&registry.npmrc());
    let fault = machine.gateway().npm_tarball("p", "1.0.0").await.unwrap_err();
    assert_eq!((fault.kind, fault.subject.as_str()), (FaultKind::Corrupt, "p@1.0.0"));
    assert!(machine.cached("files").is_empty());
}

#[tokio::test]
async fn faults_are_reported_once_unless_overcome() {
    let registry =
        Server::start(
            |seen| if seen.path() == "/late" && seen.repeat > 0 { healthy(seen) } else { reply(404, "", "") },
        )
        .await;
    let machine = Machine::new(&registry.npmrc());
    let session = installing(&machine.gateway());
    for path in ["/gone", "/late", "/gone", "/late", "/late/-/late-2.0.0.tgz"] {
        get(&session, path).await;
    }
    assert_eq!(session.faults().iter().map(|fault| &fault.subject).collect::<Vec<_>>(), ["gone", "late@2.0.0"]);
    session.begin_command();
    assert_eq!(session.faults(), []);
}

#[tokio::test]
async fn the_machines_own_faults_are_told_apart() {
    let registry = Server::start(healthy).await;
    let kind = async |machine: Machine| machine.gateway().npm_metadata("p", "latest").await.unwrap_err().kind;
    assert_eq!(kind(Machine::new("")).await, FaultKind::Configuration);
    let bad_cafile = format!("registry=https://{}\ncafile=~/.npmrc", registry.address);
    assert_eq!(kind(Machine::new(&bad_cafile)).await, FaultKind::Configuration);
    let machine = Machine::new(&registry.npmrc());
    fs::write(machine.path("cache"), "a file is in the way").unwrap();
    assert_eq!(kind(machine).await, FaultKind::Cache);
}

#[tokio::test]
async fn a_fetch_timeout_of_zero_is_no_limit() {
    let registry = Server::start(healthy).await;
    let machine = Machine::new(&(registry.npmrc() + "fetch-timeout=0"));
    assert_eq!(fs::read_to_string(machine.gateway().npm_tarball("p", "1.0.0").await.unwrap().path).unwrap(), TARBALL);
}

#[tokio::test]
async fn a_fault_outlasts_its_command_and_a_wait_does_not() {
    let registry = Server::start(|seen| if seen.path() == "/slow" { String::new() } else { reply(401, "", "") }).await;
    let machine = Machine::new(&(registry.npmrc() + "fetch-timeout=0"));
    let session = installing(&machine.gateway());
    let kinds = || session.faults().iter().map(|fault| fault.kind).collect::<Vec<_>>();
    get(&session, "/denied").await;
    let (waiting, start) = (session.clone(), std::time::Instant::now());
    tokio::spawn(async move { get(&waiting, "/slow").await });
    while kinds().len() < 2 && start.elapsed() < Duration::from_secs(60) {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    assert_eq!(kinds(), [FaultKind::Denied, FaultKind::Pending]);
    session.begin_command();
    assert_eq!(kinds(), [FaultKind::Denied]);
}
