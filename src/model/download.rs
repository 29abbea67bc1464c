//! Fetches one file of the hub. It waits out a busy server, and goes on from where a download has broken.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;
use std::{env, error, iter};

use indicatif::{ProgressBar, ProgressStyle};
use reqwest::header::{ETAG, LOCATION, RANGE, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use tracing::warn;

/// It gives up after so many attempts in a row that have brought nothing.
const MAX_ATTEMPTS: u32 = 4;
/// The wait after the first of those, which doubles with each.
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A server that asks for a longer wait is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
const TIMEOUT_SECONDS: u64 = 20;
const MAX_REDIRECTS: usize = 5;

pub(super) struct Download {
    url: Url,
    token: Option<String>,
    client: Client,
    /// It follows no redirects, since only the hub's own answer has the headers of a [`HubFile`].
    direct_client: Client,
}

/// Both names are safe to use in a path.
pub(super) struct HubFile {
    pub commit: String,
    /// A hash of the content, which for a large file is its SHA-256.
    pub etag: String,
}

pub(super) enum DownloadError {
    Refused,
    NotFound,
    Unsaved(io::Error),
    /// Another attempt may work, after the wait that the server has asked for.
    Passing(String, Option<Duration>),
    Lasting(String),
}

impl From<io::Error> for DownloadError {
    fn from(error: io::Error) -> Self {
        Self::Unsaved(error)
    }
}

impl From<reqwest::Error> for DownloadError {
    fn from(error: reqwest::Error) -> Self {
        let causes = iter::successors(Some(&error as &dyn error::Error), |error| error.source());
        Self::Passing(causes.last().map(ToString::to_string).unwrap_or_default(), None)
    }
}

impl Download {
    pub fn new(url: &str, token: Option<String>) -> Result<Self, DownloadError> {
        let seconds = env::var("HF_HUB_DOWNLOAD_TIMEOUT").ok().and_then(|text| text.parse().ok());
        let timeout = Duration::from_secs(seconds.unwrap_or(TIMEOUT_SECONDS));
        let builder = || {
            let builder =
                Client::builder().user_agent(concat!("sayso/", env!("CARGO_PKG_VERSION")));
            builder.connect_timeout(timeout).read_timeout(timeout)
        };
        Ok(Self {
            url: url
                .parse()
                .map_err(|error| DownloadError::Lasting(format!("HF_ENDPOINT: {error}")))?,
            token,
            client: builder().build()?,
            direct_client: builder().redirect(Policy::none()).build()?,
        })
    }

    pub async fn describe(&self) -> Result<HubFile, DownloadError> {
        retry(|| 0, async || self.head().await).await
    }

    /// Adds the rest of the file to what `partial` holds.
    pub async fn complete(&self, partial: &Path) -> Result<(), DownloadError> {
        let mut file = OpenOptions::new().create(true).append(true).open(partial)?;
        let template = "{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style);
        let saved = || partial.metadata().map_or(0, |metadata| metadata.len());
        let outcome = retry(saved, async || self.get(&mut file, &bar).await).await;
        bar.finish_and_clear();
        outcome.and(file.sync_all().map_err(Into::into))
    }

    async fn head(&self) -> Result<HubFile, DownloadError> {
        let mut url = self.url.clone();
        for _ in 0..MAX_REDIRECTS {
            let response = self.send(self.direct_client.head(url.clone())).await?;
            let name = |key: &str| {
                let name = header(&response, key)?.trim_start_matches("W/").trim_matches('"');
                let is_plain =
                    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
                (is_plain && !name.is_empty()).then(|| name.to_string())
            };
            // A model that has been renamed is elsewhere on the same hub.
            let next = header(&response, LOCATION.as_str()).and_then(|next| url.join(next).ok());
            match (next, name("x-repo-commit"), name("x-linked-etag").or(name(ETAG.as_str()))) {
                (Some(next), ..) if next.origin() == url.origin() => url = next,
                (_, Some(commit), Some(etag)) => return Ok(HubFile { commit, etag }),
                _ => break,
            }
        }
        Err(DownloadError::Lasting("the answer is not that of a hub".into()))
    }

    async fn get(&self, file: &mut File, bar: &ProgressBar) -> Result<(), DownloadError> {
        let (mut request, saved) = (self.client.get(self.url.clone()), file.metadata()?.len());
        if saved > 0 {
            // Asking for the last byte again keeps the range valid if nothing is missing.
            file.set_len(saved - 1)?;
            request = request.header(RANGE, format!("bytes={}-", saved - 1));
        }
        let mut response = self.send(request).await?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            file.set_len(0)?;
        }
        bar.set_position(file.metadata()?.len());
        bar.set_length(bar.position() + response.content_length().unwrap_or(0));
        bar.reset_eta();
        while let Some(bytes) = response.chunk().await? {
            file.write_all(&bytes)?;
            bar.inc(bytes.len() as u64);
        }
        Ok(())
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, DownloadError> {
        let response = self.token.iter().fold(request, RequestBuilder::bearer_auth).send().await?;
        let (status, wait) =
            (response.status(), header(&response, RETRY_AFTER.as_str()).and_then(wait_of));
        match status.as_u16() {
            401 | 403 => Err(DownloadError::Refused),
            404 if header(&response, "x-error-code") == Some("RepoNotFound") => {
                Err(DownloadError::Refused)
            }
            404 => Err(DownloadError::NotFound),
            408 | 429 | 500.. => {
                Err(DownloadError::Passing(format!("the hub answers {status}"), wait))
            }
            400.. => Err(DownloadError::Lasting(format!("the hub answers {status}"))),
            _ => Ok(response),
        }
    }
}

/// An `attempt` that has raised the `progress` beyond any before it does not count.
async fn retry<T>(
    progress: impl Fn() -> u64,
    mut attempt: impl AsyncFnMut() -> Result<T, DownloadError>,
) -> Result<T, DownloadError> {
    let (mut failures, mut most) = (0, progress());
    loop {
        let (why, asked) = match attempt().await {
            Err(DownloadError::Passing(why, asked)) => (why, asked),
            outcome => return outcome,
        };
        failures = if progress() > most { 1 } else { failures + 1 };
        most = most.max(progress());
        let wait = asked.unwrap_or(FIRST_WAIT * (1 << (failures - 1)));
        if failures == MAX_ATTEMPTS || wait > LONGEST_WAIT {
            return Err(DownloadError::Lasting(why));
        }
        warn!("{why}; trying again in {:.1} s", wait.as_secs_f64());
        tokio::time::sleep(wait).await;
    }
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// `Retry-After` is a number of seconds, or a date.
fn wait_of(value: &str) -> Option<Duration> {
    let until = || {
        Some(
            httpdate::parse_http_date(value)
                .ok()?
                .duration_since(std::time::SystemTime::now())
                .unwrap_or_default(),
        )
    };
    value.parse().ok().map(Duration::from_secs).or_else(until)
}
