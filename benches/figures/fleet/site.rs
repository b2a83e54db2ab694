//! One sshd under many names, and a lab bastion, each at the far end of a slow link.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

use castellan_lab::Lab;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::measure::{percentile, timed};
use crate::peers::contenders::Arena;
use crate::support::relay::Relay;
use crate::support::{Home, two_hosts};

pub const ROUND_TRIP: Duration = Duration::from_millis(50);
const PINGS: usize = 21;
pub const HOSTS: usize = 100;

/// The first `count` SSH hosts. The bastion has the first two names too.
pub fn host_names(count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("web-{number}")).collect()
}

pub struct Site {
    pub arena: Arena,
    pub link: Relay,
    pub lab: Lab,
}

impl Site {
    pub async fn start(peers: PathBuf) -> Self {
        let arena = Arena::start(peers).await;
        let link = slow_link(arena.sshd.port()).await;
        arena.sshd.write("known_hosts", &format!("[127.0.0.1]:{} {}", link.port(), arena.sshd.read("host.pub")));
        Self { arena, link, lab: two_hosts().round_trip(ROUND_TRIP).start().await.unwrap() }
    }

    /// Writes a configuration in which all the SSH hosts lead over the link.
    pub fn ssh_config(&self, home: &Home) -> PathBuf {
        let lines = format!("Port {}\nIdentitiesOnly yes", self.link.port());
        let block = self.arena.sshd.host_block(&host_names(HOSTS).join(" "), &lines);
        std::fs::write(home.path("ssh_config"), block).unwrap();
        home.path("ssh_config")
    }
}

pub async fn slow_link(port: u16) -> Relay {
    Relay::start(ROUND_TRIP, move || TcpStream::connect((Ipv4Addr::LOCALHOST, port))).await
}

/// The median time that one byte takes over such a link and back.
pub async fn measure_round_trip() -> Duration {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let link = slow_link(listener.local_addr().unwrap().port()).await;
    let mut near = TcpStream::connect((Ipv4Addr::LOCALHOST, link.port())).await.unwrap();
    let (mut far, _) = listener.accept().await.unwrap();
    let mut samples = Vec::new();
    for _ in 0..PINGS {
        let ping = async {
            near.write_u8(1).await.unwrap();
            let byte = far.read_u8().await.unwrap();
            far.write_u8(byte).await.unwrap();
            near.read_u8().await.unwrap()
        };
        samples.push(timed(ping).await.0);
    }
    percentile(&mut samples, 50)
}
