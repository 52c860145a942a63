//! The requests that the agent answers. `docker/agent/main.mjs` is the other end.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::Exit;
use super::observe::Resources;
use crate::report::{Process, Socket};

pub trait AgentRequest: Serialize {
    const OPERATION: &str;
    type Reply: DeserializeOwned;
}

/// Defines a struct for each request, and ties it to its operation and its reply through a trait.
macro_rules! requests {
    ($kind:ident: $(
        $(#[$doc:meta])* $operation:literal $name:ident { $($(#[$note:meta])* $field:ident: $type:ty),* $(,)? } -> $reply:ty;
    )*) => {
        $(
            $(#[$doc])*
            #[derive(serde::Serialize)]
            #[serde(rename_all = "camelCase")]
            pub struct $name {
                $($(#[$note])* pub $field: $type,)*
            }

            impl $kind for $name {
                const OPERATION: &str = $operation;
                type Reply = $reply;
            }
        )*

        #[test]
        fn the_other_end_has_every_operation() {
            let tables = [include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/docker/agent/main.mjs")),
                include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/docker/probe/operations.mjs"))].concat();
            let names: Vec<_> = tables.lines().filter_map(|line| line.trim().split([':', ',']).next()).collect();
            $(assert!(names.contains(&$operation), "{}", $operation);)*
        }
    };
}
pub(crate) use requests;

requests! { AgentRequest:
    /// It asks which of the `programs` are lacking.
    "hello" Hello { programs: [&'static str; 4] } -> Runtime;
    /// Its streams are channels. The reply comes when it has ended.
    "run" Run {
        label: String,
        argv: Vec<String>,
        cwd: String,
        env: BTreeMap<String, String>,
        uid: Option<u32>,
        deadline_ms: Option<u64>,
        output_limit: usize,
        stdout: u32,
        stderr: u32,
        link: Option<u32>,
    } -> Exit;
    /// A process is known by the channel of its standard output.
    "signal" Signal { process: u32, name: &'static str } -> IgnoredAny;
    "write" Write { directories: Vec<String>, files: BTreeMap<String, String>, is_private: bool } -> ();
    "read" Read { path: String } -> Option<String>;
    "link" Link { path: String, target: String } -> ();
    "list" List { path: String } -> Vec<String>;
    /// The source maps below a folder, by their paths from it.
    "findMaps" FindMaps { path: String } -> Vec<String>;
    "upload" Upload { channel: u32, path: String, mode: UploadMode } -> ();
    "download" Download { channel: u32, path: String, limit: u64 } -> ();
    /// Sends a folder, or `only` those paths in it, as a tar archive.
    "archive" Archive { channel: u32, path: String, only: Option<Vec<String>> } -> ();
    /// The reply is the time from which `FileUse` counts.
    "markUnread" MarkUnread { paths: Vec<String> } -> f64;
    "fileUse" FileUse { path: String, since: f64 } -> UsedFiles;
    "digest" DigestFiles { path: String, entries: Vec<String> } -> String;
    /// Sends each change since the last scan on the channel, as a line of JSON.
    "scan" Scan { channel: u32, roots: Vec<Root>, skip: Vec<String>, needles: Vec<String>, limit: usize } -> Scanned;
    /// The reply is the port.
    "listen" Listen { service: String } -> u16;
    "startDns" StartDns {} -> ();
    "answerLookup" AnswerLookup { name: String, ports: Vec<u16> } -> ();
    "resources" CountResources { disks: [String; 2] } -> Resources;
    /// How much of one processor the sandbox can get now, from 0 to 1.
    "processorShare" MeasureProcessorShare {} -> f64;
    "sockets" ListSockets {} -> Vec<Socket>;
    "processes" ListProcesses { grace_ms: u64, expected: usize } -> Vec<Process>;
    "killOthers" KillOthers {} -> Vec<Process>;
}

/// What the agent runs on, in Node's words.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Runtime {
    pub node: String,
    pub platform: String,
    pub arch: String,
    pub path: String,
    /// Those of the usual programs, such as `git`, that are not on its PATH.
    pub lacks: Vec<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum UploadMode {
    File,
    /// A tar archive, to unpack at the path.
    Archive,
}

/// Paths from a folder, each starting with `./`.
#[derive(Deserialize)]
pub struct UsedFiles {
    pub read: Vec<String>,
    pub written: Vec<String>,
    /// The `node_modules` folders, which the other two leave out.
    pub dependencies: Vec<String>,
}

/// A folder to scan. Its paths are shown under the label.
#[derive(Serialize)]
pub struct Root {
    pub label: &'static str,
    pub path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scanned {
    /// The folder in which the limit was reached.
    pub stopped_at: Option<String>,
}
