//! Which answers to another site's page count as an open route.

use serde_json::json;

use super::play::board;
use crate::support::diagnostic::Code;

/// The message of the finding, for a route that accepts both methods with these content types.
fn unfenced(get: &'static str, post: &'static str) -> Option<String> {
    let play = board().edit_by_request("conversation-boot/knock", move |answer, request| {
        let content_type = if request["method"] == "POST" { post } else { get };
        answer.reply = json!({ "status": 200, "contentType": content_type });
    });
    play.run().findings.iter().find(|it| it.code == Code::RoutesUnfenced).map(|it| it.message.clone())
}

#[test]
fn a_route_that_serves_only_a_page_is_not_open() {
    assert_eq!(unfenced("text/html", "text/html"), None);
}

#[test]
fn a_route_that_serves_a_page_and_takes_its_form_is_open() {
    assert!(unfenced("text/html", "application/json").unwrap().contains("\nPOST /"));
}
