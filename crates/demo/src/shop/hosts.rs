//! What never changes about the shop: its hosts, what each is for, and its users.

use crate::disk::ROOT;

/// The account with which the bastion logs in.
pub const ACCOUNT: &str = "ops";
pub const APP_CONFIG: &str = "/etc/shop/app.conf";
pub const NGINX_CONFIG: &str = "/etc/nginx/nginx.conf";
pub const SYSTEM_LOG: &str = "/var/log/syslog";
pub const KERNEL: &str = "6.1.0-shop";

pub struct Host {
    pub name: &'static str,
    pub address: &'static str,
    pub(crate) role: &'static Role,
}

impl Host {
    pub fn purpose(&self) -> &'static str {
        self.role.purpose
    }
}

/// A host's one service.
#[derive(PartialEq, Eq)]
pub struct Role {
    pub purpose: &'static str,
    pub unit: &'static str,
    pub program: &'static str,
    pub command: &'static str,
    pub user: &'static str,
    pub port: u16,
    pub package: &'static str,
    pub config_path: &'static str,
    pub config: &'static str,
}

pub const BALANCER: Role = Role {
    purpose: "balancer",
    unit: "nginx",
    program: "nginx",
    command: "nginx: master process /usr/sbin/nginx",
    user: ROOT,
    port: 80,
    package: "nginx 1.22.1-9",
    config_path: NGINX_CONFIG,
    config: "\
http {
    upstream storefront {
        server 203.0.113.21:8080;
        server 203.0.113.22:8080;
        server 203.0.113.23:8080;
    }
    server {
        listen 80;
        server_name shop.example;
        location / {
            proxy_pass http://storefront;
        }
    }
}
",
};

pub const APP: Role = Role {
    purpose: "storefront",
    unit: "shop",
    program: "shop",
    command: "/usr/bin/node /opt/shop/server.js",
    user: "shop",
    port: 8080,
    package: "shop 4.2.0",
    config_path: APP_CONFIG,
    config: "\
cache = 203.0.113.41
database = 203.0.113.31
database_password = s3cr3t-demo
pool_size = 20
",
};

pub const DATABASE: Role = Role {
    purpose: "database",
    unit: "postgresql",
    program: "postgres",
    command: "/usr/lib/postgresql/15/bin/postgres -D /var/lib/postgresql/15/main",
    user: "postgres",
    port: 5432,
    package: "postgresql-15 15.8-0",
    config_path: "/etc/postgresql/postgresql.conf",
    config: "max_connections = 100\n",
};

pub const CACHE: Role = Role {
    purpose: "cache",
    unit: "redis",
    program: "redis-server",
    command: "/usr/bin/redis-server 0.0.0.0:6379",
    user: "redis",
    port: 6379,
    package: "redis-server 5:7.0.15-1",
    config_path: "/etc/redis/redis.conf",
    config: "maxmemory 2gb\n",
};

pub const HOSTS: [Host; 6] = [
    Host { name: "shop-lb", address: "203.0.113.10", role: &BALANCER },
    Host { name: "shop-web-1", address: "203.0.113.21", role: &APP },
    Host { name: "shop-web-2", address: "203.0.113.22", role: &APP },
    Host { name: "shop-web-3", address: "203.0.113.23", role: &APP },
    Host { name: "shop-db", address: "203.0.113.31", role: &DATABASE },
    Host { name: "shop-cache", address: "203.0.113.41", role: &CACHE },
];

pub const USERS: [(&str, u32); 6] =
    [(ROOT, 0), ("postgres", 104), ("redis", 105), ("shop", 998), (ACCOUNT, 1000), ("deploy", 1001)];

pub fn user_id(name: &str) -> Option<u32> {
    USERS.into_iter().find(|(known, _)| *known == name).map(|(_, id)| id)
}

/// Takes a name or a number.
pub fn user_name(user: &str) -> Option<&'static str> {
    USERS.into_iter().find(|(name, id)| *name == user || id.to_string() == user).map(|(name, _)| name)
}

pub fn home(user: &str) -> String {
    if user == ROOT { "/root".to_owned() } else { format!("/home/{user}") }
}

pub fn passwd_line(user: &str) -> Option<String> {
    user_id(user).map(|id| format!("{user}:x:{id}:{id}::{}:/bin/sh", home(user)))
}
