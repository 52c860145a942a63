//! Keeps one comment on the pull request equal to the gate's summary.
//!
//! It is a step of its own, so that the token is never in the environment of the server under test.

use std::path::Path;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use super::job::Job;
use crate::mcp::{Target, http_client};
use crate::support::diagnostic::Diagnostic;
use crate::support::files;
use crate::support::process::block_on;
use crate::support::text::sha256;

const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 100;
const PATIENCE: Duration = Duration::from_secs(30);
const FIX: &str = "give the job the permission `pull-requests: write`, which a fork's pull request cannot have";

pub fn post(job: &Job) -> Result<(), Diagnostic> {
    let event = files::read_text(Path::new(job.variable("GITHUB_EVENT_PATH")))?;
    let Some(number) = serde_json::from_str::<Value>(&event).ok().and_then(|it| it["pull_request"]["number"].as_u64())
    else {
        job.say("This run is not for a pull request, so there is no comment.");
        return Ok(());
    };
    // Each gate of a workflow has a comment of its own.
    let gate = [job.variable("GITHUB_JOB"), job.variable("DSH_TEST_MATRIX"), job.input("snapshot-file")].join("\0");
    let marker = format!("<!-- dsh-test contract {:.12} -->", sha256(gate));
    let body = json!({ "body": format!("{marker}\n{}", job.variable("DSH_TEST_SUMMARY")) });
    let issues = format!("repos/{}/issues", job.variable("GITHUB_REPOSITORY"));
    block_on(async {
        let (api, comments) = (Api::new(job)?, format!("{issues}/{number}/comments"));
        match api.find_own(&comments, &marker).await? {
            Some(id) => api.send(Method::PATCH, &format!("{issues}/comments/{id}"), Some(&body)).await,
            None => api.send(Method::POST, &comments, Some(&body)).await,
        }
        .map(drop)
    })
}

struct Api<'a> {
    client: reqwest::Client,
    address: &'a str,
    token: &'a str,
}

impl<'a> Api<'a> {
    fn new(job: &'a Job) -> Result<Self, Diagnostic> {
        let address = job.variable("GITHUB_API_URL").trim_end_matches('/');
        let url = Target::parse_url(address).map_err(|fix| Diagnostic::input("GITHUB_API_URL is no address", fix))?;
        Ok(Self { client: http_client(&url)?, address, token: job.input("github-token") })
    }

    /// Anyone can write the marker, so the author counts too. A workflow's own token has no user, and posts as a bot.
    async fn find_own(&self, comments: &str, marker: &str) -> Result<Option<u64>, Diagnostic> {
        let user = self.send(Method::GET, "user", None).await.ok();
        let is_own = |comment: &&Value| {
            let author = &comment["user"];
            comment["body"].as_str().is_some_and(|body| body.starts_with(marker))
                && user.as_ref().map_or(author["type"] == "Bot", |user| author["login"] == user["login"])
        };
        for number in 1..=MAX_PAGES {
            let page = self.send(Method::GET, &format!("{comments}?per_page={PAGE_SIZE}&page={number}"), None).await?;
            let page = page.as_array().map(Vec::as_slice).unwrap_or_default();
            match page.iter().find(is_own) {
                None if page.len() == PAGE_SIZE => {}
                found => return Ok(found.and_then(|comment| comment["id"].as_u64())),
            }
        }
        Ok(None)
    }

    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, Diagnostic> {
        let mut request = self.client.request(method, format!("{}/{path}", self.address)).timeout(PATIENCE);
        request = request
            .bearer_auth(self.token)
            .header("user-agent", "dsh-test")
            .header("accept", "application/vnd.github+json");
        if let Some(body) = body {
            request = request.header("content-type", "application/json").body(body.to_string());
        }
        let answer = async { request.send().await?.error_for_status()?.bytes().await }.await;
        Ok(serde_json::from_slice(&answer.map_err(|error| Diagnostic::input(error, FIX))?).unwrap_or_default())
    }
}
