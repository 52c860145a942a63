//! Requests to the plugin's routes, as a page of another site would make them.

use serde::Serialize;

use crate::dsh::{ForeignRequest, LiveHost, ResponseHead};
use crate::support::diagnostic::Diagnostic;

const PATHS_PER_ROUTE: usize = 8;
const ROUTES_TRIED: usize = 100;
/// Files that ship with the plugin are no secret, and reading one changes nothing.
const STATIC_TYPES: [&str; 8] = ["image/", "audio/", "video/", "font/", "javascript", "text/css", "text/html", "wasm"];

#[derive(Serialize)]
pub struct Knocked {
    /// How many routes were requested.
    pub routes: usize,
    pub answers: Vec<ForeignAnswer>,
}

#[derive(Serialize)]
pub struct ForeignAnswer {
    pub path: String,
    pub request: ForeignRequest,
    pub response: Option<ResponseHead>,
}

impl ForeignAnswer {
    /// The response, if it accepts the request and is more than a static file.
    pub fn accepted(&self) -> Option<&ResponseHead> {
        let is_static = |head: &ResponseHead| STATIC_TYPES.iter().any(|kind| head.content_type.contains(kind));
        self.response.as_ref().filter(|head| matches!(head.status, 101 | 200..300) && !is_static(head))
    }
}

/// `routes` are spelt as the probe lists them. `fetched` are the paths that the page has asked for, which show what lies
/// below a prefix. A POST may change something, so it is sent only if `may_post`.
pub async fn knock(
    live: &LiveHost,
    routes: &[String],
    fetched: &[String],
    may_post: bool,
) -> Result<Knocked, Diagnostic> {
    let mut answers = Vec::new();
    for route in routes.iter().take(ROUTES_TRIED) {
        let upgraded = route.strip_suffix(" (upgrade)");
        let paths = match route.strip_suffix("/*") {
            Some(prefix) => {
                let below =
                    fetched.iter().filter(|path| path.strip_prefix(prefix).is_some_and(|it| it.starts_with('/')));
                std::iter::once(prefix).chain(below.map(String::as_str)).take(PATHS_PER_ROUTE).collect()
            }
            None => vec![upgraded.unwrap_or(route)],
        };
        let methods = std::iter::once("GET").chain((may_post && upgraded.is_none()).then_some("POST"));
        let requests = methods.flat_map(|method| {
            [false, true].map(|rebinds| ForeignRequest { method, rebinds, upgrades: upgraded.is_some() })
        });
        for path in paths {
            for request in requests.clone() {
                let answer =
                    ForeignAnswer { path: path.to_owned(), request, response: live.knock(path, request).await? };
                // More requests would show nothing new of a route that is open, or that gives no answer.
                let is_settled = answer.response.is_none() || answer.accepted().is_some();
                answers.push(answer);
                if is_settled {
                    break;
                }
            }
        }
    }
    Ok(Knocked { routes: routes.len().min(ROUTES_TRIED), answers })
}
