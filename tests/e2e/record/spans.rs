//! `otel.endpoint`, against a collector on loopback that decodes with OpenTelemetry's own definitions.

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::{Span, status};
use prost::Message;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::*;
use crate::support::patiently;

/// It hangs until it is answered.
struct Posted {
    headers: HeaderMap,
    body: Bytes,
    answer: oneshot::Sender<StatusCode>,
}

struct Collector {
    endpoint: String,
    posts: mpsc::UnboundedReceiver<Posted>,
    _serving: AbortOnDropHandle<()>,
}

impl Collector {
    async fn start() -> Self {
        let (sender, posts) = mpsc::unbounded_channel();
        let receive = async move |headers: HeaderMap, body: Bytes| {
            let (answer, answered) = oneshot::channel();
            let _ = sender.send(Posted { headers, body, answer });
            answered.await.unwrap_or(StatusCode::OK)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}/", listener.local_addr().unwrap());
        let serving = async { axum::serve(listener, Router::new().route("/v1/traces", post(receive))).await.unwrap() };
        Self { endpoint, posts, _serving: AbortOnDropHandle::new(tokio::spawn(serving)) }
    }

    async fn next(&mut self) -> Posted {
        patiently("spans", self.posts.recv()).await.unwrap()
    }
}

impl Posted {
    fn spans(&self) -> Vec<Span> {
        let request = ExportTraceServiceRequest::decode(&self.body[..]).unwrap();
        // A field under a wrong number would be dropped, and a wrong type would not decode.
        assert_eq!(request.encode_to_vec(), self.body);
        let resource = &request.resource_spans[0];
        assert_eq!(as_json(&resource.resource.as_ref().unwrap().attributes)["service.name"], "castellan");
        resource.scope_spans[0].spans.clone()
    }
}

fn as_json(attributes: &[KeyValue]) -> Value {
    fn value(any: &AnyValue) -> Value {
        match any.value.as_ref().unwrap() {
            Any::StringValue(text) => json!(text),
            Any::BoolValue(flag) => json!(flag),
            Any::IntValue(number) => json!(number),
            Any::ArrayValue(list) => list.values.iter().map(value).collect(),
            other => panic!("{other:?}"),
        }
    }
    attributes.iter().map(|pair| (pair.key.clone(), value(pair.value.as_ref().unwrap()))).collect()
}

#[tokio::test]
async fn each_request_is_one_redacted_span_that_says_what_its_entry_says() {
    let (mut collector, lab) = (Collector::start().await, two_hosts().start().await.unwrap());
    let otel = json!({"endpoint": collector.endpoint, "headersEnv": "OTEL_KEY"});
    let mut home =
        Home::with_lab(&lab, json!({"toolsets": ["fleet"], "permissionMode": "AUTO", "replyWithin": 0, "otel": otel}));
    home.env.push(("OTEL_KEY".into(), "authorization=Bearer%20s3cr3t-t0ken, x-team=ops".into()));
    let client = home.serve().await;
    client.run_on("*", "expr 4000 + 242").await.ok();
    client.fleet("inspect", json!({"hosts": "web-1"})).await.ok();
    client
        .run_approved(&home, json!({"hosts": WEB_1, "command": "shopctl --password=hunter2x", "reason": "why"}))
        .await;

    let mut spans = Vec::new();
    while spans.len() < 3 {
        let posted = collector.next().await;
        assert!(
            posted.headers["authorization"] == "Bearer s3cr3t-t0ken"
                && posted.headers["content-type"] == "application/x-protobuf"
        );
        assert!(["hunter2x", "4242\n"].iter().all(|text| !String::from_utf8_lossy(&posted.body).contains(text)));
        spans.extend(posted.spans());
    }
    let entries = home.entries(&[]).await;
    assert_eq!((spans.len(), entries.len()), (3, 3));
    for (span, entry) in spans.iter().zip(&entries) {
        let names = "castellan.request.id castellan.kind castellan.status castellan.what castellan.is_change castellan.approver castellan.reason session.id";
        assert_eq!(
            fields(&as_json(&span.attributes), names),
            fields(entry, "id kind status what isChange approval/person reason conversation/key")
        );
        assert_eq!(
            (span.trace_id.len(), span.span_id.len(), span.kind(), &json!(span.name)),
            (16, 8, SpanKind::Server, &entry["tool"])
        );
        assert!(0 < span.start_time_unix_nano && span.start_time_unix_nano <= span.end_time_unix_nano);
    }
    assert_eq!((spans[0].events.len(), &spans[0].status), (2, &None));
    assert_eq!(spans[2].status.as_ref().unwrap().code(), status::StatusCode::Error);
    assert_eq!(fields(&as_json(&spans[2].attributes), "castellan.hosts castellan.exit_code"), json!([["web-1"], 127]));
}

#[tokio::test]
async fn a_collector_that_hangs_or_refuses_holds_up_nothing_and_gets_the_spans_later() {
    let mut collector = Collector::start().await;
    let Stage { client, .. } = &Stage::start(json!({"otel": {"endpoint": collector.endpoint}})).await;
    client.run_on("web-1", "echo first").await.ok();
    let hanging = collector.next().await;
    for _ in 0..20 {
        client.run_on("web-1", "echo more").await.ok();
    }
    let first = hanging.spans();
    let _ = hanging.answer.send(StatusCode::SERVICE_UNAVAILABLE);
    let again = collector.next().await;
    assert_eq!(again.spans(), first);
    assert!(client.call("status", json!({})).await.text.contains("the collector at otel.endpoint: it "));
    drop(again);
    let mut others = 0;
    while others < 20 {
        others += collector.next().await.spans().iter().filter(|span| !first.contains(span)).count();
    }
    assert_eq!(others, 20);
}

#[tokio::test]
async fn a_single_call_sends_its_span_before_it_exits_and_needs_no_collector() {
    let (mut collector, home) = (Collector::start().await, Home::empty());
    home.write_config(&json!({"local": true, "otel": {"endpoint": collector.endpoint}}).to_string());
    let call = ["call", "run", r#"{"target": "local", "command": "echo hi"}"#];
    let (_, span) = tokio::join!(home.prints(&call), async { collector.next().await.spans().remove(0) });
    assert_eq!(as_json(&span.attributes)["castellan.client"], "command line");

    let closed = ReservedPort::take();
    home.write_config(
        &json!({"local": true, "otel": {"endpoint": format!("http://127.0.0.1:{}", closed.number)}}).to_string(),
    );
    assert!(home.prints(&call).await.contains("hi"));
    let doctor = String::from_utf8(home.cli(&["doctor", "--notify"]).await.stdout).unwrap();
    assert!(doctor.contains("it cannot be reached"), "{doctor}");
}
