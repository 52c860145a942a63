//! What the gateway relays at run time, seen from a proxy of the test's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::support::{DshTest, Package, assert_contains, tool};

/// Answers every tunnel itself, and lists where each was to lead.
fn start_proxy() -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, targets) = (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<String>>>::default());
    let seen = targets.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut lines = BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
            let mut head = || lines.by_ref().take_while(|line| !line.is_empty()).collect::<Vec<_>>();
            seen.lock().unwrap().extend(head().first().and_then(|line| line.split(' ').nth(1)).map(str::to_owned));
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            head();
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 7\r\nconnection: close\r\n\r\nrelayed").unwrap();
        }
    });
    (url, targets)
}

#[test]
fn only_allowed_hosts_are_relayed_and_the_registry_is_closed() {
    let body = "const get = url => fetch(url).then(async reply => `${reply.status} ${await reply.text()}`.slice(0, 11), () => 'blocked')
        const registry = await fetch(`${process.env.npm_config_registry}anything`).then(reply => reply.status)
        return [await get('http://api.invalid:8080/'), await get('http://api.invalid/'), await get('http://other.invalid/'), registry].join()";
    let scenario = "network: { allow: ['api.invalid:8080'] }\n\
                    exercise: [{ tool: fixture_tool, expect: { equals: '200 relayed,blocked,blocked,403' } }]";
    let plugin = Package::plugin("fixture", &tool("", body)).scenario(scenario).write();
    // With the host cached, nothing but the plugin uses the proxy.
    DshTest::scenario("echo-tool").case("install-dsh").run().assert_clean();
    let (proxy, targets) = start_proxy();
    let variables = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];

    let run =
        variables.iter().fold(plugin.dsh_test(), |test, name| test.env(name, &proxy)).cheap().case("exercise").run();

    assert_contains(&run.assert_exit(0).finding("network.blocked").message, "other.invalid during exercise");
    assert_eq!(*targets.lock().unwrap(), ["api.invalid:8080"]);
}
