//! Package manager settings, less those that say where the registry is and how to sign in to it.

use std::ffi::OsStr;

use crate::support::text::decode;

#[derive(Clone, Copy)]
pub enum RcFormat {
    Lines,
    Yaml,
}

impl RcFormat {
    pub fn of(file_name: &OsStr) -> Option<Self> {
        match file_name.to_str()? {
            ".npmrc" | ".yarnrc" => Some(Self::Lines),
            ".yarnrc.yml" | ".yarnrc.yaml" => Some(Self::Yaml),
            _ => None,
        }
    }

    /// Comments go too, since an old token is often commented out. What cannot be understood is dropped.
    pub fn sanitize(self, bytes: &[u8]) -> Vec<u8> {
        let text = &decode(bytes);
        match self {
            Self::Lines => sanitize_lines(text).into_bytes(),
            Self::Yaml => sanitize_yaml(text).unwrap_or_default().into_bytes(),
        }
    }
}

fn sanitize_lines(text: &str) -> String {
    let mut kept = String::new();
    let mut is_in_pem = false;
    for line in text.split(['\n', '\r']) {
        let is_pem = is_in_pem || line.contains("-----BEGIN");
        is_in_pem = is_pem && !line.contains("-----END");
        let setting = line.split(" #").next().and_then(|rest| rest.split(" ;").next()).unwrap_or_default().trim();
        let key = setting.split(['=', ' ', '\t']).next().unwrap_or_default();
        if !is_pem && is_harmless(key.trim_matches(['"', '\'']).trim_end_matches("[]"), setting) {
            kept.push_str(setting);
            kept.push('\n');
        }
    }
    kept
}

fn sanitize_yaml(text: &str) -> Option<String> {
    let mut settings = crate::plugin::yaml::parse(text).ok()?.as_mapping()?.clone();
    settings.retain(|key, value| {
        key.as_str().zip(serde_yaml::to_string(value).ok()).is_some_and(|(key, value)| is_harmless(key, &value))
    });
    serde_yaml::to_string(&settings).ok()
}

fn is_harmless(key: &str, value: &str) -> bool {
    const PRIVATE_PARTS: [&str; 12] = [
        "auth",
        "token",
        "password",
        "secret",
        "username",
        "registr",
        "proxy",
        "cafile",
        "cert",
        "ssl",
        "npmscopes",
        "networksettings",
    ];
    const PRIVATE_ENDINGS: [&str; 4] = ["key", "keyfile", "keyfilepath", "email"];
    // This also drops comments, and keys scoped to a host or an @scope.
    let is_plain = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    let key = key.to_ascii_lowercase().replace(['-', '_'], "");
    let has_login =
        value.split("://").skip(1).any(|rest| rest.split('/').next().is_some_and(|host| host.contains('@')));
    is_plain
        && !has_login
        && !matches!(key.as_str(), "ca" | "otp")
        && !PRIVATE_PARTS.iter().any(|part| key.contains(part))
        && !PRIVATE_ENDINGS.iter().any(|ending| key.ends_with(ending))
}
