use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

use super::*;
use crate::gateway::upstream::tls_provider;

const HOST: &str = "api.invalid";

fn mocks(routes: Value) -> Mocks {
    let mock = serde_json::from_value(json!({ "host": HOST, "routes": routes })).unwrap();
    Mocks::new(vec![("mocks[0]".to_owned(), mock)], Arc::new(Authority::new(vec![HOST.to_owned()]).unwrap()))
}

fn status(mocks: &Mocks, request: hyper::http::request::Builder, body: &'static str) -> u16 {
    let origin = Origin { name: HOST.to_owned(), port: 443, is_secure: true };
    mocks.answer(&origin, &request.body(body.into()).unwrap()).status().as_u16()
}

fn get(mocks: &Mocks, path: &str) -> u16 {
    status(mocks, Request::get(path), "")
}

/// The key and the last line of the only miss.
fn miss(mocks: &Mocks) -> (String, String) {
    let [Miss { problem, .. }] = &mocks.take_misses()[..] else { panic!("not one miss") };
    (problem.details.scenario_key.clone().unwrap(), problem.message.lines().last().unwrap().to_owned())
}

/// What a client that trusts `authority` gets for `/a` when it asks for `name`.
async fn over_tls(mocks: &Mocks, authority: &Authority, name: &'static str) -> std::io::Result<String> {
    let (client, server) = duplex(1 << 16);
    tokio::spawn(mocks.clone().serve(HOST.to_owned(), 443, server));
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(authority.certificate.as_bytes()).unwrap()).unwrap();
    let config = rustls::ClientConfig::builder_with_provider(Arc::new(tls_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config.with_no_client_auth()));
    let (mut stream, mut text) = (connector.connect(name.try_into().unwrap(), client).await?, String::new());
    stream.write_all(b"GET /a HTTP/1.1\r\nhost: api.invalid\r\nconnection: close\r\n\r\n").await?;
    stream.read_to_string(&mut text).await.map(|_| text)
}

#[tokio::test]
async fn https_is_trusted_only_by_its_own_authority_and_for_its_own_names() {
    let mocks = mocks(json!([{ "path": "/a", "reply": { "json": { "text": "<b>${x}\r\n" } } }]));
    let response = over_tls(&mocks, &mocks.authority, HOST).await.unwrap();
    assert!(response.contains("content-type: application/json\r\n"), "{response}");
    assert!(response.ends_with(r#"{"text":"<b>${x}\r\n"}"#), "{response}");
    assert_eq!(mocks.take_requests()[0].url, "https://api.invalid/a");

    assert!(over_tls(&mocks, &mocks.authority, "other.invalid").await.is_err());
    assert!(over_tls(&mocks, &Authority::new(vec![HOST.to_owned()]).unwrap(), HOST).await.is_err());
}

#[test]
fn a_path_fits_as_a_whole() {
    for (pattern, path, fits) in [
        ("/a", "/a?page=2", true),
        ("/a", "/a/", false),
        ("/a", "/A", false),
        ("/a.b", "/axb", false),
        ("/@types/node", "/%40types%2Fnode", true),
        ("/包", "/%E5%8C%85", true),
        ("/a/*", "/a/b/c", true),
        ("/a/*/c/*.json", "/a/b/c/d.json", true),
        ("/a*a", "/a", false),
    ] {
        assert_eq!(get(&mocks(json!([{ "path": pattern, "reply": {} }])), path) == 200, fits, "{pattern} {path}");
    }
}

#[test]
fn a_route_that_is_used_up_leaves_the_request_to_the_next() {
    let reply = |status: u16| json!({ "path": "/a", "times": 2, "reply": { "status": status } });
    let mocks = mocks(json!([reply(503), reply(200)]));
    assert_eq!([(); 5].map(|()| get(&mocks, "/a")), [503, 503, 200, 200, 501]);
    assert_eq!(miss(&mocks).0, "mocks[0].routes[0].times");
}

#[test]
fn a_miss_names_the_nearest_route_and_what_it_wants() {
    let mocks = mocks(json!([
        { "path": "/health", "reply": {} },
        { "path": "/v1/notes", "method": "post", "query": { "to": "a b" }, "headers": { "X-Key": "k" },
          "json": { "note": { "id": 1 } }, "reply": {} },
    ]));
    let post = |path: &str| Request::post(path).header("x-key", "k");
    let (path, body) = ("/v1/notes?to=a+b", r#"{"note":{"id":1,"text":"a"}}"#);
    assert_eq!(status(&mocks, post(path), body), 200);
    for (request, body, key, words) in [
        (post("/v1/note"), body, "path", "has another path"),
        (post(path).method("PUT"), body, "method", r#"wants the method post, and got "PUT""#),
        (post("/v1/notes?to=c"), body, "query.to", r#"wants the parameter to to be "a b", and got "c""#),
        (Request::post(path), body, "headers.X-Key", r#"wants the header X-Key to be "k", and got none"#),
        (post(path), r#"{"note":{"id":2}}"#, "json", "wants a body with $.note.id = 1, and got 2"),
    ] {
        assert_eq!(status(&mocks, request, body), 501);
        let expected = (format!("mocks[0].routes[1].{key}"), format!("the nearest is /v1/notes, which {words}"));
        assert_eq!(miss(&mocks), expected);
    }
}

#[test]
fn what_is_kept_of_a_flood_is_bounded() {
    let mocks = mocks(json!([]));
    for number in 0..2 * REQUESTS_KEPT {
        get(&mocks, &format!("/{number}{}", "a".repeat(2 * CHARACTERS_KEPT)));
    }
    let requests = mocks.take_requests();
    assert_eq!((requests.len(), mocks.take_misses().len()), (REQUESTS_KEPT, MISSES_KEPT));
    assert!(requests[0].url.len() < CHARACTERS_KEPT + 10);
}
