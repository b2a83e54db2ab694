//! The audit log's routes. All reading, and the writing of JSON for it, happens off the server's thread.

use std::io;

use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use castellan_audit::history::{Query, Tally};
use castellan_audit::{self as audit, Archived, Cursor, VerifyError};
use castellan_system::blocking::{self, Cancelled};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::error::{Answer, ApiError, Asked, Problem};
use super::guard::VerifiedToken;
use super::wire::{AuditPage, Chain, ChainStatus, Count, Day, Entries, Finding, Stats};
use super::{Console, ConsoleState, time};

const DEFAULT_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;
const DEFAULT_WINDOW: usize = 5000;
const MAX_WINDOW: usize = 20_000;
const TOP_TARGETS: usize = 10;
const DAYS_SHOWN: usize = 14;

pub fn unreadable(console: &Console, error: &io::Error) -> ApiError {
    Problem::AuditUnavailable.because(format!("cannot read {}: {error}", console.config().audit_path.display()))
}

async fn read(
    console: ConsoleState,
    read: impl FnOnce(&Console, &Cancelled) -> io::Result<Response> + Send + 'static,
) -> Result<Response, ApiError> {
    blocking::run(move |cancelled| read(&console, cancelled).map_err(|error| unreadable(&console, &error))).await
}

#[derive(Deserialize)]
pub struct PageQuery {
    filter: Option<String>,
    limit: Option<usize>,
    before: Option<u64>,
    after: Option<u64>,
}

pub async fn page(console: ConsoleState, Asked(query): Asked<PageQuery>) -> Result<Response, ApiError> {
    let cursor = match (query.before, query.after) {
        (None, None) => Cursor::Newest,
        (Some(offset), None) => Cursor::Before(offset),
        (None, Some(offset)) => Cursor::After(offset),
        (Some(_), Some(_)) => return Err(Problem::InvalidArgument.because("give `before` or `after`, not both")),
    };
    read(console, move |console, _| {
        let (config, limit) = (console.config(), query.limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE));
        let page = audit::page(&config.audit_path, cursor, limit, query.filter.as_deref())?;
        let page = AuditPage {
            items: page.records,
            before: page.before,
            after: page.after,
            total: audit::tail(&config.audit_path, 0, None)?.total,
            stopped_early: page.stopped_early,
            restarted: page.restarted,
            enabled: config.enable_audit,
            lost: super::state::audit_loss(console),
        };
        Ok(Json(page).into_response())
    })
    .await
}

#[derive(Deserialize)]
pub struct EntriesQuery {
    #[serde(default, deserialize_with = "super::error::unless_empty")]
    since: Option<i64>,
    #[serde(default, deserialize_with = "super::error::unless_empty")]
    limit: Option<usize>,
}

/// Paging by index, within a window of the newest records.
pub async fn entries(console: ConsoleState, Asked(query): Asked<EntriesQuery>) -> Result<Response, ApiError> {
    read(console, move |console, cancelled| {
        let limit = query.limit.unwrap_or(DEFAULT_WINDOW).clamp(1, MAX_WINDOW);
        let window = audit::tail(&console.config().audit_path, limit.max(DEFAULT_WINDOW), None)?;
        if query.since.is_none() && query.limit.is_none() {
            return Ok(Json(window.records).into_response());
        }
        let total = match window.total {
            Some(total) => total,
            None => console.server.records().snapshot(cancelled)?.live_records(),
        };
        let first = total.saturating_sub(window.records.len() as u64) as i64;
        let start = query.since.unwrap_or(-1).saturating_add(1).clamp(first, first + window.records.len() as i64);
        let items: Vec<Value> = window.records.into_iter().skip((start - first) as usize).take(limit).collect();
        let last = start + items.len() as i64 - 1;
        Ok(Json(Entries { items, total, next_index: last, windowed: first > 0, first_index: first }).into_response())
    })
    .await
}

pub async fn stats(console: ConsoleState) -> Answer<Stats> {
    let zone = console.config().time_zone.clone();
    let today = zone.to_datetime(Timestamp::now()).date();
    let reading = console
        .server
        .records()
        .read(move |snapshot, cancelled| Ok(snapshot.reader().find(&Query::default(), &zone, cancelled)?.statistics()));
    let all = reading.await.map_err(|error| unreadable(&console, &error))?;
    let counts = |tallies: &[Tally]| {
        Vec::from_iter(tallies.iter().map(|one| Count { key: one.key.clone(), count: one.requests }))
    };
    let days = std::iter::successors(Some(today), |day| day.yesterday().ok()).take(DAYS_SHOWN).map(|day| {
        let key = day.to_string();
        let tally = all.by_day.iter().find(|tally| tally.key == key).cloned().unwrap_or_default();
        Day { key, count: tally.requests, failed: tally.failed + tally.refused }
    });
    let mut by_day: Vec<Day> = days.collect();
    by_day.reverse();
    Ok(Json(Stats {
        total: all.total.requests,
        failed: all.total.failed + all.total.refused,
        refused: all.total.refused,
        targets: all.hosts,
        days: all.days,
        by_risk: counts(&all.by_risk),
        by_operation: counts(&all.by_operation),
        by_target: counts(&all.by_host[..all.by_host.len().min(TOP_TARGETS)]),
        by_day,
    }))
}

pub async fn chain(console: ConsoleState) -> Answer<Chain> {
    let verifying = blocking::run(move |cancelled| audit::verify_until(&console.config().audit_path, cancelled));
    let found = match verifying.await {
        Ok(found) => found,
        Err(VerifyError::NoLog(_)) => audit::Verification::default(),
        Err(error) => return Err(Problem::AuditUnavailable.because(error)),
    };
    let status = match (found.is_intact(), &found.head) {
        (false, _) => ChainStatus::Broken,
        (true, Some(_)) => ChainStatus::Intact,
        (true, None) => ChainStatus::Empty,
    };
    let findings = found.findings.iter().map(|finding| Finding {
        file: finding.at.file.file_name().unwrap_or_default().display().to_string(),
        line: finding.at.line,
        problem: finding.damage.to_string(),
    });
    Ok(Json(Chain {
        status,
        records: found.records,
        files: found.files.len(),
        unchained: found.unchained,
        torn: found.torn,
        open_intents: found.open_intents.len(),
        findings: findings.collect(),
        head: found.head,
        outputs: found.outputs,
        checked_at: time(Timestamp::now()),
    }))
}

pub async fn archive(console: ConsoleState, Extension(verified): Extension<VerifiedToken>) -> Answer<Archived> {
    Ok(Json(console.server.core().archive_audit(verified.pass.person()).await?))
}
