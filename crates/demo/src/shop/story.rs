//! The shop as the demo finds it: 25 minutes ago, a deployment left one storefront host with a typo in its pool's size.

use super::{APP, APP_CONFIG, BALANCER, HOSTS, KERNEL, Shop, USERS, home, hosts_with, passwd_line};
use crate::disk::{Entry, ROOT};

const ODD_HOST: usize = 2;
const MINUTE: i64 = 60;
const UPTIME: i64 = ((41 * 24 + 3) * 60 + 7) * MINUTE;
const TYPO_AGE: i64 = 25 * MINUTE;

impl Shop {
    /// `now` is in seconds since 1970.
    pub fn new(now: i64) -> Self {
        let mut shop = Self { began: now, machines: Default::default() };
        (0..HOSTS.len()).for_each(|host| shop.install(host));
        // The apps start last, since they need the database.
        for host in (0..HOSTS.len()).filter(|host| HOSTS[*host].role != &APP).chain(hosts_with(&APP)) {
            shop.start(host, shop.booted());
        }
        shop.make_typo(now - TYPO_AGE);
        for minutes_ago in [18, 9, 2] {
            shop.log_checkouts(now - minutes_ago * MINUTE);
        }
        shop
    }

    pub(crate) fn booted(&self) -> i64 {
        self.began.saturating_sub(UPTIME)
    }

    pub(crate) fn last_login(&self, host: usize) -> Option<(&'static str, i64)> {
        (host == ODD_HOST).then_some(("deploy", self.began.saturating_sub(TYPO_AGE + MINUTE)))
    }

    fn install(&mut self, host: usize) {
        let (booted, role) = (self.booted(), HOSTS[host].role);
        let accounts: String = USERS.iter().filter_map(|(user, _)| Some(passwd_line(user)? + "\n")).collect();
        let groups: String = USERS.iter().map(|(user, id)| format!("{user}:x:{id}:\n")).collect();
        let calm = "some avg10=0.00 avg60=0.00 avg300=0.00 total=0\n";
        let files = [
            (role.config_path, role.config),
            ("/etc/fstab", "/dev/sda1 / ext4 defaults 0 1\n"),
            ("/etc/group", &groups),
            ("/etc/hostname", &format!("{}\n", HOSTS[host].name)),
            ("/etc/hosts", "127.0.0.1 localhost\n"),
            ("/etc/os-release", "PRETTY_NAME=\"Shop Linux 1 (simulated)\"\nID=shop\nVERSION_ID=\"1\"\n"),
            ("/etc/passwd", &accounts),
            ("/etc/resolv.conf", "nameserver 203.0.113.1\n"),
            ("/proc/loadavg", "0.31 0.28 0.25 1/118 2201\n"),
            ("/proc/pressure/cpu", calm),
            ("/proc/pressure/io", calm),
            ("/proc/pressure/memory", calm),
            ("/proc/self/mountinfo", "22 1 8:1 / / rw,relatime - ext4 /dev/sda1 rw\n"),
            ("/proc/sys/kernel/osrelease", &format!("{KERNEL}\n")),
            ("/proc/uptime", &format!("{UPTIME}.00 {UPTIME}.00\n")),
            ("/proc/vmstat", "oom_kill 0\n"),
            ("/var/log/dpkg.log", ""),
            ("/var/log/dpkg.log.1", ""),
        ];
        let disk = &mut self.machines[host].disk;
        for (path, text) in files {
            disk.install(path, Entry::file(ROOT, booted, text));
        }
        for (user, _) in USERS {
            disk.install(&home(user), Entry::folder(user, booted));
        }
        for (path, mode) in
            [("/tmp", 0o1777), ("/var/tmp", 0o1777), ("/usr/local/etc", 0o755), ("/var/spool/cron", 0o755)]
        {
            disk.install(path, Entry { mode, ..Entry::folder(ROOT, booted) });
        }
    }

    fn make_typo(&mut self, time: i64) {
        let config = APP.config.replace("pool_size = 20", "pool_size = 2");
        self.machines[ODD_HOST].disk.install(APP_CONFIG, Entry::file(ROOT, time, config));
        self.log(ODD_HOST, time, "sudo", &format!("deploy : USER=root ; COMMAND=/usr/bin/vi {APP_CONFIG}"));
        self.start(ODD_HOST, time + 20);
    }

    /// One customer on each storefront host tries to pay.
    fn log_checkouts(&mut self, time: i64) {
        for (app, time) in hosts_with(&APP).zip((time..).step_by(7)) {
            let Some(trouble) = self.trouble(app) else {
                self.log_as_service(app, time, "INFO POST /checkout 200");
                continue;
            };
            self.log_as_service(app, time, &format!("ERROR POST /checkout 503 {trouble}"));
            for balancer in hosts_with(&BALANCER) {
                self.log_as_service(
                    balancer,
                    time + 1,
                    &format!("ERROR POST /checkout 503 from {}:8080", HOSTS[app].address),
                );
            }
        }
    }
}
