//! The web profile's server and UI.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::live::PROBE_SLACK;
use super::protocol::agent::{Act, Browse, Browser, ClientFile, ClosePage, PageAction, TakePageStep};
use super::protocol::{Knock, Serve, TakeThrown, WebAddress};
use super::{Conversation, DshCli, HttpResponse, Itinerary, LiveHost, Place, ResponseHead, TourStop};
use crate::scenario::{PageStep, Request, typed_body};
use crate::support::diagnostic::{Code, Diagnostic};

/// How long a loaded page is watched for errors in effects and timers.
const WATCH_MS: u64 = 1000;
const BOOT_SCREEN_TITLE: &str = "Failed to load plugins";
const START_SCREENSHOT: &str = "screenshot.png";
const OTHER_SITE: &str = "other-site.invalid";
/// A route that takes longer may be holding the request open on purpose.
const KNOCK_MS: u64 = 3000;

/// A request as a page of another site makes it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct ForeignRequest {
    pub method: &'static str,
    /// The site has pointed its own name at this machine, so the browser takes the host for a part of it.
    pub rebinds: bool,
    pub upgrades: bool,
}

/// An element to wait for.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WantedElement {
    pub selector: String,
    pub text: Option<String>,
    pub timeout_ms: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PageLoad {
    pub exceptions: Vec<String>,
    pub console_errors: Vec<String>,
    /// Other hosts that the page asked for.
    pub hosts: Vec<String>,
    /// What its scripts fetched from the host.
    #[serde(default)]
    pub paths: Vec<String>,
    #[serde(default)]
    pub places: Vec<Place>,
    #[serde(default)]
    pub stops: Vec<TourStop>,
    /// Absent if the page stopped responding.
    pub page: Option<Page>,
    /// For the control: the page once faults were planted in it.
    #[serde(default, skip_serializing)]
    pub planted: Option<Page>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Page {
    /// Of its HTTP response.
    pub status: u16,
    pub loading: bool,
    /// The text of the boot screen, if it never gave way to the UI.
    pub boot_screen: Option<String>,
    /// Whether it has the UI's slots, which no error page has.
    pub is_ui: bool,
    /// The start of its text.
    pub text: String,
    pub slot_errors: Vec<String>,
    /// Why the next four are not known.
    pub faults_error: Option<String>,
    /// Clients that are served, and are not running.
    pub inactive_clients: Vec<String>,
    /// The errors of client fibers, which the page does not print.
    pub failed_fibers: Vec<String>,
    /// Slots that a client waits for, and that nothing declares.
    pub unknown_slots: Vec<String>,
    pub known_slots: Vec<String>,
    /// For each wanted element, the text of its matches. Absent if the selector is not valid.
    pub texts: Vec<Option<Vec<String>>>,
    /// A PNG in base64.
    #[serde(skip_serializing)]
    pub screenshot: String,
}

/// What came of a test's step in the page.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Paged {
    /// Why it could not be done.
    pub failure: Option<String>,
    pub is_frozen: bool,
    /// Since the step before.
    pub exceptions: Vec<String>,
    pub console_errors: Vec<String>,
    pub slot_errors: Vec<String>,
    /// Other hosts that the page has asked for.
    pub hosts: Vec<String>,
    /// The start of what it shows.
    pub text: String,
    /// What a route of the plugin's threw meanwhile, with the place.
    #[serde(skip)]
    pub thrown: Option<String>,
}

impl DshCli<'_> {
    /// Closes the page of a test, if it has one. Returns its picture, if one is wanted and can be taken.
    pub async fn close_page(&self, takes_picture: bool) -> Result<Option<Vec<u8>>, Diagnostic> {
        let picture = self.sandbox.agent.call(ClosePage { takes_picture }).await;
        Ok(picture.map_err(|problem| problem.recoded(Code::HostBrowser))?.as_ref().and_then(decode_picture))
    }
}

impl LiveHost {
    /// The inner error is why there was no response.
    pub async fn get(&self, path: &str) -> Result<Result<HttpResponse, String>, Diagnostic> {
        self.serve(&Request { path: path.to_owned(), ..Request::default() }, self.patience()).await
    }

    /// The inner error is why there was no response.
    pub async fn serve(&self, request: &Request, limit: Duration) -> Result<Result<HttpResponse, String>, Diagnostic> {
        let Request { path, headers, json, text, .. } = request;
        let (kind, body) = typed_body(json.as_ref(), text.as_deref()).unzip();
        let kind = kind.into_iter().map(|kind| ("content-type".to_owned(), kind.to_owned()));
        let request = Serve {
            method: request.method(),
            path: path.clone(),
            headers: kind.chain(headers.iter().map(|(name, it)| (name.to_ascii_lowercase(), it.clone()))).collect(),
            body,
            timeout_ms: limit.as_millis() as u64,
        };
        self.try_ask(request, &format!("serve {path}"), limit + PROBE_SLACK).await
    }

    /// Takes a test's step in its page. `allow` is the scenario's `network.allow`.
    pub async fn take_page_step(
        &self,
        dsh: &DshCli<'_>,
        (step, wait): (PageStep<'_>, Duration),
        conversation: &Conversation,
        allow: &[String],
    ) -> Result<Paged, Diagnostic> {
        let take_thrown = || self.ask(TakeThrown {}, "watch its routes");
        take_thrown().await?;
        let request = TakePageStep {
            browser: self.browser(dsh, "test", allow).await?,
            step: serde_json::json!(step),
            session: conversation.session.clone(),
            wait_ms: wait.as_millis() as u64,
        };
        let paged = dsh.sandbox.agent.call(request).await.map_err(|problem| problem.recoded(Code::HostBrowser))?;
        Ok(Paged { thrown: take_thrown().await?, ..paged })
    }

    /// `None` if no answer came.
    pub async fn knock(&self, path: &str, request: ForeignRequest) -> Result<Option<ResponseHead>, Diagnostic> {
        let ForeignRequest { method, rebinds, upgrades } = request;
        let mut headers = BTreeMap::from([("origin", format!("http://{OTHER_SITE}"))]);
        headers.extend(rebinds.then(|| ("host", OTHER_SITE.to_owned())));
        // A browser asks first before it sends JSON to another site.
        let content_type = if rebinds { "application/json" } else { "text/plain" };
        headers.extend((method == "POST").then(|| ("content-type", content_type.to_owned())));
        headers.insert("sec-fetch-site", if rebinds { "same-origin" } else { "cross-site" }.to_owned());
        if upgrades {
            let key = ("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA==");
            let handshake = [("connection", "upgrade"), ("upgrade", "websocket"), ("sec-websocket-version", "13"), key];
            headers.extend(handshake.map(|(name, value)| (name, value.to_owned())));
        }
        let request = Knock { method, path: path.to_owned(), headers, timeout_ms: KNOCK_MS };
        Ok(self.try_ask(request, &format!("serve {path}"), self.patience()).await?.ok().flatten())
    }

    /// Loads the UI in Chromium, and tours it. `allow` is the scenario's `network.allow`.
    ///
    /// With a `witness`, faults that bear that mark are then planted in the page.
    pub async fn load_page(
        &self,
        dsh: &DshCli<'_>,
        elements: &[WantedElement],
        tour: Itinerary,
        allow: &[String],
        witness: Option<&str>,
    ) -> Result<PageLoad, Diagnostic> {
        let browser = self.browser(dsh, "browse", allow).await?;
        let request = Browse {
            browser,
            watch_ms: WATCH_MS,
            elements: elements.to_vec(),
            tour,
            witness: witness.map(str::to_owned),
        };
        dsh.sandbox.agent.call(request).await.map_err(|problem| problem.recoded(Code::HostBrowser))
    }

    /// The inner error is why the action was not tried.
    pub async fn act(
        &self,
        dsh: &DshCli<'_>,
        action: PageAction,
        allow: &[String],
    ) -> Result<Result<String, String>, Diagnostic> {
        let request = Act { browser: self.browser(dsh, "act", allow).await?, action };
        let acted = dsh.sandbox.agent.call(request).await.map_err(|problem| problem.recoded(Code::HostBrowser))?;
        Ok(acted.answer.ok_or(acted.failure.unwrap_or_default()))
    }

    async fn browser(&self, dsh: &DshCli<'_>, purpose: &str, allow: &[String]) -> Result<Browser, Diagnostic> {
        let (mocks, layout) = (dsh.sandbox.traffic.mocks(), dsh.layout);
        let allowed = allow.iter().filter_map(|entry| entry.split(':').next()).map(str::to_owned);
        let client = layout.traced.as_ref().and_then(|traced| {
            let path = format!("{}/{}", layout.package_dir(dsh.profile, &traced.package), traced.client.as_ref()?);
            Some(ClientFile { path, coverage: layout.coverage_file() })
        });
        Ok(Browser {
            client,
            url: self.ask(WebAddress {}, "give its web address").await?,
            folder: format!("{}/chromium-{purpose}", dsh.layout.scratch),
            reachable: allowed.chain(mocks.iter().flat_map(|mocks| mocks.names())).collect(),
            trusted_key: mocks.map(|mocks| mocks.authority.key_hash.clone()),
            load_ms: dsh.timeouts.boot_ms,
        })
    }
}

impl PageLoad {
    /// The name of each picture's file, and its bytes. The first is of the start screen.
    pub fn screenshots(&self) -> Vec<(String, Vec<u8>)> {
        let start = self.page.iter().map(|page| (START_SCREENSHOT.to_owned(), &page.screenshot));
        let stops = self.stops.iter().enumerate().filter_map(|(index, stop)| stop.screenshot(index));
        start.chain(stops).filter_map(|(name, text)| Some((name, decode_picture(text)?))).collect()
    }

    /// Completes "the web UI …".
    pub fn load_failure(&self) -> Option<String> {
        match &self.page {
            None => Some("stopped responding".to_owned()),
            Some(Page { boot_screen: Some(text), loading: false, .. }) => {
                let text = text.split_once(BOOT_SCREEN_TITLE).map_or(text.as_str(), |(_, cause)| cause);
                Some(format!("does not load: {}", words(text)))
            }
            Some(Page { status: status @ 400.., text, .. }) => {
                Some(format!("is refused with {status}: {}", words(text)))
            }
            Some(Page { loading: true, .. }) => Some("never finished loading".to_owned()),
            Some(Page { is_ui: false, text, .. }) => Some(format!("is not on the page, which says: {}", words(text))),
            Some(_) => None,
        }
    }

    pub fn unseen_planted_fault(&self, mark: &str) -> Option<String> {
        let (Some(before), Some(after)) = (&self.page, &self.planted) else {
            return Some("the page stopped responding".to_owned());
        };
        let faults = [
            ("a fiber that threw", after.failed_fibers.iter().any(|error| error.contains(mark))),
            ("a component that threw", after.slot_errors.len() > before.slot_errors.len()),
            ("a wait for an unknown slot", after.unknown_slots.iter().any(|slot| slot == mark)),
        ];
        let unseen = faults.into_iter().find(|(_, is_seen)| !is_seen);
        after.faults_error.clone().or(unseen.map(|(fault, _)| format!("{fault} is not seen in the page")))
    }
}

fn decode_picture(text: &String) -> Option<Vec<u8>> {
    base64::Engine::decode(&base64::prelude::BASE64_STANDARD, text).ok()
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_real_ui_counts_as_loaded() {
        let failure = |status, is_ui, text: &str| {
            let page = Page { status, is_ui, text: text.to_owned(), ..Page::default() };
            PageLoad { page: Some(page), ..PageLoad::default() }.load_failure()
        };
        assert_eq!(failure(200, true, "New session"), None);
        assert_eq!(failure(401, false, "unauthorized\n").unwrap(), "is refused with 401: unauthorized");
        assert_eq!(failure(200, false, "Sign\nin").unwrap(), "is not on the page, which says: Sign in");
    }
}
