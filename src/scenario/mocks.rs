//! A scenario's `mocks`, as data. The doc comments are the descriptions in the published schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::model::{is_default, keep_null};

/// Answers the plugin's HTTP and HTTPS requests to one host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mock {
    /// `name`, for ports 80 and 443, or `name:port`.
    #[schemars(length(min = 1))]
    pub host: String,
    /// The first route that fits a request answers it.
    pub routes: Vec<MockRoute>,
}

/// A request fits if every key given holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MockRoute {
    /// The whole path, without a query. `*` stands for any text.
    #[schemars(pattern("^/"))]
    pub path: String,
    /// By default any.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub method: Option<String>,
    /// Parameters that the request must have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub query: BTreeMap<String, String>,
    /// Headers that the request must have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    /// A JSON subset of the request's body.
    #[serde(default, deserialize_with = "keep_null", skip_serializing_if = "is_default")]
    pub json: Option<Value>,
    /// How many requests it answers, before it leaves them to a later route. By default all.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 1, max = 10_000))]
    pub times: Option<u32>,
    pub reply: MockReply,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MockReply {
    /// By default 200.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 200, max = 599))]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    /// The body, as JSON.
    #[serde(deserialize_with = "keep_null", skip_serializing_if = "is_default")]
    pub json: Option<Value>,
    /// The body, as text.
    #[serde(skip_serializing_if = "is_default")]
    pub text: Option<String>,
}

/// The content type and the text of a body that is given as `json` or as `text`.
pub fn typed_body(json: Option<&Value>, text: Option<&str>) -> Option<(&'static str, String)> {
    let as_json = json.map(|json| ("application/json", json.to_string()));
    as_json.or_else(|| Some(("text/plain; charset=utf-8", text?.to_owned())))
}

impl Mock {
    /// As a lookup spells it.
    pub fn name(&self) -> String {
        self.host.split(':').next().unwrap_or_default().to_ascii_lowercase()
    }

    pub fn ports(&self) -> Vec<u16> {
        self.host.split_once(':').and_then(|(_, port)| port.parse().ok()).map_or(vec![80, 443], |port| vec![port])
    }
}
