//! A way to the real engine that a test can cut, without harming the engine.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};

use crate::support::docker;

#[derive(Default)]
struct State {
    streams: Vec<UnixStream>,
    is_frozen: bool,
    ignored: usize,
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

    pub fn has_ignored_a_removal(&self) -> bool {
        self.state.lock().unwrap().ignored > 0
    }
}

fn forward(mut from: UnixStream, mut to: UnixStream, state: &Mutex<State>) {
    let mut buffer = vec![0; 64 * 1024];
    while let Ok(count @ 1..) = io::Read::read(&mut from, &mut buffer) {
        if buffer.starts_with(b"DELETE ") && state.lock().unwrap().is_frozen {
            state.lock().unwrap().ignored += 1;
        } else if io::Write::write_all(&mut to, &buffer[..count]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}
