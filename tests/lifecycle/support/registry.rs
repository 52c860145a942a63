//! An npm registry on loopback.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use chrono::{SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::Package;
use super::plugin::integrity;

#[derive(Clone, Debug)]
pub struct Request {
    /// Decoded, and without the leading slash.
    pub path: String,
    pub authorization: Option<String>,
    /// How many requests for this path came before.
    pub earlier: usize,
}

impl Request {
    pub fn is_tarball(&self) -> bool {
        self.path.ends_with(".tgz")
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Status(u16),
    /// Sends nothing until the client hangs up.
    Stall,
    /// Sends half of the announced body, and hangs up.
    Truncate,
    /// Sends a body whose last byte is changed.
    WrongHash,
}

type Script = dyn Fn(&Request) -> Option<Fault> + Send + Sync;

#[derive(Default)]
struct State {
    packuments: HashMap<String, Value>,
    tarballs: HashMap<String, Vec<u8>>,
    token: Option<String>,
    requests: Vec<Request>,
    script: Option<Arc<Script>>,
    is_closed: bool,
}

pub struct Registry {
    address: SocketAddr,
    /// Random, so that no cache has seen its packages.
    scope: String,
    npmrc: NamedTempFile,
    state: Arc<Mutex<State>>,
}

impl Registry {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let registry = Self {
            address: listener.local_addr().unwrap(),
            scope: format!("@fixture-{:08x}", fastrand::u32(..)),
            npmrc: NamedTempFile::new().unwrap(),
            state: Arc::default(),
        };
        let state = registry.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !state.lock().unwrap().is_closed) {
                let state = state.clone();
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        registry.configure(&users_npmrc());
        registry.configure(&format!("{}:registry={}", registry.scope, registry.url()));
        registry
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    /// A package name in the scope that `npmrc` sends here.
    pub fn name(&self, bare: &str) -> String {
        format!("{}/{bare}", self.scope)
    }

    pub fn npmrc(&self) -> &Path {
        self.npmrc.path()
    }

    /// Adds a line to `npmrc`.
    pub fn configure(&self, line: &str) {
        writeln!(self.npmrc.as_file(), "{line}").unwrap();
    }

    /// Answers 401 without this token.
    pub fn require_token(&self, token: &str) {
        self.state.lock().unwrap().token = Some(token.to_owned());
    }

    /// Puts a token for this registry in `npmrc`.
    pub fn log_in(&self, token: &str) {
        self.configure(&format!("//{}/:_authToken={token}", self.address));
    }

    /// Publishes it as of a year ago.
    pub fn publish(&self, package: &Package) {
        self.publish_aged(package, TimeDelta::days(365));
    }

    pub fn publish_aged(&self, package: &Package, age: TimeDelta) {
        self.publish_tarball(&package.manifest, package.tarball(), age);
    }

    pub fn publish_tarball(&self, manifest: &Value, tarball: Vec<u8>, age: TimeDelta) {
        let [name, version] = ["name", "version"].map(|key| manifest[key].as_str().unwrap());
        let path = format!("{name}/-/{}-{version}.tgz", name.rsplit('/').next().unwrap());
        let mut manifest = manifest.clone();
        manifest["dist"] = json!({
            "tarball": format!("{}{path}", self.url()),
            "integrity": integrity(&tarball),
        });
        let time = json!((Utc::now() - age).to_rfc3339_opts(SecondsFormat::Millis, true));

        let mut state = self.state.lock().unwrap();
        state.tarballs.insert(path, tarball);
        let packument = state.packuments.entry(name.to_owned()).or_insert_with(|| json!({ "name": name }));
        packument["dist-tags"]["latest"] = json!(version);
        packument["versions"][version] = manifest;
        packument["time"][version] = time.clone();
        packument["time"]["modified"] = time;
    }

    /// Decides, for each request from now on, how it goes wrong. The script may block.
    pub fn script(&self, script: impl Fn(&Request) -> Option<Fault> + Send + Sync + 'static) {
        self.state.lock().unwrap().script = Some(Arc::new(script));
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        if let Ok(mut state) = self.state.lock() {
            state.is_closed = true;
        }
        // Wakes the listener.
        let _ = TcpStream::connect(self.address);
    }
}

fn users_npmrc() -> String {
    let named = ["npm_config_userconfig", "NPM_CONFIG_USERCONFIG"].into_iter().find_map(std::env::var_os);
    let path = named.map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".npmrc")));
    path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default()
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
    let path = percent_encoding::percent_decode_str(target.trim_start_matches('/')).decode_utf8_lossy().into_owned();
    let mut headers = head.iter().filter_map(|line| line.split_once(": "));
    let authorization = headers.find(|(name, _)| name.eq_ignore_ascii_case("authorization")).map(|it| it.1.to_owned());

    let mut state = state.lock().unwrap();
    let earlier = state.requests.iter().filter(|request| request.path == path).count();
    let request = Request { path, authorization, earlier };
    state.requests.push(request.clone());
    let (mut status, mut body) = answer(&state, &request);
    let script = state.script.clone();
    drop(state);

    let mut length = body.len();
    match script.and_then(|script| script(&request)) {
        Some(Fault::Status(code)) => (status, body, length) = (code, Vec::new(), 0),
        Some(Fault::Stall) => return io::copy(&mut stream, &mut io::sink()).map(drop),
        Some(Fault::Truncate) => body.truncate(length / 2),
        Some(Fault::WrongHash) => body[length - 1] ^= 1,
        None => {}
    }
    let kind = if request.is_tarball() { "application/octet-stream" } else { "application/json" };
    write!(
        stream,
        "HTTP/1.1 {status} \r\ncontent-type: {kind}\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n"
    )?;
    stream.write_all(&body)
}

fn answer(state: &State, request: &Request) -> (u16, Vec<u8>) {
    if state.token.as_ref().is_some_and(|token| request.authorization != Some(format!("Bearer {token}"))) {
        return (401, b"{}".to_vec());
    }
    let packument = state.packuments.get(&request.path).map(|packument| packument.to_string().into_bytes());
    packument.or_else(|| state.tarballs.get(&request.path).cloned()).map_or((404, b"{}".to_vec()), |body| (200, body))
}
