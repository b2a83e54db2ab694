//! A network between test hosts. It has no link to this machine's own.

use tokio::process::Command;

use super::{PATH, TestHost, succeeded};

impl TestHost {
    /// Gives each host an `eth0` with its address in one /24, and the others' names. The first holds the switch.
    pub async fn connect(hosts: &[(&Self, &str)]) {
        let switch = hosts[0].0;
        switch.run("ip link add name switch up type bridge").await;
        let names: String = hosts.iter().map(|(host, address)| format!("{address} {}\n", host.name)).collect();
        for (number, (host, address)) in hosts.iter().enumerate() {
            // This enters only the switch's network, so that it can name the other host's by a process of this machine.
            let cable = format!(
                "link add name port{number} up master switch type veth peer name eth0 netns {}",
                host.namespaces.0.id()
            );
            let mut command = Command::new("nsenter");
            command.arg(format!("--net={}", switch.namespaces.path("ns/net").display()));
            command.arg("ip").args(cable.split(' ')).env_clear().env("PATH", PATH);
            succeeded(&cable, command.output().await.unwrap());
            host.write("/etc/hosts", format!("127.0.0.1 localhost\n{names}")).await;
            host.run(&format!("ip address add {address}/24 dev eth0; ip link set eth0 up")).await;
        }
    }
}
