use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value;

use super::*;

fn text() -> impl Strategy<Value = String> {
    let lookalikes = select(vec!["null", "~", "true", "1.0", "0x1", "<<", "a: b", " ", "a\nb\n"]);
    prop_oneof![lookalikes.prop_map(str::to_owned), "\\PC{1,8}", r"[\x01-\x7f]{1,8}"]
}

fn data() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map("[a-z0-9é :]{0,4}", inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

prop_compose! {
    fn scenario()(
        name in text(),
        env in btree_map("X[A-Z_]{0,4}", text(), 0..3),
        rows in prop::collection::btree_set(text(), 0..3),
        arguments in btree_map("[a-z]{1,4}", data(), 0..4),
        equals in prop::option::of(data()),
        failure in text(),
        boot_ms in 1_000..=300_000_u64,
    ) -> Scenario {
        let mut scenario = Scenario { name, env, ..parsed(FULL) };
        scenario.expect.rows = Expected::always(rows.into_iter().collect());
        scenario.exercise[0].arguments = arguments.into_iter().collect();
        scenario.exercise[0].expect.equals = equals;
        scenario.exercise[0].expect.error = Some(ExpectedError::Containing(failure));
        scenario.timeouts.boot_ms = boot_ms;
        scenario
    }
}

fn with_keys_reversed(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(with_keys_reversed).collect(),
        Value::Object(members) => {
            members.into_iter().rev().map(|(key, value)| (key, with_keys_reversed(value))).collect()
        }
        other => other,
    }
}

fn assert_loads_or_explains(bytes: &[u8]) {
    if let Err(error) = parse(bytes, "s") {
        let message = error.draw(Default::default());
        assert!(message.contains("--> s:") && message.contains("= fix: "), "{message}");
        assert_eq!(crate::support::text::sanitise(&message), message);
    }
}

proptest! {
    #![proptest_config(crate::support::seeded())]

    #[test]
    fn noise_never_panics(bytes in vec(any::<u8>(), 0..64), syntax in r#"[-a1:,?&*!|>%#'"\\\[\]{}<. \t\né\x1b]{0,32}"#) {
        assert_loads_or_explains(&bytes);
        assert_loads_or_explains(syntax.as_bytes());
    }

    #[test]
    fn damaged_files_never_panic(edits in vec((any::<Index>(), 0..6_usize, r"[\x00-\x7f世]{0,3}"), 1..4)) {
        let mut characters: Vec<char> = FULL.chars().collect();
        for (place, removed, inserted) in edits {
            let start = place.index(characters.len() - removed);
            characters.splice(start..start + removed, inserted.chars());
        }
        assert_loads_or_explains(String::from_iter(characters).as_bytes());
    }

    #[test]
    fn what_is_serialised_parses_back(scenario in scenario()) {
        prop_assert_eq!(&parsed(&serde_json::to_string(&scenario).unwrap()), &scenario);
        prop_assert_eq!(&parsed(&serde_yaml::to_string(&scenario).unwrap()), &scenario);
    }

    #[test]
    fn the_digest_ignores_key_order_but_not_content(scenario in scenario()) {
        let reordered = parsed(&with_keys_reversed(serde_json::to_value(&scenario).unwrap()).to_string());
        prop_assert_eq!(reordered.digest(), scenario.digest());
        prop_assert_ne!(Scenario { suite: Suite::Quick, ..reordered }.digest(), scenario.digest());
    }
}
