//! The hosts that a plugin says it works on.

use nodejs_semver::{Range, Version};

use super::release::is_of_host_family;
use crate::plugin::Manifest;

pub struct Declaration {
    /// Such as `engines.dsh ^1.0.0`.
    pub text: String,
    /// All must hold.
    ranges: Vec<Range>,
}

impl Declaration {
    /// `engines.dsh`, or else the ranges of peers that are released under the host's version.
    pub fn of(manifest: &Manifest) -> Option<Self> {
        let engine = manifest.json.pointer("/engines/dsh").and_then(|range| range.as_str());
        if let Some((text, range)) = engine.and_then(|text| Some((text, Range::parse(text).ok()?))) {
            return Some(Self { text: format!("engines.dsh {text}"), ranges: vec![range] });
        }
        let peers = manifest.dependencies("peerDependencies").into_iter();
        let (texts, ranges): (Vec<_>, Vec<_>) = peers
            .filter(|(name, _)| is_of_host_family(name))
            .filter_map(|(name, text)| Some((format!("{name} {text}"), Range::parse(&text).ok()?)))
            .unzip();
        let more = if texts.len() > 1 { format!(", and {} more", texts.len() - 1) } else { String::new() };
        Some(Self { text: format!("the peer {}{more}", texts.first()?), ranges })
    }

    /// `None` for a dist-tag that was never resolved. Hosts let a range cover their pre-releases.
    pub fn covers(&self, version: &str) -> Option<bool> {
        let version = Version::parse(version).ok()?;
        Some(self.ranges.iter().all(|range| range.satisfies_with_prerelease(&version, true)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn covers(json: Value, version: &str) -> Option<bool> {
        let manifest = Manifest { name: "a".into(), version: "1.0.0".into(), has_bom: false, json };
        Declaration::of(&manifest)?.covers(version)
    }

    #[test]
    fn the_engine_overrides_the_peers() {
        let peers = json!({ "@deepseek-ai/dsh-tools": "0.1.0-rc.8" });
        let both = json!({ "engines": { "dsh": ">=0.1.0-rc.6" }, "peerDependencies": peers });
        assert_eq!(covers(both.clone(), "0.2.1-rc.2"), Some(true));
        assert_eq!(covers(both.clone(), "0.1.0-rc.5"), Some(false));
        assert_eq!(covers(both, "latest"), None);
    }

    #[test]
    fn every_peer_of_the_hosts_family_must_cover_it() {
        let peers = json!({ "peerDependencies": {
            "@deepseek-ai/dsh": "*", "@deepseek-ai/dsh-tools": "^0.1.0-rc.6", "@deepseek-ai/cordis": "^4.0.0",
        } });
        assert_eq!(covers(peers.clone(), "0.1.0-rc.8"), Some(true));
        assert_eq!(covers(peers, "0.2.1-rc.2"), Some(false));
    }

    #[test]
    fn what_is_no_range_declares_nothing() {
        for json in [json!({}), json!({ "engines": { "dsh": 7 } }), json!({ "peerDependencies": { "react": "*" } })] {
            assert_eq!(covers(json, "1.0.0"), None);
        }
    }
}
