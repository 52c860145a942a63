//! The gateway as its callers see it, against servers that each test starts on loopback.

mod caching;
mod faults;
mod relaying;
mod serving;
mod wheels;

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::integrity::{Algorithm, Integrity};
use super::{Access, FaultKind, Gateway, Session, Settings};

const TARBALL: &str = "the bytes of a tarball";

/// Answers each request with raw bytes, so that it can also misbehave. An empty answer stalls.
struct Server {
    address: String,
    requests: Arc<Mutex<Vec<Seen>>>,
}

#[derive(Clone)]
struct Seen {
    head: String,
    /// How many requests for this path came before.
    repeat: usize,
}

impl Seen {
    fn path(&self) -> &str {
        self.head.split(' ').nth(1).unwrap_or_default()
    }

    fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}

impl Server {
    async fn start(answer: impl Fn(&Seen) -> String + Send + Sync + 'static) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Server { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = server.requests.clone();
        tokio::spawn(async move {
            let mut stalled = Vec::new();
            while let Ok((mut stream, _)) = listener.accept().await {
                let mut seen = Seen { head: read_head(&mut stream).await, repeat: 0 };
                seen.repeat = requests.lock().unwrap().iter().filter(|earlier| earlier.path() == seen.path()).count();
                requests.lock().unwrap().push(seen.clone());
                match answer(&seen) {
                    silence if silence.is_empty() => stalled.push(stream),
                    bytes => drop(stream.write_all(bytes.as_bytes()).await),
                }
            }
        });
        server
    }

    fn requests(&self) -> Vec<Seen> {
        self.requests.lock().unwrap().clone()
    }

    fn paths(&self) -> Vec<String> {
        self.requests().iter().map(|seen| seen.path().to_owned()).collect()
    }

    fn npmrc(&self) -> String {
        format!("registry=http://{}/\n", self.address)
    }
}

async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n")
        && let Ok(byte) = stream.read_u8().await
    {
        head.push(byte.into());
    }
    head
}

fn reply(status: u16, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n{body}", body.len())
}

fn integrity(algorithm: Algorithm, content: &str) -> Integrity {
    Integrity { algorithm, digest: algorithm.digest(content.as_bytes()).unwrap() }
}

fn packument(version: &str, tarball_url: &str, content: &str) -> String {
    let dist = json!({ "tarball": tarball_url, "integrity": integrity(Algorithm::Sha512, content).to_string() });
    let versions = json!({ version: { "version": version, "dist": dist } });
    json!({ "dist-tags": { "latest": version }, "versions": versions, "time": { version: "then" } }).to_string()
}

/// A registry in which every package has version 1.0.0.
fn healthy(seen: &Seen) -> String {
    if seen.path().ends_with(".tgz") {
        reply(200, "", TARBALL)
    } else if seen.header("if-none-match") == Some("\"one\"") {
        reply(304, "", "")
    } else {
        let url = format!("http://{}/files/blob.tgz", seen.header("host").unwrap());
        reply(200, "ETag: \"one\"\r\nX-Upstream: private\r\n", &packument("1.0.0", &url, TARBALL))
    }
}

/// A home directory and a cache. Each gateway made from it stands for another run.
struct Machine(TempDir);

impl Machine {
    fn new(npmrc: &str) -> Machine {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join(".npmrc"), npmrc).unwrap();
        Machine(home)
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    fn settings(&self, variables: &[(&str, &str)]) -> Settings {
        let base = [("HOME", self.0.path().to_str().unwrap()), ("PIP_CONFIG_FILE", "/dev/null")];
        let env = base.iter().chain(variables).map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Settings {
            cache_dir: self.path("cache"),
            offline: false,
            allow_private: true,
            anonymous: false,
            project_dir: None,
            env,
        }
    }

    fn gateway(&self) -> Gateway {
        Gateway::new(self.settings(&[]))
    }

    fn offline(&self) -> Gateway {
        Gateway::new(Settings { offline: true, ..self.settings(&[]) })
    }

    fn cached(&self, directory: &str) -> Vec<PathBuf> {
        fs::read_dir(self.path("cache").join(directory)).into_iter().flatten().map(|it| it.unwrap().path()).collect()
    }

    fn age_metadata(&self) {
        for path in self.cached("packuments-v1") {
            let file = fs::File::options().write(true).open(path).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
        }
    }
}

fn installing(gateway: &Gateway) -> Session {
    let session = gateway.session();
    session.set_access(Access::Packages { allow: Vec::new() });
    session
}

struct Answer {
    status: u16,
    head: String,
    body: String,
}

impl Answer {
    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

async fn get(session: &Session, path: &str) -> Answer {
    ask(session, &format!("GET {path}"), "").await
}

/// Speaks HTTP/1.0, so that the body arrives unframed.
async fn ask(session: &Session, method_and_path: &str, headers: &str) -> Answer {
    let (mut client, served) = tokio::io::duplex(4096);
    let session = session.clone();
    tokio::spawn(async move { session.serve_registry(served).await });
    let request = format!("{method_and_path} HTTP/1.0\r\nHost: box.invalid:4873\r\n{headers}\r\n");
    client.write_all(request.as_bytes()).await.unwrap();
    let head = read_head(&mut client).await;
    let mut body = String::new();
    client.read_to_string(&mut body).await.unwrap();
    Answer { status: head.split(' ').nth(1).unwrap().parse().unwrap(), head, body }
}
