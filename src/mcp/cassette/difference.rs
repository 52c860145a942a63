//! Where a live value differs from a recorded one.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::scenario::keep_null;
use crate::support::text::excerpt;

const VALUE_CHARACTERS: usize = 80;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// A JSON Pointer.
    pub path: String,
    /// Absent on the side that lacks the member.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "keep_null")]
    pub recorded: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "keep_null")]
    pub live: Option<Value>,
}

/// Objects compare by key and arrays by index. `1` equals `1.0`.
pub fn differences(recorded: &Value, live: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    collect("", Some(recorded), Some(live), &mut found);
    found
}

fn collect(path: &str, recorded: Option<&Value>, live: Option<&Value>, found: &mut Vec<Difference>) {
    match (recorded, live) {
        _ if recorded == live => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                let path = format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"));
                collect(&path, old.get(key), new.get(key), found);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            for index in 0..old.len().max(new.len()) {
                collect(&format!("{path}/{index}"), old.get(index), new.get(index), found);
            }
        }
        (Some(old), Some(new)) if old.is_f64() != new.is_f64() && old.as_f64() == new.as_f64() => {}
        _ => found.push(Difference { path: path.to_owned(), recorded: recorded.cloned(), live: live.cloned() }),
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [recorded, live] = [&self.recorded, &self.live]
            .map(|value| value.as_ref().map_or("absent".to_owned(), |it| excerpt(&it.to_string(), VALUE_CHARACTERS)));
        write!(formatter, "{}: recorded {recorded}, live {live}", excerpt(&self.path, VALUE_CHARACTERS))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_differing_leaf_is_named_by_its_pointer() {
        let found =
            differences(&json!({ "a/b": [1, 2], "n": 1, "old": null }), &json!({ "n": 1.0, "a/b": [1, "2", 3] }));
        let expected = [
            r#"/a~1b/1: recorded 2, live "2""#,
            "/a~1b/2: recorded absent, live 3",
            "/old: recorded null, live absent",
        ];
        assert_eq!(found.iter().map(Difference::to_string).collect::<Vec<_>>(), expected);
    }
}
