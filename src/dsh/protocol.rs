//! The requests that the probe answers, in `docker/probe/operations.mjs`, and those to the agent that concern DSH.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{
    Call, Capability, Conversed, Globals, History, HttpResponse, InstalledPackage, Model, Offer, ResponseHead, Scope,
    Span, Toggled, Tool, Tree,
};
use crate::sandbox::protocol::requests;

pub trait ProbeRequest: Serialize {
    const OPERATION: &str;
    type Reply: DeserializeOwned;
}

/// The session that a request takes place in, and its deadline.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InSession {
    pub session: String,
    pub model: Option<Model>,
    pub preset: Option<String>,
    pub timeout_ms: u64,
    /// The tools, and the commands with their slash, whose own functions are watched.
    pub watched: Vec<String>,
}

#[derive(Serialize)]
pub struct PlannedCall {
    pub id: String,
    /// The user's answer to a request for approval.
    pub approve: bool,
}

requests! { ProbeRequest:
    /// Answers when the loader has finished, well or badly.
    "settle" Settle {} -> Tree;
    "tree" DescribeTree { without: Vec<Capability> } -> Tree;
    "inventory" ListOffer { scope: Scope, without: Vec<Capability> } -> Offer;
    "takeTurn" TakeTurn { #[serde(flatten)] session: InSession, prompt: String, call_id: String, approve: bool } -> Call;
    "converse" Converse { #[serde(flatten)] session: InSession, prompt: String, calls: Vec<PlannedCall> } -> Conversed;
    "callTool" CallTool { #[serde(flatten)] session: InSession, tool: String, arguments: Value, call_id: String } -> Call;
    "runCommand" RunCommand { #[serde(flatten)] session: InSession, line: String } -> Call;
    "compact" Compact { #[serde(flatten)] session: InSession } -> Call;
    "history" ReadHistory { #[serde(flatten)] session: InSession } -> History;
    "otherPresets" OtherPresets {} -> Vec<String>;
    "reopen" Reopen { #[serde(flatten)] session: InSession } -> ();
    "resume" Resume { #[serde(flatten)] session: InSession } -> ();
    "closeSessions" CloseSessions {} -> ();
    "defaultModel" DefaultModel {} -> Option<Model>;
    "setDisabled" SetDisabled { rows: Vec<String>, disabled: bool, timeout_ms: u64 } -> Toggled;
    "serve" Serve { method: String, path: String, headers: BTreeMap<String, String>, body: Option<String>, timeout_ms: u64 } -> HttpResponse;
    /// The first error that a plugin's route has thrown since this was last asked.
    "takeThrown" TakeThrown {} -> Option<String>;
    "knock" Knock { method: &'static str, path: String, headers: BTreeMap<&'static str, String>, timeout_ms: u64 } -> Option<ResponseHead>;
    "globals" ListGlobals {} -> Globals;
    /// The longest time for which the event loop has not turned, since this was last asked.
    "takeStall" TakeStall {} -> Span;
    /// Since the process started.
    "work" MeasureWork {} -> Span;
    "webAddress" WebAddress {} -> Value;
    "bundledPackages" BundledPackages {} -> Vec<InstalledPackage>;
    "usedMends" UsedMends {} -> Vec<String>;
    /// Answers as the process ends, with the rows that had not finished unloading.
    "shutDown" ShutDown { without: Vec<Capability> } -> Vec<String>;
    "listTools" ListTools { preset: Option<String> } -> Vec<Tool>;
    /// The reply is the result as MCP spells it.
    "runTool" RunTool {
        call: String,
        name: String,
        arguments: Map<String, Value>,
        preset: Option<String>,
        approves: bool,
        gives_value: bool,
    } -> Value;
    "cancelTool" CancelTool { call: String } -> ();
    "nextRevision" NextRevision { known: Option<u64> } -> u64;
}

pub mod agent {
    use serde::{Deserialize, Serialize};
    use serde_json::{Map, Value};

    use crate::dsh::{InstalledPackage, Itinerary, PageLoad, Paged, WantedElement};
    use crate::sandbox::protocol::{AgentRequest, requests};

    /// Where Chromium is to go.
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    pub struct Browser {
        pub url: Value,
        pub folder: String,
        /// The other hosts that the page may reach.
        pub reachable: Vec<String>,
        /// The hash of the key that the mocks use.
        pub trusted_key: Option<String>,
        pub client: Option<ClientFile>,
        pub load_ms: u64,
    }

    /// The plugin's client, as it is installed.
    #[derive(Serialize)]
    pub struct ClientFile {
        pub path: String,
        /// The file to add its counts to.
        pub coverage: Option<String>,
    }

    /// An action in the UI, as `docker/agent/action.mjs` describes it.
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    pub struct PageAction {
        pub action_id: String,
        pub fields: Map<String, Value>,
        pub confirms: bool,
        pub answer_ms: u64,
    }

    #[derive(Deserialize)]
    pub struct Acted {
        pub answer: Option<String>,
        pub failure: Option<String>,
    }

    requests! { AgentRequest:
        "packages" ListPackages { path: String } -> Vec<InstalledPackage>;
        /// With a witness, faults that bear that mark are planted in the page once it has loaded.
        "browse" Browse {
            #[serde(flatten)] browser: Browser,
            watch_ms: u64,
            elements: Vec<WantedElement>,
            tour: Itinerary,
            #[serde(skip_serializing_if = "Option::is_none")] witness: Option<String>,
        } -> PageLoad;
        /// `open` starts a browser, which stays for the steps after it.
        "pageStep" TakePageStep { #[serde(flatten)] browser: Browser, step: Value, session: String, wait_ms: u64 } -> Paged;
        /// The picture is a PNG in base64.
        "closePage" ClosePage { takes_picture: bool } -> Option<String>;
        "act" Act { #[serde(flatten)] browser: Browser, #[serde(flatten)] action: PageAction } -> Acted;
    }
}
