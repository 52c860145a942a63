//! A part of a request that may differ from the recording.

use serde_json::Value;

/// A JSON Pointer into `params`, for one method or for all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Volatile {
    method: Option<String>,
    pointer: String,
}

impl Volatile {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (method, pointer) = match text.split_once(':') {
            Some((method, pointer)) if !text.starts_with('/') => (Some(method.to_owned()), pointer),
            _ => (None, text),
        };
        if !pointer.starts_with('/') || method.as_deref() == Some("") {
            return Err(
                "write a JSON Pointer into params, such as /arguments/time or tools/call:/arguments/time".into()
            );
        }
        let volatile = Self { method, pointer: pointer.to_owned() };
        let tells_calls_apart = match pointer {
            "/inputResponses" | "/requestState" => true,
            "/name" => volatile.reaches("tools/call"),
            "/taskId" => volatile.reaches("tasks/get"),
            _ => false,
        };
        if tells_calls_apart {
            return Err(format!(
                "without {pointer}, one request would get another's answer; name a part of the arguments"
            ));
        }
        Ok(volatile)
    }

    fn reaches(&self, method: &str) -> bool {
        self.method.as_deref().is_none_or(|own| own == method)
    }

    /// An array's slot is blanked, so that those after it keep their places.
    pub fn strip(&self, method: &str, params: &mut Value) {
        let Some((parent, last)) = self.pointer.rsplit_once('/').filter(|_| self.reaches(method)) else { return };
        match params.pointer_mut(parent) {
            Some(Value::Object(members)) => drop(members.shift_remove(&last.replace("~1", "/").replace("~0", "~"))),
            Some(Value::Array(items)) => {
                drop(last.parse().ok().and_then(|it: usize| items.get_mut(it)).map(Value::take))
            }
            _ => {}
        }
    }
}

impl std::fmt::Display for Volatile {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.method.iter().try_for_each(|method| write!(formatter, "{method}:"))?;
        formatter.write_str(&self.pointer)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn members_go_and_slots_are_blanked() {
        let mut params = json!({ "a/b": 1, "c:d": 2, "list": [1, 2], "kept": 3 });
        for text in ["/a~1b", "/c:d", "x/y:/list/0", "other:/kept", "/absent/deep"] {
            let volatile = Volatile::parse(text).unwrap();
            assert_eq!(volatile.to_string(), text);
            volatile.strip("x/y", &mut params);
        }
        assert_eq!(params, json!({ "list": [null, 2], "kept": 3 }));
    }

    #[test]
    fn what_tells_requests_apart_is_refused() {
        for text in ["", "time", "tools/call:", ":/a", "/name", "tools/call:/name", "/taskId", "a:/requestState"] {
            assert!(Volatile::parse(text).is_err(), "{text}");
        }
        assert!(Volatile::parse("prompts/get:/name").is_ok());
    }
}
