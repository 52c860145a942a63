//! An engine that only lists what a test gives it, and notes what it is asked to pull and remove.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE;
use serde_json::{Value, json};

/// A request about an image of this name is never answered.
pub const STALLING_IMAGE: &str = "stalling";
/// The size of every image's own layer. The layers below it are far larger.
const LAYER_BYTES: u64 = 250_000_000;

#[derive(Default)]
struct State {
    images: Vec<Value>,
    containers: Vec<Value>,
    refused: Vec<String>,
    deletions: Vec<String>,
    logins: Vec<Value>,
    is_stalling: bool,
}

pub struct EngineMock {
    folder: tempfile::TempDir,
    state: Arc<Mutex<State>>,
}

impl EngineMock {
    pub fn start() -> Self {
        let mock = Self { folder: tempfile::tempdir().unwrap(), state: Arc::default() };
        let (listener, state) = (UnixListener::bind(mock.folder.path().join("engine")).unwrap(), mock.state.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        mock
    }

    pub fn address(&self) -> String {
        format!("unix://{}", self.folder.path().join("engine").display())
    }

    /// Newer than those before it.
    pub fn add_image(&self, tags: &[&str], labels: Value) {
        let images = &mut self.state.lock().unwrap().images;
        images.push(json!({
            "Id": format!("image{}", images.len()), "ParentId": "", "RepoTags": tags, "RepoDigests": [],
            "Created": images.len(), "Size": LAYER_BYTES * 9, "SharedSize": -1, "Labels": labels, "Containers": -1,
        }));
    }

    pub fn add_container(&self, name: &str, state: &str, labels: Value) {
        let container = json!({ "Id": name, "Names": [format!("/{name}")], "State": state, "Labels": labels });
        self.state.lock().unwrap().containers.push(container);
    }

    pub fn refuse_to_remove(&self, tag: &str) {
        self.state.lock().unwrap().refused.push(format!("images/{tag}"));
    }

    /// Such as `images/<tag>` and `containers/<id>`, in order.
    pub fn deletions(&self) -> Vec<String> {
        self.state.lock().unwrap().deletions.clone()
    }

    /// The login that came with each pull, or null.
    pub fn logins(&self) -> Vec<Value> {
        self.state.lock().unwrap().logins.clone()
    }

    pub fn is_stalling(&self) -> bool {
        self.state.lock().unwrap().is_stalling
    }
}

fn serve(mut stream: UnixStream, state: &Mutex<State>) -> io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some((method, target)) = head.first().and_then(|line| line.split_once(' ')) else { return Ok(()) };
    let path = target.split(['?', ' ']).next().unwrap().trim_start_matches('/');
    let path = path.split_once('/').filter(|(version, _)| version.starts_with("v1.")).map_or(path, |(_, rest)| rest);
    if path.contains(STALLING_IMAGE) {
        state.lock().unwrap().is_stalling = true;
        return io::copy(&mut stream, &mut io::sink()).map(drop);
    }
    let state = &mut state.lock().unwrap();
    let (status, body) = match path {
        "images/create" => (200, pull(state, &head)),
        _ => {
            let (status, body) = answer(state, method, path);
            (status, body.to_string())
        }
    };
    write!(stream, "HTTP/1.1 {status} \r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}", body.len())
}

/// Gets one layer of two, and then fails.
fn pull(state: &mut State, head: &[String]) -> String {
    let login = head.iter().find_map(|line| URL_SAFE.decode(line.strip_prefix("x-registry-auth: ")?).ok());
    state.logins.push(login.map_or(Value::Null, |json| serde_json::from_slice(&json).unwrap()));
    let updates = [
        json!({ "id": "a", "status": "Waiting" }),
        json!({ "id": "b", "status": "Downloading", "progressDetail": { "current": 1000, "total": 5_000_000 } }),
        json!({ "id": "b", "status": "Download complete" }),
        json!({ "errorDetail": { "message": "the registry hung up" } }),
    ];
    updates.map(|update| format!("{update}\r\n")).concat()
}

/// Filters are ignored, so that the client's own judgement is what is tested.
fn answer(state: &mut State, method: &str, path: &str) -> (u16, Value) {
    let layer = |size: u64| json!({ "Id": "", "Created": 0, "CreatedBy": "", "Tags": [], "Size": size, "Comment": "" });
    let is_named =
        |image: &&Value| Some(path) == image["RepoTags"][0].as_str().map(|tag| format!("images/{tag}/json")).as_deref();
    if let Some(image) = state.images.iter().find(is_named) {
        return (200, json!({ "Id": image["Id"] }));
    }
    match (method, path) {
        ("GET", "version") => (200, json!({ "ApiVersion": "1.41" })),
        ("GET", "info") => (200, json!({ "ServerVersion": "99.1", "NCPU": 3 })),
        ("GET", "images/json") => (200, json!(state.images)),
        ("GET", "containers/json") => (200, json!(state.containers)),
        ("GET", _) if path.ends_with("/history") => (200, json!([layer(LAYER_BYTES), layer(LAYER_BYTES * 8)])),
        ("DELETE", _) if state.refused.iter().any(|refused| refused == path) => {
            (409, json!({ "message": "a container is using it" }))
        }
        ("DELETE", _) => {
            state.deletions.push(path.to_owned());
            (200, json!([]))
        }
        _ => (404, json!({ "message": "no such thing" })),
    }
}
