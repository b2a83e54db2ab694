//! The API behind nginx, with a certificate from a private authority.

use super::*;
use crate::support::{ReservedPort, eventually};

const CERTIFICATES: &str = "set -e
key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
openssl req -x509 $key -subj /CN=authority -keyout ca.key -out ca.pem
openssl req -x509 $key -subj /CN=bastion -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
openssl x509 -in ca.pem -outform der -out ca.cer";

#[tokio::test]
#[ignore = "needs nginx and openssl"]
async fn a_private_authority_is_trusted_only_when_it_is_named() {
    let (scene, api) = start(two_hosts(), json!({})).await;
    let (files, port) = (&scene.home, ReservedPort::take());
    assert!(files.program("sh", &["-c", CERTIFICATES]).output().await.unwrap().status.success());
    let temporary =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
    let site = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {} server {{ \
         listen 127.0.0.1:{} ssl; ssl_certificate server.pem; ssl_certificate_key server.key; \
         location / {{ proxy_pass {}; }} }} }}",
        temporary.join(" "),
        port.number,
        api.url()
    );
    std::fs::write(files.path("nginx.conf"), site).unwrap();
    let folder = files.path("").display().to_string();
    let _nginx =
        files.program("/usr/sbin/nginx", &["-p", &folder, "-c", "nginx.conf", "-e", "stderr"]).spawn().unwrap();
    eventually("nginx", || std::net::TcpStream::connect(("127.0.0.1", port.number)).is_ok()).await;

    let home = |host: &str, file: Option<&str>| {
        let mut keys = json!({"url": format!("https://{host}:{}", port.number)});
        if let Some(file) = file {
            keys["caFile"] = json!(files.path(file));
        }
        Home::with_api(&scene.lab, &api, json!({"api": keys}))
    };
    for untrusted in [home("127.0.0.1", None), home("localhost", Some("ca.pem"))] {
        assert_holds(&uptime(&untrusted.serve().await).await.fails("HOST_KEY_UNKNOWN").text, &["api.caFile"]);
    }
    assert_eq!(api.requests().len(), 0);

    let pem = std::fs::read_to_string(files.path("ca.pem")).unwrap();
    let windows = format!("\u{feff}{}", pem.replace('\n', "\r\n"));
    std::fs::write(files.path("marked.pem"), &windows).unwrap();
    std::fs::write(files.path("wide.pem"), Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    for file in ["ca.pem", "marked.pem", "wide.pem"] {
        uptime(&home("127.0.0.1", Some(file)).serve().await).await.ok();
    }
    for (file, words) in
        [("ca.cer", "no PEM certificate"), ("ca.key", "no PEM certificate"), ("absent", "cannot be read")]
    {
        assert_holds(&piped(&home("127.0.0.1", Some(file)), &["doctor"], "").await.1, &["api.caFile", words]);
    }
}
