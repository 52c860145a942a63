//! Who else can reach the plugin's routes and servers.

use super::Criteria;
use crate::dsh::ForeignRequest;
use crate::lifecycle::stages::{ForeignAnswer, Knocked};
use crate::report::Activity;
use crate::support::diagnostic::{Code, Diagnostic, TopicKind};
use crate::support::text::{list, sorted};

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
pub fn public_listeners(activity: &Activity, _: &Criteria<'_>) -> Vec<Diagnostic> {
    let public = activity.sockets.iter().filter(|socket| socket.is_public && socket.protocol == "tcp");
    let message =
        |port| format!("a server listens on every address, at TCP port {port}, so other machines can reach it");
    public.map(|socket| Code::RoutesListener.because(message(socket.port))).collect()
}
