//! The surroundings of a git that must send no credential.
//!
//! Logins hide in helpers, `insteadOf` rules, extra headers, cookie files, client certificates and `.netrc`, so this
//! lists what is kept: the way to the network, and whom to trust there.

use std::ffi::OsString;
use std::path::Path;

pub const KEPT_SETTINGS: &str = r"^(http\.(proxy|proxyauthmethod|sslcainfo|sslcapath|sslbackend)|safe\.directory)$";
const KEPT_VARIABLES: [&str; 16] = [
    "PATH",
    "LD_LIBRARY_PATH",
    "SYSTEMROOT",
    "TMPDIR",
    "TEMP",
    "TMP",
    "GIT_EXEC_PATH",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
];

/// `settings` is the output of `git config --null`. `home` holds none of the user's files.
pub fn environment(
    variables: impl Iterator<Item = (OsString, OsString)>,
    settings: &str,
    home: &Path,
) -> Vec<(OsString, OsString)> {
    let mut kept: Vec<_> =
        variables.filter(|(name, _)| KEPT_VARIABLES.iter().any(|known| name.eq_ignore_ascii_case(known))).collect();
    let settings: Vec<_> = settings.split('\0').filter_map(|setting| setting.split_once('\n')).collect();
    // As variables, since a proxy's password would show among the arguments.
    for (index, (key, value)) in settings.iter().enumerate() {
        kept.push((format!("GIT_CONFIG_KEY_{index}").into(), key.into()));
        kept.push((format!("GIT_CONFIG_VALUE_{index}").into(), value.into()));
    }
    kept.push(("GIT_CONFIG_COUNT".into(), settings.len().to_string().into()));
    kept.push(("GIT_CONFIG_NOSYSTEM".into(), "1".into()));
    kept.push(("HOME".into(), home.into()));
    kept
}
