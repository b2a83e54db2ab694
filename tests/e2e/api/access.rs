//! Credentials, clocks, rate limits, and servers that are not the API.

use axum::Router;
use axum::http::StatusCode;
use axum::response::{Html, Redirect};
use axum::routing::any;

use super::*;
use crate::support::ReservedPort;

fn with_variables(mut home: Home, variables: &[(&str, &str)]) -> Home {
    home.env = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    home
}

#[tokio::test]
async fn each_kind_of_credential_works_is_masked_and_is_named_once_it_has_expired() {
    for (kind, fault) in [("access key", "disabled"), ("private token", "revoked"), ("bearer token", "24 hours")] {
        let lab = two_hosts().start().await.unwrap();
        let api = lab.start_api(ApiOptions::default()).await.unwrap();
        let home = Home::with_api(&lab, &api, json!({}));
        let (home, secret) = match kind {
            "access key" => (home, api.access_key().1),
            _ => {
                let token = if kind == "private token" { api.private_token() } else { api.bearer_token() };
                (with_variables(home, &[("JUMPSERVER_API_TOKEN", &format!("{token}\r"))]), token)
            }
        };
        let client = home.serve().await;
        std::fs::write(lab.home("web-1").join("notes"), secret).unwrap();
        assert_eq!(client.run("web-1", "cat notes").await.ok().output(), "******");
        assert_holds(&client.call("status", json!({})).await.text, &[kind, &api.url()]);

        api.revoke();
        let asked = api.requests().len();
        let refused = client.run("web-2", "uptime").await.fails("AUTH_FAILED");
        assert_holds(&refused.text, &[kind, fault]);
        assert_eq!((api.requests().len(), lab.login_attempts()), (asked + 1, 0));
    }
}

#[tokio::test]
async fn a_missing_or_foreign_credential_never_falls_back_to_the_password() {
    let lab = two_hosts().start().await.unwrap();
    let api = lab.start_api(ApiOptions::default()).await.unwrap();
    let home = with_variables(Home::with_api(&lab, &api, json!({})), &[("JUMPSERVER_PASSWORD", lab.password())]);
    assert_holds(&uptime(&home.serve().await).await.fails("NOT_CONFIGURED").text, &["JUMPSERVER_API_KEY_ID"]);

    let home = Home::with_api(&lab, &api, json!({"username": "bob"}));
    assert_holds(&uptime(&home.serve().await).await.fails("AUTH_FAILED").text, &["belongs to alice", "bob"]);
    assert_eq!((lab.connections(), api.tokens().len()), (0, 0));
}

#[tokio::test]
async fn the_address_of_any_page_will_do_and_gives_the_host() {
    let lab = two_hosts().start().await.unwrap();
    let api = lab.start_api(ApiOptions::default()).await.unwrap();
    let url = format!("{}/ui/?from=mail#/workbench/home", api.url());
    let home = Home::with_api(&lab, &api, json!({}));
    home.write_config(&json!({"port": lab.port(), "username": "Alice", "api": {"url": url}}).to_string());
    assert_eq!(uptime(&home.serve().await).await.ok()["gateway"], format!("127.0.0.1:{}", lab.port()));
}

#[tokio::test]
async fn the_demo_and_another_host_do_without_the_configured_api() {
    let (scene, api) = start(two_hosts(), json!({})).await;
    let file = scene.home.path(".config/castellan/config.json");
    let demo = Client::spawn(scene.home.command(&["--demo", "--config", file.to_str().unwrap()]));
    demo.initialize("2025-11-25", json!({})).await;
    demo.call("assets", json!({})).await.ok();

    let mut home = Home::with_api(&scene.lab, &api, json!({}));
    home.env.push(("JUMPSERVER_HOST".into(), "localhost".into()));
    let elsewhere = home.serve().await;
    assert_holds(&elsewhere.call("status", json!({})).await.text, &["`api.url` is not used"]);
    uptime(&elsewhere).await.fails("NOT_CONFIGURED");
    assert_eq!(api.requests().len(), 0);
}

#[tokio::test]
async fn a_wrong_clock_is_allowed_for_after_one_rejection() {
    for clock_offset in [3600, -3600] {
        let (scene, api) =
            Scene::with_api(two_hosts(), ApiOptions { clock_offset, ..of(CoreVersion::Newest) }, json!({})).await;
        uptime(&scene).await.ok();
        scene.run("web-2", "uptime").await.ok();
        let profile = api.requests().into_iter().filter(|request| request.target.ends_with("/profile/"));
        assert_eq!((profile.count(), api.requests().len()), (2, 8));
    }
}

#[tokio::test]
async fn a_short_rate_limit_is_waited_out_and_a_long_one_is_reported_and_respected() {
    let (scene, api) = start(two_hosts(), json!({})).await;
    api.throttle(1, 1);
    uptime(&scene).await.ok();

    api.throttle(1, 600);
    let limited = scene.run("web-2", "uptime").await.fails("SESSION_BUSY");
    assert!(limited["retryAfterMs"].as_u64().is_some_and(|wait| wait > 400_000), "{}", limited.text);
    let asked = api.requests().len();
    scene.run("web-2", "uptime").await.fails("SESSION_BUSY");
    assert_eq!(api.requests().len(), asked);
}

#[tokio::test]
async fn a_server_that_is_not_the_api_is_named_as_such_and_no_redirect_is_followed() {
    let (scene, api) = start(two_hosts(), json!({})).await;
    let elsewhere = format!("{}/api/v1/users/profile/?session=s3cr3t", api.url());
    let page = Router::new().fallback(any(Html("<html>Sign in</html>")));
    let other_json = Router::new().fallback(any("{\"username\": 7}"));
    for (server, code, words) in [
        (Some(page), "NOT_CONFIGURED", "not JSON"),
        (Some(other_json), "NOT_CONFIGURED", "another shape"),
        (Some(Router::new()), "NOT_CONFIGURED", "404"),
        (Some(Router::new().fallback(any(StatusCode::FORBIDDEN))), "NOT_CONFIGURED", "403"),
        (Some(Router::new().fallback(any(Redirect::temporary(&elsewhere)))), "NOT_CONFIGURED", "not followed"),
        (Some(Router::new().fallback(any(StatusCode::BAD_GATEWAY))), "CONNECTION_LOST", "502"),
        (None, "CONNECTION_LOST", "refused"),
    ] {
        let (listener, closed) = (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), ReservedPort::take());
        let port = if server.is_some() { listener.local_addr().unwrap().port() } else { closed.number };
        tokio::spawn(axum::serve(listener, server.unwrap_or_default()).into_future());
        let home = Home::with_api(&scene.lab, &api, json!({"api": {"url": format!("http://127.0.0.1:{port}")}}));
        let failed = uptime(&home.serve().await).await.fails(code);
        assert!(failed.text.contains(words) && !failed.text.contains("s3cr3t"), "{}", failed.text);
    }
    assert_eq!(api.requests().len(), 0);
}

#[tokio::test]
async fn a_saved_account_brings_its_own_api_whose_secret_is_bound_to_its_address() {
    let (port, lab) = (ReservedPort::take(), two_hosts().start().await.unwrap());
    let other = Lab::builder().asset(Asset::new("web-1", "198.51.100.1")).start().await.unwrap();
    let (api, other_api) =
        (lab.start_api(of(CoreVersion::V4)).await.unwrap(), other.start_api(of(CoreVersion::V4)).await.unwrap());
    let home = Home::with_api(&lab, &api, port.in_config(json!({}))).with_console();
    let client = home.serve().await;
    let operator = home.operator(&[]).await;

    let (key_id, secret) = other_api.access_key();
    let login = json!({"label": "staging", "host": "127.0.0.1", "port": other.port(), "username": "alice"});
    let id = operator.post("/api/accounts/save", login.clone()).await.ok()["id"].clone();
    let save = async |api: Value| {
        operator.post("/api/accounts/save", merged(login.clone(), json!({"id": id, "api": api}))).await
    };
    operator.post("/api/accounts/activate", json!({"id": id})).await.ok();
    uptime(&client).await.fails("NOT_CONFIGURED");

    save(json!({"url": other_api.url(), "keyId": "7", "secret": secret})).await.refused(400, "INVALID_ARGUMENT");
    save(json!({"url": other_api.url(), "keyId": key_id, "secret": secret})).await.ok();
    save(json!({"url": other_api.url(), "keyId": key_id, "secret": ""})).await.ok();
    save(json!({"url": api.url(), "keyId": key_id})).await.refused(400, "INVALID_ARGUMENT");
    assert_eq!(client.run("198.51.100.1", &format!("echo {secret}")).await.ok().output(), "******\n");
    let (file, settings) = (home.path("data/profiles.json"), operator.get("/api/settings").await.body);
    let stored = std::fs::read_to_string(&file).unwrap();
    assert!(settings.contains(key_id) && !settings.contains(secret) && !stored.contains(secret));

    client.finish().await;
    home.serve().await.run("198.51.100.1", "true").await.ok();
    std::fs::write(&file, stored.replace(&other_api.url(), &api.url())).unwrap();
    uptime(&home.serve().await).await.fails("NOT_CONFIGURED");
    assert_eq!(api.requests().len(), 0);
}
