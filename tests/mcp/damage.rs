//! Damaged files, oversized frames and unwelcome callers.

use crate::desk::{CASSETTE, Desk, echo_call, json_lines};
use crate::support::{assert_contains, closed_url, post};

fn oversized_call() -> String {
    echo_call(1, "TEXT").replace("TEXT", &"x".repeat(65 << 20))
}

#[test]
fn a_byte_order_mark_crlf_and_a_torn_last_line_lose_no_answer() {
    let desk = Desk::with_echoes(&["milk", "eggs"]);
    let whole = desk.read(CASSETTE);
    let damaged = format!("\u{feff}{}", whole[..whole.len() - 20].replace('\n', "\r\n"));
    desk.write(CASSETTE, &damaged);
    let calls = format!("\u{feff}{}", echo_call(1, "milk").replace('\n', "\r\n"));
    let run = desk.command(&format!("replay {CASSETTE}")).input(calls).run();
    run.assert_exit(0).assert_says("echo: milk").assert_says("line 9 was cut short");
    desk.command(&format!("replay {CASSETTE}"))
        .input(echo_call(1, "eggs"))
        .run()
        .assert_exit(1)
        .assert_says("unanswered");
    assert_eq!(desk.read(CASSETTE), damaged);

    desk.write(CASSETTE, whole.replacen("\n{", "\n{{", 1));
    desk.run(&format!("replay {CASSETTE}")).assert_exit(1).assert_says("session.jsonl:2: ").assert_says("fix: ");
}

#[test]
fn adding_to_a_torn_cassette_keeps_the_torn_text() {
    let (desk, record) = (Desk::new(), format!("record --mode append -o {CASSETTE} -- cat"));
    desk.command(&record).input(echo_call(1, "milk")).run().assert_exit(0);
    desk.write(CASSETTE, desk.read(CASSETTE) + r#"{"type":"frame","t":9,"dir":"s2c","frame":{"half"#);
    desk.command(&record).input(echo_call(1, "eggs")).run().assert_exit(0);
    let lines = json_lines(&desk.read(CASSETTE));
    assert!(lines.len() == 6 && lines[3]["data"].as_str().unwrap().ends_with("half"), "{lines:#?}");
}

#[test]
fn an_oversized_request_is_refused_and_the_next_is_answered() {
    let desk = Desk::with_echoes(&["milk"]);
    let run = desk.command(&format!("replay {CASSETTE}")).input(oversized_call() + &echo_call(2, "milk")).run();
    let answers = json_lines(&run.assert_exit(1).stdout);
    assert_eq!(answers[0]["error"]["message"], "the request is over the limit of 64 MiB");
    assert_eq!(answers[1]["result"]["content"][0]["text"], "echo: milk");

    let (server, url) = desk.listen(&format!("replay {CASSETTE}"));
    assert_eq!(post(&url, &[], oversized_call()).0, 413);
    assert_contains(&post(&url, &[], echo_call(2, "milk")).1, "echo: milk");
    server.stop().assert_exit(1).assert_says("over the limit");
}

#[test]
fn an_oversized_frame_is_passed_on_whole_though_it_is_not_recorded() {
    let (desk, input) = (Desk::new(), oversized_call() + &echo_call(2, "milk"));
    let run = desk.command(&format!("record -o {CASSETTE} -- sh -c 'cat >received'")).input(&input).run();
    run.assert_exit(1).assert_says("It was passed on whole, and is not in the cassette");
    assert!(desk.read("received") == input);
    assert_eq!(json_lines(&desk.read(CASSETTE)).pop().unwrap()["frame"]["id"], 2);
}

#[test]
fn a_busy_port_is_named_and_costs_no_cassette() {
    let (desk, socket) = (Desk::with_echoes(&["milk"]), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let (before, address) = (desk.read(CASSETTE), socket.local_addr().unwrap());
    for line in [format!("replay {CASSETTE}"), format!("record --mode all -o {CASSETTE} --http {}", closed_url())] {
        desk.run(&format!("{line} --listen {address}"))
            .assert_exit(1)
            .assert_says(&format!("{address}: the port is already in use"));
    }
    assert_eq!(desk.read(CASSETTE), before);
}

#[test]
fn a_foreign_page_is_refused_and_spends_no_answer() {
    let desk = Desk::with_echoes(&["milk"]);
    let (replayer, upstream) = desk.listen(&format!("replay {CASSETTE}"));
    let (recorder, url) = desk.listen(&format!("record -o copy.jsonl --http {upstream}"));
    for url in [&upstream, &url] {
        for header in [("Origin", "https://page.invalid"), ("Origin", "null"), ("Host", "page.invalid")] {
            assert_eq!(post(url, &[header], echo_call(1, "milk")).0, 403, "{header:?}");
        }
    }
    assert_eq!(post(&upstream, &[], "{").0, 400);
    assert_contains(&post(&url, &[("Origin", "http://localhost:5173")], echo_call(1, "milk")).1, "echo: milk");
    for server in [recorder, replayer] {
        server.stop().assert_exit(0).assert_says("page.invalid");
    }
    assert_eq!(json_lines(&desk.read("copy.jsonl")).len(), 3);
}
