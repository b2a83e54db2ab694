//! The page's files, as `build.rs` embedded them. They hold no token and nothing about this process.

use axum::http::{Uri, header};
use axum::response::{Html, IntoResponse, Response};

use super::ConsoleState;
use super::error::{ApiError, Problem};

// `FILES`, and `MISSING`: why there are none.
include!(concat!(env!("OUT_DIR"), "/page.rs"));

pub async fn file(console: ConsoleState, uri: Uri) -> Result<Response, ApiError> {
    let name = if uri.path() == "/" { "/index.html" } else { uri.path() };
    if name == "/index.html" {
        // A page for another instance tells that one itself, by opening its socket.
        let instance = uri.query().unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("inst="));
        if instance.is_none_or(|pid| pid.parse() == Ok(console.pid)) {
            console.hints.page_seen();
        }
        if let Some(reason) = MISSING {
            return Ok(Html(without_page(reason)).into_response());
        }
    }
    let found = FILES.iter().find(|(known, _)| *known == name);
    let (_, bytes) = found.ok_or_else(|| Problem::NotFound.because("there is no such file"))?;
    Ok(([(header::CONTENT_TYPE, media_type(name))], *bytes).into_response())
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        Some("woff2") => "font/woff2",
        _ => "application/octet-stream",
    }
}

fn without_page(reason: &str) -> String {
    let reason = reason.replace('&', "&amp;").replace('<', "&lt;");
    format!(
        "<!doctype html><html lang=en><meta charset=utf-8><title>Castellan</title>\
         <body style='font:16px/1.5 system-ui;max-width:40em;margin:4em auto;padding:0 1em'>\
         <h1>This build has no console page</h1><p>When Castellan was built, {reason}.\
         <p>Install Node.js 22 or later with npm, then build or install Castellan again. \
         The tools, the audit log and <code>castellan approve</code> work without the page."
    )
}
