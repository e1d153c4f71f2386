//! Tells a successful reply from each of the ways in which Hadoop, or a proxy in front of it, reports an error.

use std::sync::LazyLock;

use regex::Regex;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, LOCATION, REFRESH};
use url::Url;

use super::error::UnexpectedReply;
use super::{RequestError, RestReply};
use crate::model::text::Text;

/// How many characters of a server's error message are kept.
const LONGEST_MESSAGE: usize = 400;
/// Matches the title of Jetty's error page, which gives the cause.
static ERROR_TITLE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"<title>Error \d{3} ([^<]+)</title>").ok());

/// Returns `reply` if the request for `url` succeeded, and otherwise the error that the reply stands for.
pub fn classify(
    url: &Url,
    status: StatusCode,
    headers: &HeaderMap,
    reply: RestReply,
) -> Result<RestReply, RequestError> {
    let header = |name| headers.get(name)?.to_str().ok();
    let location = header(LOCATION).and_then(|location| url.join(location).ok());
    let body = reply.body.trim_ascii_start();
    if body.starts_with(b"This is standby RM") {
        // Hadoop 2.6 answers 200, and names the active one in `Refresh` and in its text.
        let named = || header(REFRESH).and_then(url_in).or_else(|| url_in(&String::from_utf8_lossy(body)));
        return Err(RequestError::Standby { active: location.or_else(named).map(Box::new), server: reply.server });
    }
    if ["Can not find any active RM", "There is no active RM"].iter().any(|words| body.starts_with(words.as_bytes())) {
        return Err(RequestError::Standby { server: reply.server, active: None });
    }
    if status.is_success() {
        return Ok(reply);
    }
    let server = reply.server.clone();
    let text = String::from_utf8_lossy(body);
    let json = serde_json::from_str::<serde_json::Value>(&text).ok();
    let message = match &json {
        // `RemoteException` is YARN's own form of error, and a bare `message` is its web server's.
        Some(json) => json["RemoteException"]["message"].as_str().or(json["message"].as_str()),
        None if text.starts_with('<') => title(&text),
        None => Some(&*text).filter(|text| !text.is_empty()),
    };
    let message = without_class_names(message.or(status.canonical_reason()).unwrap_or("no reason given"));
    let message: Text = message.chars().take(LONGEST_MESSAGE).collect::<String>().into();
    Err(match (status.as_u16(), location) {
        (300..400, Some(url)) => {
            let what = UnexpectedReply::Redirect(url[url::Position::BeforeHost..url::Position::AfterPath].into());
            RequestError::NotYarn { server, what }
        }
        (403, _) => RequestError::Forbidden { server, message },
        // A NodeManager refuses a log with the status of an internal error.
        (500, _) if message.raw().contains("is not authorized to view") => RequestError::Forbidden { server, message },
        (404, _) if json.is_some() => RequestError::Gone(message),
        (404, _) if text.starts_with('<') => RequestError::NotYarn { server, what: UnexpectedReply::NotFoundPage },
        (status, _) => RequestError::Failed { server, status, message },
    })
}

fn url_in(text: &str) -> Option<Url> {
    text[text.find("http")?..].split_whitespace().next()?.parse().ok()
}

fn title(page: &str) -> Option<&str> {
    Some(ERROR_TITLE.as_ref()?.captures(page)?.get(1)?.as_str())
}

/// Strips the names of Java exceptions from the start of `message`.
fn without_class_names(mut message: &str) -> &str {
    while let Some((_, rest)) =
        message.split_once(": ").filter(|(class, _)| class.ends_with("Exception") && !class.contains(' '))
    {
        message = rest;
    }
    message.trim()
}
