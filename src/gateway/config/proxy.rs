//! Which proxy, if any, leads to a host.

use std::net::IpAddr;

use url::{Host, Url};

use super::{Env, variable};
use crate::gateway::access::{is_subdomain, parse_host, split_port};
use crate::gateway::fault::Failure;
use crate::gateway::source::parse_loosely;
use crate::gateway::source::{is_http, url_secrets};

#[derive(Clone)]
pub struct Proxies {
    plain: Option<String>,
    secure: Option<String>,
    bypass: String,
}

impl Proxies {
    /// A package manager's own settings come before the environment's.
    pub fn new(env: &Env, plain: Option<&str>, secure: Option<&str>, bypass: Option<&str>) -> Proxies {
        let either_case = |name: &str| variable(env, name).or_else(|| variable(env, &name.to_ascii_uppercase()));
        Proxies {
            plain: plain.or_else(|| either_case("http_proxy")).map(str::to_owned),
            secure: secure.or_else(|| either_case("https_proxy")).map(str::to_owned),
            bypass: bypass.or_else(|| either_case("no_proxy")).unwrap_or_default().to_owned(),
        }
    }

    pub fn secrets(env: &Env) -> Vec<String> {
        let is_proxy = |name: &str| matches!(&*name.to_ascii_lowercase(), "http_proxy" | "https_proxy" | "all_proxy");
        env.iter().filter(|(name, _)| is_proxy(name)).flat_map(|(_, value)| url_secrets(value)).collect()
    }

    pub fn select(&self, host: &Host, port: u16, secure: bool) -> Result<Option<Url>, Failure> {
        let Some(text) = (if secure { &self.secure } else { &self.plain }) else { return Ok(None) };
        if self.bypass.split([',', ' ', '\n']).any(|rule| bypasses(rule, host, port)) {
            return Ok(None);
        }
        parse_loosely(text)
            .filter(is_http)
            .map(Some)
            .ok_or_else(|| Failure::configuration("the proxy setting is not an HTTP URL"))
    }
}

fn bypasses(rule: &str, host: &Host, port: u16) -> bool {
    if let Some((network, bits)) = rule.split_once('/') {
        return network
            .parse()
            .ok()
            .zip(bits.parse().ok())
            .is_some_and(|(network, bits)| is_within(host, network, bits));
    }
    let (name, only_port) = split_port(rule);
    let covers = |parent: Host| parent == *host || is_subdomain(host, &parent);
    only_port.is_none_or(|only| only == port)
        && (name == "*" || parse_host(name.trim_start_matches(['*', '.'])).is_some_and(covers))
}

fn is_within(host: &Host, network: IpAddr, bits: u32) -> bool {
    match (host, network) {
        (Host::Ipv4(address), IpAddr::V4(network)) => (address.to_bits() ^ network.to_bits()).leading_zeros() >= bits,
        (Host::Ipv6(address), IpAddr::V6(network)) => (address.to_bits() ^ network.to_bits()).leading_zeros() >= bits,
        _ => false,
    }
}
