//! A way to the real engine that a test can cut, without harming the engine.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};

use regex::bytes::{Captures, Regex};

use crate::support::docker;

#[derive(Default)]
struct State {
    streams: Vec<UnixStream>,
    is_frozen: bool,
    ignored: usize,
    /// A name, and the images that it stands for before and after a pull.
    alias: Option<(String, [String; 2])>,
    has_pulled: bool,
    rewrites: Vec<(Regex, &'static str)>,
}

pub struct EngineProxy {
    folder: tempfile::TempDir,
    state: Arc<Mutex<State>>,
}

impl EngineProxy {
    pub fn start() -> Self {
        let address = docker(&["context", "inspect", "--format", "{{.Endpoints.docker.Host}}"]);
        let engine = address.strip_prefix("unix://").expect("this test needs an engine on a Unix socket").to_owned();
        let proxy = Self { folder: tempfile::tempdir().unwrap(), state: Arc::default() };
        let (listener, state) = (UnixListener::bind(proxy.folder.path().join("engine")).unwrap(), proxy.state.clone());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = UnixStream::connect(&engine).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to, state) = (from.try_clone().unwrap(), to.try_clone().unwrap(), state.clone());
                    std::thread::spawn(move || forward(from, to, &state));
                }
                state.lock().unwrap().streams.extend([client, server]);
            }
        });
        proxy
    }

    pub fn address(&self) -> String {
        format!("unix://{}", self.folder.path().join("engine").display())
    }

    pub fn was_reached(&self) -> bool {
        !self.state.lock().unwrap().streams.is_empty()
    }

    /// As if the engine had died.
    pub fn cut(&self) {
        std::fs::remove_file(self.folder.path().join("engine")).unwrap();
        for stream in &self.state.lock().unwrap().streams {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    /// From now on, a request to remove a container is never answered.
    pub fn ignore_removals(&self) {
        self.state.lock().unwrap().is_frozen = true;
    }

    /// Makes a name stand for the first image, and after any pull for the second. Nothing is really pulled or tagged.
    pub fn pretend_to_pull(&self, name: &str, images: [String; 2]) {
        self.state.lock().unwrap().alias = Some((name.to_owned(), images));
    }

    /// Replaces a piece of JSON, in both directions. Spaces keep the length of the message.
    pub fn rewrite(&self, pattern: &str, shorter: &'static str) {
        self.state.lock().unwrap().rewrites.push((Regex::new(pattern).unwrap(), shorter));
    }

    pub fn has_ignored_a_removal(&self) -> bool {
        self.state.lock().unwrap().ignored > 0
    }
}

fn forward(mut from: UnixStream, mut to: UnixStream, state: &Mutex<State>) {
    let mut buffer = vec![0; 64 * 1024];
    while let Ok(count @ 1..) = io::Read::read(&mut from, &mut buffer) {
        if buffer.starts_with(b"DELETE ") && state.lock().unwrap().is_frozen {
            state.lock().unwrap().ignored += 1;
            continue;
        }
        for (pattern, shorter) in &state.lock().unwrap().rewrites {
            let padded = |found: &Captures| format!("{shorter:0$}", found[0].len());
            let rewritten = pattern.replace(&buffer[..count], padded).into_owned();
            buffer[..count].copy_from_slice(&rewritten);
        }
        let aliased = with_alias(&buffer[..count], &mut state.lock().unwrap());
        if io::Write::write_all(&mut to, aliased.as_ref().map_or(&buffer[..count], String::as_bytes)).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}

fn with_alias(bytes: &[u8], state: &mut State) -> Option<String> {
    let ((name, images), (line, rest)) = (state.alias.as_ref()?, str::from_utf8(bytes).ok()?.split_once("\r\n")?);
    if line.starts_with("POST ") && line.contains("/images/create?") {
        state.has_pulled = true;
        // Any JSON will do as the progress of a pull.
        return Some(format!("GET /version HTTP/1.1\r\n{rest}"));
    }
    let line = line.starts_with("GET ").then(|| line.replace(name, &images[usize::from(state.has_pulled)]))?;
    Some(format!("{line}\r\n{rest}"))
}
