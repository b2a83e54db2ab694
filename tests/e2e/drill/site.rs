//! The shop that the drill works on: nginx, three application servers, Redis and a staging host, on one network.

use std::fs;
use std::path::PathBuf;

use futures::future::join_all;
use serde_json::json;

use crate::support::Home;
use crate::support::test_host::TestHost;
use crate::surveys::real_host::clean_host;

pub const APPS: [&str; 3] = ["app-1", "app-2", "app-3"];
pub const DB_PASSWORD: &str = "amber-Lantern-74";
const HOSTS: [(&str, &str); 6] = [
    ("web-1", "192.0.2.10"),
    ("app-1", "192.0.2.11"),
    ("app-2", "192.0.2.12"),
    ("app-3", "192.0.2.13"),
    ("db-1", "192.0.2.20"),
    ("staging-1", "192.0.2.30"),
];

pub struct Site {
    /// The engineer's own machine.
    pub home: Home,
    hosts: Vec<TestHost>,
}

impl Site {
    pub async fn start() -> Self {
        let hosts = join_all(HOSTS.map(|(name, _)| clean_host(TestHost::builder().hostname(name)))).await;
        TestHost::connect(&Vec::from_iter(hosts.iter().zip(HOSTS.map(|(_, address)| address)))).await;
        let site = Self { home: Home::empty(), hosts };
        let shops = APPS.iter().chain(&["staging-1"]).map(|name| start_shop(site.host(name)));
        tokio::join!(start_nginx(site.host("web-1")), start_redis(site.host("db-1")), join_all(shops));

        fs::create_dir(site.transfer_folder()).unwrap();
        let config = json!({
            "toolsets": ["fleet"],
            "ssh": TestHost::enable_ssh(&site.home, &site.hosts),
            "permissionMode": "AUTO",
            "policies": [
                {"targets": ["staging-*"], "mode": "FULL_ACCESS"},
                {"targets": ["db-*"], "mode": "READ_ONLY"},
            ],
            "privilegedReadInReadOnly": true,
            "transferDirs": [site.transfer_folder()],
            "timeZone": "UTC",
        });
        site.home.write_config(&config.to_string());
        site
    }

    #[track_caller]
    pub fn host(&self, name: &str) -> &TestHost {
        self.hosts.iter().find(|host| host.name() == name).unwrap()
    }

    pub fn transfer_folder(&self) -> PathBuf {
        self.home.path("incident")
    }

    /// What `script` prints on each application server, trimmed.
    pub async fn on_apps(&self, script: &str) -> Vec<String> {
        join_all(APPS.map(async |name| self.host(name).run(script).await.trim().to_owned())).await
    }

    pub async fn redis(&self, command: &str) -> String {
        self.host("db-1").run(&format!("redis-cli {command}")).await.trim().to_owned()
    }

    /// The statuses of three requests through nginx, which sends one to each application server. Sorted.
    pub async fn statuses(&self) -> Vec<String> {
        let requests = r"for _ in 1 2 3; do curl -so /dev/null -w '%{http_code}\n' localhost; done | sort";
        self.host("web-1").run(requests).await.lines().map(str::to_owned).collect()
    }
}

async fn start_nginx(host: &TestHost) {
    host.write("/etc/nginx/nginx.conf", include_str!("shop/nginx.conf")).await;
    host.run("mount -t tmpfs -o size=8M,mode=755 logs /var/log/nginx; nginx </dev/null &>/dev/null").await;
}

/// Its log is in another time zone than the other hosts', and does not say so.
async fn start_redis(host: &TestHost) {
    let config = format!(
        "daemonize yes\nprotected-mode no\nsave \"\"\nlogfile /var/log/redis/redis.log\n\
         user shop on >{DB_PASSWORD} ~* +@all\n"
    );
    host.write("/etc/redis/redis.conf", config).await;
    host.run(
        "ln -sf /usr/share/zoneinfo/America/New_York /etc/localtime; echo America/New_York >/etc/timezone
         mkdir -p /var/log/redis; redis-server /etc/redis/redis.conf </dev/null &>/dev/null
         until redis-cli ping &>/dev/null; do sleep 0.02; done",
    )
    .await;
}

async fn start_shop(host: &TestHost) {
    let config = format!(
        "port = 8080\npool_size = 20\nprice_cache = off\nlog_level = info\ndb_host = db-1\ndb_password = {DB_PASSWORD}\n"
    );
    for (path, content) in [
        ("/usr/local/bin/shop", include_str!("shop/shop.py")),
        ("/usr/local/bin/shopctl", include_str!("shop/shopctl.py")),
        ("/etc/init.d/shop", include_str!("shop/shop.init")),
        ("/etc/shop/shop.conf", &config),
        ("/srv/shop/prices.csv", "item,price\nkettle,30\n"),
    ] {
        host.write(path, content).await;
    }
    host.run(
        "chmod 755 /usr/local/bin/shop{,ctl} /etc/init.d/shop
         chown root:app /etc/shop/shop.conf /srv/shop/prices.csv; chmod 640 /etc/shop/shop.conf /srv/shop/prices.csv
         install -d -o app -g app /run/shop /var/{log,cache,lib}/shop; service shop start",
    )
    .await;
}
