//! A folder to run `dsh-test mcp` in, and what to put there.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{BINARY, DshTest, Run, Running, agent, node};

pub const CASSETTE: &str = "session.jsonl";
pub const HELLO: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"tests","version":"1"}}}"#;

pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a cassette that lists `echo`, and has it called with each of these texts.
    pub fn with_echoes(texts: &[&str]) -> Self {
        let desk = Self::new();
        desk.write(CASSETTE, recording(json!([echo_tool()]), texts));
        desk
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).expect(name)
    }

    /// `line` follows `dsh-test mcp`, and is split as by a shell.
    pub fn command(&self, line: &str) -> DshTest {
        DshTest::new().default_output().cwd(self.folder()).arg("mcp").args(shlex::split(line).unwrap())
    }

    pub fn run(&self, line: &str) -> Run {
        self.command(line).run()
    }

    /// Also returns its URL.
    pub fn listen(&self, line: &str) -> (Running, String) {
        self.command(line).listen()
    }

    /// The same as a command line for a client to start.
    pub fn words(&self, line: &str) -> Vec<String> {
        let start = ["sh", "-c", r#"cd "$0" && exec "$@""#, self.folder().to_str().unwrap(), BINARY, "mcp"];
        start.into_iter().map(str::to_owned).chain(shlex::split(line).unwrap()).collect()
    }

    /// The command line of `notes-server.mjs`.
    pub fn notes_server(&self) -> String {
        format!("{} tripwire", script_line("notes-server.mjs"))
    }

    /// The command line of `canned-server.mjs`, which from now on gives these answers.
    pub fn canned(&self, answers: &Value) -> String {
        self.write("answers.json", answers.to_string());
        format!("{} answers.json", script_line("canned-server.mjs"))
    }

    /// How often a server has started here.
    pub fn starts(&self) -> usize {
        std::fs::read_to_string(self.path("tripwire")).unwrap_or_default().lines().count()
    }
}

pub fn script_line(name: &str) -> String {
    let script = agent(name).get_args().next().unwrap().to_str().unwrap().to_owned();
    shlex::try_join([node().as_str(), &script]).unwrap()
}

/// The command line of a server that only replays.
pub fn replayer(cassette: &str) -> String {
    shlex::try_join([BINARY, "mcp", "replay", cassette]).unwrap()
}

pub fn echo_tool() -> Value {
    let schema = json!({ "type": "object", "properties": { "text": { "type": "string" } } });
    json!({ "name": "echo", "description": "Returns the text.", "inputSchema": schema })
}

pub fn echo_call(id: usize, text: &str) -> String {
    let params = json!({ "name": "echo", "arguments": { "text": text } });
    format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params }))
}

/// A cassette that is not redacted, with the handshake, a list of these tools and a call of `echo` for each text.
pub fn recording(tools: Value, texts: &[&str]) -> String {
    let server = json!({ "name": "echoes", "version": "1.0.0" });
    let welcome = json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": server });
    let opening = [("initialize", json!({}), welcome), ("tools/list", json!({}), json!({ "tools": tools }))];
    let calls = texts.iter().map(|text| {
        let result = json!({ "content": [{ "type": "text", "text": format!("echo: {text}") }] });
        ("tools/call", json!({ "name": "echo", "arguments": { "text": text } }), result)
    });
    let entry = |direction: &str, frame: Value| json!({ "type": "frame", "t": 0, "dir": direction, "frame": frame });
    let entries = opening.into_iter().chain(calls).enumerate().flat_map(|(id, (method, params, result))| {
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        [entry("c2s", request), entry("s2c", json!({ "jsonrpc": "2.0", "id": id, "result": result }))]
    });
    let header = json!({ "type": "header", "cassetteVersion": 2, "transport": "stdio" });
    [header].into_iter().chain(entries).map(|line| format!("{line}\n")).collect()
}

#[track_caller]
pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().filter(|line| !line.is_empty()).map(|line| serde_json::from_str(line).expect(line)).collect()
}
