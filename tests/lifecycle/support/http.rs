//! HTTP by hand, for requests that a client library would not send.

use std::io::{Read, Write};
use std::net::TcpStream;

use url::{Position, Url};

pub fn post(url: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> (u16, String) {
    request("POST", url, headers, body)
}

/// Returns the status, and all the rest of the response. A header that is given replaces the usual one.
pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> (u16, String) {
    let (url, body) = (Url::parse(url).unwrap(), body.as_ref());
    let (address, length) = (&url[Position::BeforeHost..Position::AfterPort], body.len().to_string());
    let usual = [
        ("Host", address),
        ("Accept", "application/json, text/event-stream"),
        ("Content-Type", "application/json"),
        ("Content-Length", &length),
        ("Connection", "close"),
    ];
    let kept = usual.iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
    let head: String = kept.chain(headers).map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(&[format!("{method} {} HTTP/1.1\r\n{head}\r\n", url.path()).as_bytes(), body].concat()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    (response[9..12].parse().unwrap(), response)
}
