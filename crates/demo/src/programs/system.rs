//! Programs that describe a simulated host: its name, users, memory, disks, processes and sockets.

use super::{Call, Outcome, Program, not_simulated, program};
use crate::shop::{HOSTS, KERNEL, formatted_time, passwd_line, user_id};

pub const PROGRAMS: &[Program] =
    &[
        program("hostname", "f s", |call| call.say(HOSTS[call.host].name)),
        program("uname", "a m n r s", uname),
        program("whoami", "", |call| call.say(call.shell.user.clone())),
        program("id", "g n u G", id),
        program("getent", "", getent),
        program("env", "", env),
        program("date", "u", date),
        program("uptime", "", uptime),
        program("nproc", "", |call| call.say(4)),
        program("free", "h m", free),
        program("df", "h i P", df),
        program("ip", "o", ip),
        program("ss", "a l n p t", sockets),
        program("ps", "e f o:", processes),
        // No simulated process holds a deleted file, and lsof exits with 1 when it finds none.
        program("lsof", "n w F: P", |call| {
            if call.operands == ["+L1"] { Ok(1) } else { Err(not_simulated("lsof without +L1")) }
        }),
        program("last", "n: w F", last),
        program("dpkg-query", "f: W", packages),
        program("crontab", "l", |call| Err(format!("no crontab for {}", call.shell.user))),
    ];

fn uname(call: &mut Call<'_>) -> Outcome {
    let parts = [("s", "Linux"), ("n", HOSTS[call.host].name), ("r", KERNEL), ("m", "x86_64")];
    let is_wanted = |option: &str| call.has(option) || call.has("a") || (option == "s" && call.options.is_empty());
    let wanted = Vec::from_iter(parts.into_iter().filter(|(option, _)| is_wanted(option)).map(|(_, part)| part));
    call.say(wanted.join(" "))
}

fn id(call: &mut Call<'_>) -> Outcome {
    let user = call.first_operand().unwrap_or(call.shell.user.clone());
    let id = user_id(&user).ok_or(format!("'{user}': no such user"))?;
    match call.options.is_empty() {
        true => call.say(format_args!("uid={id}({user}) gid={id}({user}) groups={id}({user})")),
        false if call.has("n") => call.say(user),
        false => call.say(id),
    }
}

fn getent(call: &mut Call<'_>) -> Outcome {
    match &call.operands[..] {
        [table, user] if table == "passwd" => passwd_line(user).map_or(Ok(2), |line| call.say(line)),
        _ => Err(not_simulated("anything but getent passwd USER")),
    }
}

fn env(call: &mut Call<'_>) -> Outcome {
    if !call.operands.is_empty() {
        return Err(not_simulated("env with arguments"));
    }
    let shown = call.shell.variables.iter().filter(|(name, _)| !name.starts_with('_') && !name.starts_with("PS"));
    call.say_all(shown.map(|(name, value)| format!("{name}={value}")))
}

fn date(call: &mut Call<'_>) -> Outcome {
    let format = call.first_operand().unwrap_or("+%a %b %e %T UTC %Y".to_owned());
    call.say(formatted_time(format.strip_prefix('+').ok_or_else(|| not_simulated("setting the time"))?, call.now))
}

fn uptime(call: &mut Call<'_>) -> Outcome {
    let time = formatted_time("%T", call.now);
    call.say(format_args!(" {time} up 41 days,  3:07,  1 user,  load average: 0.31, 0.28, 0.25"))
}

fn free(call: &mut Call<'_>) -> Outcome {
    let size = |mebibytes: u32| match call.has("h") {
        true => format!("{mebibytes}Mi"),
        false => (if call.has("m") { mebibytes } else { mebibytes * 1024 }).to_string(),
    };
    let figures: String =
        [7950, 2140, 3310, 12, 2500, 5810].map(|mebibytes| format!("{:>12}", size(mebibytes))).concat();
    call.say("               total        used        free      shared  buff/cache   available")?;
    call.say(format_args!("Mem:    {figures}\nSwap:              0           0           0"))
}

fn df(call: &mut Call<'_>) -> Outcome {
    call.say(match call.has("i") {
        true => "Filesystem  Inodes  IUsed   IFree IUse% Mounted on\n/dev/sda1  2621440 104857 2516583    4% /",
        false => "Filesystem  Size  Used Avail Use% Mounted on\n/dev/sda1    40G   13G   27G  33% /",
    })
}

fn ip(call: &mut Call<'_>) -> Outcome {
    let address = HOSTS[call.host].address;
    match call.first_operand()?.as_str() {
        "a" | "addr" | "address" => call.say(format_args!(
            "1: lo    inet 127.0.0.1/8 scope host lo\n2: eth0    inet {address}/24 scope global eth0"
        )),
        "r" | "route" => call.say("default via 203.0.113.1 dev eth0"),
        "neigh" => call.say("203.0.113.1 dev eth0 lladdr 00:00:5e:00:53:01 REACHABLE"),
        other => Err(not_simulated(format!("ip {other}"))),
    }
}

fn sockets(call: &mut Call<'_>) -> Outcome {
    let (host, shop) = (&HOSTS[call.host], &*call.shop);
    let process = format!("users:((\"{}\",pid={},fd=6))", host.role.program, shop.machines[call.host].service.pid);
    let mut rows = vec!["State  Recv-Q Send-Q Local Address:Port Peer Address:Port Process".to_owned()];
    if call.has("l") || call.has("a") {
        rows.push("LISTEN 0      128    0.0.0.0:22 0.0.0.0:* users:((\"sshd\",pid=412,fd=3))".to_owned());
        rows.extend(
            shop.is_running(call.host)
                .then(|| format!("LISTEN 0      511    0.0.0.0:{} 0.0.0.0:* {process}", host.role.port)),
        );
    }
    for ((from, to), port) in shop.connections().into_iter().zip(40_000..).filter(|_| !call.has("l")) {
        let client = format!("{}:{port}", HOSTS[from].address);
        let server = format!("{}:{}", HOSTS[to].address, HOSTS[to].role.port);
        rows.extend((from == call.host).then(|| format!("ESTAB  0      0      {client} {server} {process}")));
        rows.extend((to == call.host).then(|| format!("ESTAB  0      0      {server} {client} {process}")));
    }
    call.say_all(rows)
}

fn processes(call: &mut Call<'_>) -> Outcome {
    let (role, service, booted) = (HOSTS[call.host].role, &call.shop.machines[call.host].service, call.shop.booted());
    let mut all =
        vec![(1, "root", "systemd", "/sbin/init", booted), (412, "root", "sshd", "/usr/sbin/sshd -D", booted)];
    all.extend(call.shop.is_running(call.host).then_some((
        service.pid,
        role.user,
        role.program,
        role.command,
        service.started,
    )));
    let columns = call.value("o").unwrap_or("user,pid,%cpu,%mem,etime,args".to_owned());
    call.say(Vec::from_iter(columns.split(',').map(|name| format!("{:9}", name.to_uppercase()))).join(" ").trim_end())?;
    for (pid, user, program, command, started) in all {
        let age = call.now.saturating_sub(started).max(0);
        let cell = |column: &str| {
            let cell = match column {
                "pid" => pid.to_string(),
                "ppid" => u32::from(pid > 1).to_string(),
                "user" => user.to_owned(),
                "%cpu" | "%mem" => (if program == role.program { "6.2" } else { "0.1" }).to_owned(),
                "stat" => "Ss".to_owned(),
                "etimes" => age.to_string(),
                "etime" => format!("{}-{}", age / 86_400, formatted_time("%T", age)),
                "comm" => program.to_owned(),
                "args" | "cmd" | "command" => command.to_owned(),
                other => return Err(not_simulated(format!("the column {other}"))),
            };
            Ok(format!("{cell:9}"))
        };
        call.say(columns.split(',').map(cell).collect::<Result<Vec<_>, _>>()?.join(" ").trim_end())?;
    }
    Ok(0)
}

fn last(call: &mut Call<'_>) -> Outcome {
    let login = call.shop.last_login(call.host);
    call.say_all(
        login.map(|(user, time)| format!("{user}  pts/0  198.51.100.7  {}", formatted_time("%a %b %e %T %Y", time))),
    )
}

fn packages(call: &mut Call<'_>) -> Outcome {
    let state = if call.has("f") { "ii  " } else { "" };
    let all = ["openssh-server 1:9.2p1-2", "systemd 252.30-1", HOSTS[call.host].role.package];
    call.say_all(all.map(|package| format!("{state}{package}")))
}
