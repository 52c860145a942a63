use std::fs;
use std::time::Duration;

use url::{Host, Url};

use super::proxy::Proxies;
use super::{Env, NpmConfig, PipConfig, npmrc};
use crate::gateway::FaultKind;
use crate::gateway::access::parse_host;
use crate::gateway::address::Reach;

fn env(pairs: &[(&str, &str)]) -> Env {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

fn config(user: &str, project: &str, variables: &[(&str, &str)]) -> NpmConfig {
    let (home, plugin) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::write(home.path().join(".npmrc"), user).unwrap();
    fs::write(plugin.path().join(".npmrc"), project).unwrap();
    let mut env = env(variables);
    env.insert("HOME".into(), home.path().display().to_string());
    NpmConfig::load(&env, Some(plugin.path()))
}

/// The registry's URL, its credential and its reach.
fn chosen(config: &NpmConfig, scope: Option<&str>) -> (String, Option<String>, Reach) {
    let source = config.source(scope, None).unwrap();
    (source.base.to_string(), source.authorization(&source.base).map(String::from), source.reach(&source.base, true))
}

#[test]
fn npmrc_syntax() {
    let layer = npmrc::parse("; a=b\n A = b ; note\nq=\"x;\\ny\"\nca[]=1\nca[]=2\n//h/P/:_authToken=t\\#=\n[s]\nz=1");
    assert_eq!(layer, env(&[("a", "b"), ("q", "x;\ny"), ("ca", "1\n2\n"), ("//h/P/:_authtoken", "t#=")]));
    assert_eq!(npmrc::expand("${A} ${B} ${B?} ${B:-c} ${", &env(&[("A", "a")])), "a ${B}  c ${");
}

#[test]
fn variables_beat_the_project_which_beats_the_user() {
    let (user, project) =
        ("registry=https://user.invalid\n@s:registry=https://s.invalid/x", "registry=https://p.invalid");
    assert_eq!(chosen(&config(user, "", &[]), Some("@other")).0, "https://user.invalid/");
    assert_eq!(chosen(&config(user, project, &[]), None).0, "https://p.invalid/");
    let overridden = config(user, project, &[("NPM_CONFIG_REGISTRY", "https://env.invalid")]);
    assert_eq!(chosen(&overridden, None).0, "https://env.invalid/");
    assert_eq!(chosen(&overridden, Some("@s")).0, "https://s.invalid/x/");
}

#[test]
fn userconfig_and_the_global_file_are_read() {
    let directory = tempfile::tempdir().unwrap();
    let user_file = directory.path().join("user");
    fs::create_dir(directory.path().join("etc")).unwrap();
    fs::write(directory.path().join("etc/npmrc"), "registry=https://global.invalid").unwrap();
    fs::write(&user_file, format!("prefix={}", directory.path().display())).unwrap();
    let config = config("registry=https://home.invalid", "", &[("npm_config_userconfig", user_file.to_str().unwrap())]);
    assert_eq!(chosen(&config, None).0, "https://global.invalid/");
}

#[test]
fn each_form_of_credential_is_sent_and_listed_as_secret() {
    for (setting, header, secret) in [
        ("//a.invalid/:_authToken=${TOKEN}", "Bearer abc", "abc"),
        ("_authToken=abc", "Bearer abc", "abc"),
        ("//a.invalid/:_auth=dTpwdw==", "Basic dTpwdw==", "pw"),
        ("//a.invalid/:username=u\n//a.invalid/:_password=cHc=", "Basic dTpwdw==", "pw"),
        ("registry=https://u:p%77@a.invalid", "Basic dTpwdw==", "pw"),
    ] {
        let config = config(&format!("registry=https://a.invalid\n{setting}"), "", &[("TOKEN", "abc")]);
        assert_eq!(chosen(&config, None), ("https://a.invalid/".into(), Some(header.into()), Reach::Anywhere));
        assert!(config.secrets().iter().any(|listed| listed == secret), "{setting}");
        assert!(config.secrets().iter().any(|listed| header.ends_with(&format!(" {listed}"))), "{setting}");
    }
}

#[test]
fn the_projects_variables_reach_only_the_users_registries() {
    let project = "@p:registry=https://p.invalid\n@q:registry=https://p.invalid/${TOKEN}\n\
        //p.invalid/:_authToken=${TOKEN}\n//a.invalid/:_authToken=${TOKEN}";
    let config = config("registry=https://a.invalid", project, &[("TOKEN", "abc")]);
    assert_eq!(chosen(&config, None).1.as_deref(), Some("Bearer abc"));
    assert_eq!(chosen(&config, Some("@p")), ("https://p.invalid/".into(), None, Reach::Public));
    assert_eq!(config.source(Some("@q"), None).err().unwrap().kind, FaultKind::Configuration);
    let elsewhere = Url::parse("https://p.invalid/file.tgz").unwrap();
    assert_eq!(config.source(None, None).unwrap().authorization(&elsewhere), None);
}

#[test]
fn the_project_cannot_expose_the_users_token() {
    let project = "@s:registry=https://a.invalid\nregistry=http://a.invalid\nstrict-ssl=false\nproxy=http://p.invalid";
    let config = config("//a.invalid/:_authToken=abc", project, &[]);
    assert_eq!(chosen(&config, Some("@s")).1.as_deref(), Some("Bearer abc"));
    assert_eq!(chosen(&config, None), ("http://a.invalid/".into(), None, Reach::Public));
    let transport = config.transport();
    assert!(transport.verifies_certificates);
    assert_eq!(transport.proxies.select(&Host::Domain("a.invalid".into()), 443, true).unwrap(), None);
}

#[test]
fn fetch_timeout_sets_how_long_a_server_may_be_silent() {
    let stall = |limit: &str| config(&format!("fetch-timeout={limit}"), "", &[]).transport().stall;
    assert_eq!(stall("200"), Duration::from_millis(200));
    assert_eq!([stall("300000"), stall("soon")], [300, 15].map(Duration::from_secs));
    assert_eq!(stall("0"), Duration::MAX);
    let pip = PipConfig::load(&env(&[("PIP_CONFIG_FILE", "/dev/null"), ("PIP_DEFAULT_TIMEOUT", "100")]));
    assert_eq!(pip.transport().stall, Duration::from_secs(100));
}

/// The user's `.npmrc` names a registry too, and has a token in the old form.
fn with_pnpm(auth_ini: &str, config_yaml: &str, variables: &[(&str, &str)]) -> NpmConfig {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("pnpm")).unwrap();
    fs::write(folder.path().join("pnpm/auth.ini"), auth_ini).unwrap();
    fs::write(folder.path().join("pnpm/config.yaml"), config_yaml).unwrap();
    let variables = [variables, &[("XDG_CONFIG_HOME", folder.path().to_str().unwrap())]].concat();
    config("registry=https://npmrc.invalid\n_authToken=for-npm", "", &variables)
}

/// The order is the one that pnpm 11.29 follows, but for `npm_config_registry`, which it does not read.
#[test]
fn pnpms_settings_win_in_pnpms_order() {
    let (ini, yaml) = ("registry=https://ini.invalid", "registry: https://yaml.invalid");
    let variables = [("npm_config_registry", "https://npm.invalid"), ("PNPM_CONFIG_REGISTRY", "https://pnpm.invalid")];
    for (config, host) in [
        (with_pnpm("", "# nothing\n", &[]), "npmrc"),
        (with_pnpm(ini, "", &[]), "ini"),
        (with_pnpm(ini, yaml, &[]), "yaml"),
        (with_pnpm(ini, "\u{feff}registries:\r\n  default: https://table.invalid\r\n", &[]), "table"),
        (with_pnpm(ini, "registries: { 'https://list.invalid': { scopes: ['@s'] } }", &[]), "list"),
        (with_pnpm(ini, "registries: { '@s': 'https://${HOST}.invalid' }", &[("HOST", "scope")]), "scope"),
        (with_pnpm(ini, yaml, &variables[..1]), "npm"),
        (with_pnpm(ini, yaml, &variables), "pnpm"),
    ] {
        let (url, token, reach) = chosen(&config, Some("@s"));
        assert_eq!((url, reach), (format!("https://{host}.invalid/"), Reach::Anywhere));
        assert_eq!(token.is_some(), host.starts_with("npm"), "npm's token goes to npm's registry alone: {host}");
    }
}

#[test]
fn pnpms_tokens_are_sent_and_listed_as_secret() {
    let logins = r#"{ "https://a.invalid": { "@": { "authToken": "abc" }, "@other": { "authToken": "no" } } }"#;
    for (ini, yaml, variables) in [
        ("//a.invalid/:_authToken=abc", String::new(), &[][..]),
        ("_authToken=abc", String::new(), &[]),
        ("//a.invalid/:_authToken=no\n//a.invalid/:@s:_authToken=abc", String::new(), &[]),
        ("", format!("_auth: {logins}"), &[]),
        ("", String::new(), &[("pnpm_config__auth", logins)]),
        ("//a.invalid/:_authToken=no", String::new(), &[("pnpm_config_//a.invalid/:_authToken", "abc")]),
    ] {
        let config = with_pnpm(&format!("registry=https://a.invalid\n{ini}"), &yaml, variables);
        assert_eq!(chosen(&config, Some("@s")).1.as_deref(), Some("Bearer abc"), "{ini}{yaml}{variables:?}");
        assert!(["abc", "for-npm"].iter().all(|secret| config.secrets().contains(&secret.to_string())));
    }
}

#[test]
fn pnpms_proxy_trust_and_patience_apply() {
    // As `pnpm config set` writes them.
    let yaml = "fetchTimeout: 90000\nhttpsProxy: http://u:pw@p.invalid\nnoProxy: a.invalid,b.invalid\nstrictSsl: false";
    let variables = [
        ("pnpm_config_fetch_timeout", "90000"),
        ("pnpm_config_https_proxy", "http://u:pw@p.invalid"),
        ("pnpm_config_no_proxy", "b.invalid"),
        ("PNPM_CONFIG_STRICT_SSL", "false"),
    ];
    for config in [with_pnpm("", yaml, &[]), with_pnpm("", "", &variables)] {
        let transport = config.transport();
        let is_proxied = |host| transport.proxies.select(&parse_host(host).unwrap(), 443, true).unwrap().is_some();
        assert_eq!((transport.stall.as_secs(), transport.verifies_certificates), (90, false));
        assert!(is_proxied("c.invalid") && !is_proxied("b.invalid") && config.secrets().contains(&"pw".into()));
    }
}

#[test]
fn a_broken_config_yaml_is_named_and_not_quoted() {
    for yaml in ["a: 1\nb: [hunter2", "registry=https://u:hunter2@a.invalid"] {
        let message = with_pnpm("", yaml, &[]).source(None, None).err().unwrap().message;
        assert!(message.contains("config.yaml:") && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn no_proxy_rules() {
    let env = env(&[("HTTPS_PROXY", "u:pw@proxy.invalid:1"), ("no_proxy", ".a.invalid, b.invalid:8443,127.0.0.0/24")]);
    let proxies = Proxies::new(&env, None, None, None);
    for (host, port, proxied) in [
        ("a.invalid", 443, false),
        ("x.a.invalid", 443, false),
        ("xa.invalid", 443, true),
        ("b.invalid", 8443, false),
        ("b.invalid", 443, true),
        ("127.0.0.9", 443, false),
        ("127.0.1.9", 443, true),
    ] {
        assert_eq!(proxies.select(&parse_host(host).unwrap(), port, true).unwrap().is_some(), proxied, "{host}:{port}");
    }
    assert!(Proxies::secrets(&env).contains(&"pw".to_owned()));
}

#[test]
fn pip_settings_come_from_files_and_variables() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = "[install]\nindex_url: https://i.invalid/simple\n[global]\nindex-url = https://g.invalid\n\
        extra-index-url =\n  https://token@x.invalid\n  https://u:pw@y.invalid";
    fs::write(&file, text).unwrap();
    let mut env = env(&[("PIP_CONFIG_FILE", file.path().to_str().unwrap())]);
    let config = PipConfig::load(&env);
    assert_eq!(config.index_url().unwrap().unwrap().as_str(), "https://i.invalid/simple/");
    assert!(["token", "pw"].iter().all(|secret| config.secrets().contains(&secret.to_string())));
    env.insert("PIP_INDEX_URL".into(), "https://env.invalid".into());
    assert_eq!(PipConfig::load(&env).index_url().unwrap().unwrap().as_str(), "https://env.invalid/");
}
