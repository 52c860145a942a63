//! How the plugin's routes answer, and who else can reach them and its servers.

use super::Criteria;
use super::results::quote;
use crate::dsh::{ForeignRequest, HttpResponse};
use crate::lifecycle::stages::{ForeignAnswer, Knocked};
use crate::report::{Activity, Socket};
use crate::support::diagnostic::{Code, Diagnostic, TopicKind};
use crate::support::text::{list, sorted};

/// The response, if it has this status, or with none given any from 200 to 299. The problem's key is a relative one.
pub fn with_status<'a>(
    response: &'a Result<HttpResponse, String>,
    path: &str,
    status: Option<u16>,
) -> Result<&'a HttpResponse, Diagnostic> {
    let is_success = |status: u16| (200..300).contains(&status);
    let (mismatch, wanted) =
        (|cause: String| Code::HttpMismatch.because(cause), status.map_or("2xx".into(), |it| it.to_string()));
    let response = response.as_ref().map_err(|cause| {
        mismatch("got no response".to_owned())
            .quoting(quote(cause))
            .with_stack(cause)
            .with_values(&wanted, "no response")
    })?;
    if response.is_fallback && path != "/" && status.is_none_or(is_success) {
        let problem = mismatch(format!("has no route: the web UI's fallback answered {}", response.status));
        return Err(problem.with_values(wanted, "no route"));
    }
    let problem = match &response.thrown {
        _ if status.map_or(is_success(response.status), |status| status == response.status) => return Ok(response),
        Some(thrown) => mismatch("threw".to_owned()).quoting(quote(thrown)).with_stack(thrown),
        None => {
            let problem =
                mismatch(format!("answered {}, not {wanted}", response.status)).quoting(quote(&response.body));
            if status.is_some() { problem.at_key("expect.status") } else { problem }
        }
    };
    Err(problem.with_values(wanted, response.status))
}

pub fn unfenced(Knocked { answers, .. }: &Knocked, _: &Criteria<'_>) -> Vec<Diagnostic> {
    let open: Vec<_> = answers.iter().filter_map(|it| Some((it, it.accepted()?))).collect();
    let Some((ForeignAnswer { path, request, .. }, head)) = open.first() else { return Vec::new() };
    let ForeignRequest { method, rebinds, .. } = request;
    let (paths, header) = (sorted(open.iter().map(|(it, _)| &it.path)), if *rebinds { "Host" } else { "Origin" });
    let message = format!(
        "a page of any other site can use {}\n{method} {path} with a foreign {header} answers {}; the host's own API refuses that",
        list(&paths),
        head.status
    );
    vec![Code::RoutesUnfenced.because(message).about_each(TopicKind::Route, paths)]
}

/// A UDP socket is bound to every address even when it only sends.
pub fn public_listeners(activity: &Activity, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    let public = activity.sockets.iter().filter(|socket| socket.is_public && socket.protocol == "tcp");
    let message =
        |port| format!("a server listens on every address, at TCP port {port}, so other machines can reach it");
    let stack = |socket: &Socket| criteria.trace.port(socket.port, socket.pid, activity);
    public.map(|socket| Code::RoutesListener.because(message(socket.port)).with_stack(&stack(socket))).collect()
}
