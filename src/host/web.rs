//! The web profile's server and UI.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::live::PROBE_SLACK;
use super::{Dsh, HttpResponse, LiveHost};
use crate::finding::{Code, Problem};

/// How long a loaded page is watched for errors in effects and timers.
const WATCH_MS: u64 = 1000;
const BOOT_SCREEN_TITLE: &str = "Failed to load plugins";

/// An element to wait for.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Wanted {
    pub selector: String,
    pub text: Option<String>,
    pub timeout_ms: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Visit {
    pub exceptions: Vec<String>,
    pub console_errors: Vec<String>,
    /// Other hosts that the page asked for.
    pub hosts: Vec<String>,
    /// Absent if the page stopped responding.
    pub page: Option<Page>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    pub loading: bool,
    /// The text of the boot screen, if it never gave way to the UI.
    pub boot_screen: Option<String>,
    pub slot_errors: Vec<String>,
    /// The errors of client fibers, which the page does not print.
    #[serde(default)]
    pub failed_fibers: Vec<String>,
    /// Slots that a client waits for, and that nothing declares.
    #[serde(default)]
    pub unknown_slots: Vec<String>,
    #[serde(default)]
    pub known_slots: Vec<String>,
    /// For each wanted element, the text of its matches. Absent if the selector is not valid.
    pub texts: Vec<Option<Vec<String>>>,
    /// A PNG in base64.
    #[serde(default, skip_serializing)]
    pub screenshot: String,
}

impl LiveHost {
    /// The inner error is why there was no response.
    pub async fn get(&self, path: &str) -> Result<Result<HttpResponse, String>, Problem> {
        let request = json!({ "path": path, "timeoutMs": self.patience().as_millis() as u64 });
        self.try_ask("get", request, &format!("serve {path}"), self.patience() + PROBE_SLACK).await
    }

    /// Loads the UI in Chromium. `allow` is the scenario's `network.allow`.
    pub async fn visit(&self, dsh: &Dsh<'_>, elements: &[Wanted], allow: &[String]) -> Result<Visit, Problem> {
        self.in_chromium(dsh, "browse", json!({ "watchMs": WATCH_MS, "elements": elements }), allow).await
    }

    /// Performs an action in the UI, as `docker/agent/action.mjs` describes. The inner error is why it was not tried.
    pub async fn act(&self, dsh: &Dsh<'_>, action: Value, allow: &[String]) -> Result<Result<String, String>, Problem> {
        let acted: Value = self.in_chromium(dsh, "act", action, allow).await?;
        let text = |key: &str| acted[key].as_str().map(str::to_owned);
        Ok(text("answer").ok_or_else(|| text("failure").unwrap_or_default()))
    }

    async fn in_chromium<R: DeserializeOwned>(
        &self,
        dsh: &Dsh<'_>,
        operation: &'static str,
        mut request: Value,
        allow: &[String],
    ) -> Result<R, Problem> {
        request["url"] = self.ask("webAddress", json!({}), "give its web address").await?;
        request["folder"] = format!("{}/chromium-{operation}", dsh.layout.scratch).into();
        request["reachable"] = allow.iter().filter_map(|entry| entry.split(':').next()).collect();
        request["loadMs"] = dsh.timeouts.boot_ms.into();
        dsh.bench.agent().call(operation, request).await.map_err(|problem| Code::HostBrowser.because(problem.message))
    }
}

impl Visit {
    /// Completes "the web UI …".
    pub fn load_failure(&self) -> Option<String> {
        match &self.page {
            None => Some("stopped responding".to_owned()),
            Some(Page { boot_screen: Some(text), loading: false, .. }) => {
                let text = text.split_once(BOOT_SCREEN_TITLE).map_or(text.as_str(), |(_, cause)| cause);
                Some(format!("does not load: {}", text.split_whitespace().collect::<Vec<_>>().join(" ")))
            }
            Some(Page { loading: true, .. }) => Some("never finished loading".to_owned()),
            Some(_) => None,
        }
    }
}
