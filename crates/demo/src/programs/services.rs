//! Programs that control the shop's services and talk to them.

use super::{Call, Outcome, Program, not_simulated, program};
use crate::disk::ROOT;
use crate::shop::{HOSTS, NGINX_CONFIG, SYSTEM_LOG, State, formatted_time};

pub const PROGRAMS: &[Program] = &[
    program("systemctl", "l p: q full no-legend no-pager plain quiet state: type: failed", systemctl),
    program("journalctl", "a e n: o: q u: x no-pager since: until:", journalctl),
    program("curl", "f m: o: s w: S fail fail-with-body max-time: silent", curl),
    program("nginx", "T", nginx),
];

fn systemctl(call: &mut Call<'_>) -> Outcome {
    let (host, now, role) = (call.host, call.now, HOSTS[call.host].role);
    let (unit, verb) = (format!("{}.service", role.unit), call.first_operand().unwrap_or("list-units".to_owned()));
    if let Some(other) = call.operands.iter().find(|named| ![role.unit, &unit, "*.service"].contains(&named.as_str())) {
        return Err(format!("Unit {other} could not be found."));
    }
    let service = &call.shop.machines[host].service;
    let (pid, started) = (service.pid, formatted_time("%a %F %T UTC", service.started));
    let (active, detail, result, status) = match service.state {
        State::Running => ("active", "running", "success", 0),
        State::Stopped => ("inactive", "dead", "success", 3),
        State::Failed => ("failed", "failed", "exit-code", 3),
    };
    match verb.as_str() {
        "list-units" => {
            let wanted = if call.has("failed") { Some("failed".to_owned()) } else { call.value("state") };
            let units = [(unit.as_str(), active, detail), ("ssh.service", "active", "running")].into_iter();
            let shown = units
                .filter(|(_, active, detail)| wanted.as_ref().is_none_or(|state| state == active || state == detail));
            call.say_all(shown.map(|(unit, active, detail)| format!("{unit} loaded {active} {detail} {unit}")))
        }
        "show" => call.say(format_args!(
            "Id={unit}\nLoadState=loaded\nActiveState={active}\nSubState={detail}\nResult={result}\nMainPID={pid}\n\
             NRestarts=0\nExecMainStartTimestamp={started}"
        )),
        "is-active" => call.say_all((!call.has("q") && !call.has("quiet")).then_some(active)).map(|_| status),
        "status" => call
            .say(format_args!(
                "{unit}\n   Active: {active} ({detail}), started {started}\n Main PID: {pid} ({})",
                role.command
            ))
            .map(|_| status),
        "start" | "stop" | "restart" | "reload" if call.operands.is_empty() => Err("Too few arguments.".to_owned()),
        "start" | "stop" | "restart" | "reload" if call.shell.user != ROOT => {
            Err(format!("Failed to {verb} {unit}: Access denied"))
        }
        "stop" => {
            call.shop.stop(host, now);
            Ok(0)
        }
        "start" if status == 0 => Ok(0),
        "start" | "restart" | "reload" => match call.shop.start(host, now) {
            State::Running => Ok(0),
            _ => Err(format!("Job for {unit} failed. See \"journalctl -u {}\" for details.", role.unit)),
        },
        other => Err(not_simulated(format!("systemctl {other}"))),
    }
}

/// The journal is the system log. Of times, only `@SECONDS` is known, which is how `logs` gives them.
fn journalctl(call: &mut Call<'_>) -> Outcome {
    let bound = |option| {
        let seconds = call.value(option).map(|time| time.strip_prefix('@').and_then(|seconds| seconds.parse().ok()));
        let seconds = seconds.map(|seconds| seconds.ok_or_else(|| not_simulated("times other than @SECONDS; use -n")));
        Ok::<_, String>(seconds.transpose()?.map(|seconds| formatted_time("%FT%T", seconds)))
    };
    let (since, until, role) = (bound("since")?, bound("until")?, HOSTS[call.host].role);
    let is_of_unit = |line: &str, unit: &str| {
        unit.trim_end_matches(".service") == role.unit
            && (line.contains(&format!(" {}[", role.program)) || line.contains(".service"))
    };
    let unit = call.value("u");
    call.operands = vec![SYSTEM_LOG.to_owned()];
    let text = call.text()?;
    let lines = Vec::from_iter(text.lines().filter(|line| {
        unit.as_ref().is_none_or(|unit| is_of_unit(line, unit))
            && since.as_deref().is_none_or(|since| *line >= since)
            && until.as_deref().is_none_or(|until| *line < until)
    }));
    let count = call.value("n").and_then(|count| count.parse().ok()).unwrap_or(usize::MAX);
    call.say_all(&lines[lines.len().saturating_sub(count)..])
}

/// Reaches the shop's own hosts, and nothing else.
fn curl(call: &mut Call<'_>) -> Outcome {
    let url = call.first_operand()?;
    let rest = url.trim_start_matches("http://");
    let (server, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (name, port) = server.split_once(':').unwrap_or((server, "80"));
    let fail =
        |call: &mut Call<'_>, status: i32, why: String| Ok(call.complain(format_args!("({status}) {why}")).max(status));
    let host = match HOSTS.iter().position(|host| host.name == name || host.address == name) {
        Some(host) => host,
        None if name == "localhost" || name == "127.0.0.1" => call.host,
        None => return fail(call, 6, format!("Could not resolve {url}: the demo's network has only the shop's hosts")),
    };
    let answer = (HOSTS[host].role.port.to_string() == port).then(|| call.shop.request(host, path)).flatten();
    let Some((code, body)) = answer else { return fail(call, 7, format!("Failed to connect to {name} port {port}")) };
    let refusal = format!("The requested URL returned error: {code}");
    if code >= 400 && (call.has("f") || call.has("fail")) {
        return fail(call, 22, refusal);
    }
    match call.value("o").as_deref() {
        None => call.say(body)?,
        Some("/dev/null") => 0,
        Some(_) => return Err(not_simulated("saving a download")),
    };
    call.print(super::text::unescape(&call.value("w").unwrap_or_default().replace("%{http_code}", &code.to_string())))?;
    if code >= 400 && call.has("fail-with-body") { fail(call, 22, refusal) } else { Ok(0) }
}

fn nginx(call: &mut Call<'_>) -> Outcome {
    if HOSTS[call.host].role.program != "nginx" {
        return Ok(call.complain("not found").max(127));
    } else if !call.has("T") {
        return Err(not_simulated("anything but nginx -T"));
    }
    call.operands = vec![NGINX_CONFIG.to_owned()];
    let text = call.text()?;
    call.print(format!("# configuration file {NGINX_CONFIG}:\n{text}"))
}
