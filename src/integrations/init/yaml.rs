//! Text from a project, as YAML that reads back as the same text.

use serde_json::Value;

/// Words that some YAML reader takes for a boolean, null or number.
const NOT_TEXT: [&str; 12] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity"];

/// On one line.
pub fn flow(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(flow).collect())),
        Value::Object(members) if !members.is_empty() => {
            format!(
                "{{ {} }}",
                joined(members.iter().map(|(key, it)| format!("{}: {}", scalar(key), flow(it))).collect())
            )
        }
        other => other.to_string(),
    }
}

pub fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "._/- ".contains(letter))
        && !text.ends_with(' ')
        && !NOT_TEXT.contains(&text.to_ascii_lowercase().as_str());
    if is_word || text == "." {
        return text.to_owned();
    }
    let escaped = text.chars().map(|letter| match letter {
        '"' | '\\' => format!("\\{letter}"),
        ' '..='~' => letter.to_string(),
        _ if letter.is_alphanumeric() => letter.to_string(),
        _ => format!("\\U{:08X}", u32::from(letter)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_text_that_needs_it_is_quoted() {
        let texts = ["notes_add", ".", "No", "1.0", "@a/b", "插件 #1", "a\n- b"].map(scalar).join(" ");
        assert_eq!(texts, r#"notes_add . "No" "1.0" "@a/b" "插件 #1" "a\U0000000A- b""#);
    }

    proptest! {
        #![proptest_config(crate::support::seeded())]

        #[test]
        fn any_text_reads_back(text in "(?s).*|[a-z.]{1,4}") {
            let read: serde_json::Value = serde_yaml::from_str(&format!("key: {}", scalar(&text))).unwrap();
            prop_assert_eq!(read["key"].as_str(), Some(text.as_str()));
        }
    }
}
