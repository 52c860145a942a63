//! One JSON-RPC message, kept as the text that was sent, so that no field, number or escape changes.

use std::borrow::Cow;
use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::tokens::compact;
use super::value::{self, member};

pub const MAX_FRAME_BYTES: usize = 64 << 20;
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

#[derive(Clone, Debug)]
pub struct Frame {
    /// On one line.
    text: Box<str>,
    method: Option<Box<str>>,
    id: Option<Range<usize>>,
    params: Option<Range<usize>>,
    is_error: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Request,
    Notification,
    Response,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Cow<'a, str>,
    method: Option<Box<str>>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

impl Frame {
    /// `None` for anything but one JSON-RPC 2.0 object.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim_ascii();
        let envelope: Envelope<'_> = serde_json::from_str(text).ok().filter(|_| text.starts_with('{'))?;
        if text.as_bytes().contains(&b'\n') || text.as_bytes().contains(&b'\r') {
            return Self::parse(&compact(text));
        }
        let place = |part: Option<&RawValue>| place_in(text, part?.get());
        (envelope.jsonrpc == "2.0").then(|| Self {
            text: text.into(),
            id: place(envelope.id),
            params: place(envelope.params),
            is_error: envelope.error.is_some(),
            method: envelope.method,
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn kind(&self) -> Kind {
        match (&self.method, &self.id) {
            (Some(_), Some(_)) => Kind::Request,
            (Some(_), None) => Kind::Notification,
            (None, _) => Kind::Response,
        }
    }

    /// Empty for a response.
    pub fn method(&self) -> &str {
        self.method.as_deref().unwrap_or_default()
    }

    /// As JSON, and `null` if there is none.
    pub fn id(&self) -> &str {
        self.id.clone().and_then(|place| self.text.get(place)).unwrap_or("null")
    }

    /// As JSON.
    pub fn params(&self) -> Option<&str> {
        self.text.get(self.params.clone()?)
    }

    pub fn is_error(&self) -> bool {
        self.is_error
    }

    /// The JSON below these keys, such as `["params", "name"]`.
    pub fn at(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().try_fold(self.text(), |object, key| member(object, key))
    }

    /// The same, parsed. `Null` if it is absent.
    pub fn value_at(&self, keys: &[&str]) -> Value {
        self.at(keys).map(|json| value::read(json).value).unwrap_or_default()
    }

    /// Why `value_at` cannot give all of this frame as it was sent.
    pub fn unreadable(&self) -> Option<String> {
        (!value::read(&self.text).is_whole).then(|| format!("is nested more than {} levels deep", value::MAX_DEPTH))
    }

    /// The id of the request that this notification cancels, as JSON.
    pub fn cancelled(&self) -> Option<&str> {
        (self.method() == "notifications/cancelled").then(|| self.at(&["params", "requestId"]))?
    }

    /// The revision that a request of 2026-07-28 or later states.
    pub fn stated_version(&self) -> Option<String> {
        let params = self.params().filter(|params| params.contains("protocolVersion"))?;
        member(member(params, "_meta")?, VERSION_KEY).map(id_key)
    }

    /// The error's code, if this is an error response.
    pub fn error_code(&self) -> Option<i32> {
        self.at(&["error", "code"])?.parse().ok()
    }

    /// The token under which a request wants its progress, or under which a notification gives it.
    pub fn progress_token(&self) -> Option<&str> {
        let params = self.params().filter(|params| params.contains("progressToken"))?;
        member(if self.kind() == Kind::Request { member(params, "_meta")? } else { params }, "progressToken")
    }

    /// The id of the `subscriptions/listen` request that a notification belongs to, or that a response closes.
    pub fn subscription(&self) -> Option<&str> {
        let part = self.text.contains("subscriptionId").then(|| self.params().or_else(|| self.at(&["result"])))??;
        member(member(part, "_meta")?, "io.modelcontextprotocol/subscriptionId")
    }

    /// The text with other JSON in the place of `part`, which one of this frame's methods returned.
    pub fn replacing(&self, part: &str, json: &str) -> String {
        let around = |place: Range<usize>| self.text.get(..place.start).zip(self.text.get(place.end..));
        place_in(&self.text, part)
            .and_then(around)
            .map_or_else(|| self.text.to_string(), |(before, after)| [before, json, after].concat())
    }

    pub fn with_id(&self, id: &str) -> String {
        self.replacing(self.id(), id)
    }

    /// The same for a response, which may repeat its id as that of the subscription that it closes.
    pub fn answering(&self, id: &str) -> String {
        let renamed = self.subscription().and_then(|old| Self::parse(&self.replacing(old, id)));
        renamed.as_ref().unwrap_or(self).with_id(id)
    }
}

/// Ids pair as text, so `1` answers `"1"`.
pub fn id_key(id: &str) -> String {
    if id.starts_with('"') { serde_json::from_str(id).unwrap_or_else(|_| id.to_owned()) } else { id.to_owned() }
}

/// For a line that is no frame: whether it is meant as one, so that a more lenient client may act on it.
pub fn resembles_frame(line: &str) -> bool {
    let line = line.trim_ascii();
    let first = line.strip_prefix('[').map_or(line, str::trim_ascii_start);
    member(first, "jsonrpc").is_some() || (member(first, "id").is_some() && member(first, "result").is_some())
}

/// An error response to the request whose id is this JSON.
pub fn error_text(id: &str, code: i32, message: &str, data: Option<Value>) -> String {
    let mut error = json!({ "code": code, "message": message });
    if let Some(data) = data {
        error["data"] = data;
    }
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#)
}

fn place_in(whole: &str, part: &str) -> Option<Range<usize>> {
    let start = part.as_ptr().addr().checked_sub(whole.as_ptr().addr())?;
    Some(start..start + part.len()).filter(|place| place.end <= whole.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_id_changes() {
        let text =
            r#"{"result":{"id":1,"n":12345678901234567890123,"x":1.0,"s":"\ud800"},"jsonrpc":"2.0","id":1,"z":0}"#;
        let frame = Frame::parse(text).unwrap();
        assert_eq!(frame.with_id(r#""a""#), text.replace(r#""id":1,"z""#, r#""id":"a","z""#));
    }

    #[test]
    fn a_frame_is_one_object_on_one_line() {
        let frame = Frame::parse("{\r\n \"jsonrpc\": \"2.0\",\n \"method\": \"a\\/b c\"\n}\r\n").unwrap();
        assert_eq!((frame.text(), frame.method()), (r#"{"jsonrpc":"2.0","method":"a\/b c"}"#, "a/b c"));
        assert_eq!(frame.kind(), Kind::Notification);
        for text in ["", "log", r#"["2.0","a",1,{},null]"#, r#"{"jsonrpc":"1.0"}"#, r#"{"jsonrpc":"2.0"} x"#] {
            assert!(Frame::parse(text).is_none(), "{text}");
        }
    }
}
