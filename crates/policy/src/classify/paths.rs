//! What a path or name stands for: a disk, a system directory, a credential file.

use super::arg::{ANY, Arg, Spread, Truth};
use crate::path::components;
use crate::rules::model::Class;
use crate::wildcard::Syntax;
use crate::words::Words;

static DEVICES: Words = Words::new(
    "sd hd vd xvd nvme mmcblk md dm- mapper/ disk loop rbd drbd dasd nbd zvol/ mem kmem port root pmem bcache cciss/
     oracleasm/ emcpower mtd st0 nst0",
);
const NOT_VOLUME_GROUPS: &[&str] = &["shm", "pts", "fd", "tcp", "udp", "mqueue", "hugepages", "input", "snd", "net"];

/// Trees in which every directory matters, down to this many components.
static SYSTEM_TREES: [(usize, Words); 5] = [
    (2, Words::new("/etc /bin /sbin /lib64 /usr /var /home /srv /opt")),
    (3, Words::new("/lib /usr/local /usr/lib /var/www /var/spool /var/backups /mnt /backup /backups /sapmnt /db2")),
    (4, Words::new("/boot /data /oracle")),
    (5, Words::new("/usr/sap /var/lib /hana /u01 /u02")),
    (6, Words::new("/var/lib/postgresql /var/lib/pgsql /var/opt")),
];
/// Directory names that hold the only copy of something, wherever they are.
static DATA_NAMES: Words =
    Words::new("data *_data *-data pgdata db wal backup backups volumes repositories uploads .git");
static SCRATCH: Words = Words::new("tmp temp cache *.log *.tmp *.bak *.old *.pid *.lock *.trc lists");

/// Directories that a build or an installer fills again.
static REBUILT: Words = Words::new("node_modules __pycache__ build dist target venv .venv shm *cache *tmp tmp.*");

static VITAL: Words = Words::new(
    "/etc/passwd /etc/shadow /etc/group /etc/gshadow /etc/sudoers /etc/fstab /etc/crypttab /etc/ssh/sshd_config
     /etc/ssh/ssh_host_*key /etc/pam.d/* /etc/ld.so.* /etc/nsswitch.conf /boot/* /bin/* /sbin/* /usr/bin/*
     /usr/sbin/* /lib*.so* /usr/lib*.so* /proc/sysrq-trigger /sys/power/state /sys/*/device/delete /sys/*/remove
     /sys/firmware/efi/* /var/lib/mysql/* /var/lib/etcd/* /var/lib/mongo*/* /hana/data/* /hana/log/* */pg_wal*
     */pg_xlog* */pg_control */ibdata* */ib_logfile* *.ibd *.dbf */oradata/* */sapdata*",
);

static SECRET_NAMES: Words = Words::new(
    "id_rsa* id_dsa* id_ecdsa* id_ed25519* ssh_host_*key *.key *key.pem privkey* *.p12 *.pfx *.jks *.keystore
     *.keytab *.kdbx *.ppk *.pse .env .env.* .netrc .pgpass .my.cnf .mylogin.cnf .git-credentials .npmrc .pypirc
     .vault-token .htpasswd htpasswd .s3cfg .boto .erlang.cookie credentials credentials.* *secrets.json secrets.y*ml
     *.keyring *.tfstate cwallet.sso SSFS_* kubeconfig shadow shadow- gshadow gshadow-",
);
static SECRET_PATHS: Words = Words::new(
    "/etc/shadow* /etc/security/opasswd /etc/mysql/debian.cnf /etc/kubernetes/*.conf /etc/rancher/*/*.yaml
     /etc/ssl/private* /etc/pki/*/private* /etc/wireguard* /etc/pve/priv* /var/lib/rancher/*/server/*token
     /etc/ipsec.secrets /etc/ppp/*-secrets /etc/NetworkManager/system-connections* */run/secrets* /proc/*/environ
     /proc/*/mem /proc/kcore /dev/mem *.ssh *.ssh/* *.gnupg *.gnupg/* *.aws *.aws/* *.azure/* *.kube *.kube/config*
     *.docker/config.json *.config/gcloud*",
);
static PUBLIC_NAMES: Words = Words::new("*.pub known_hosts* authorized_keys* *.example *.sample");

static LIFELINES: Words = Words::new(
    "ssh sshd dropbear network networking NetworkManager systemd-networkd wicked systemd init dbus systemd-logind",
);

/// Resolves `.`, `..` and repeated slashes; a relative path is placed under `directory` when that is known.
pub(super) fn normalise(path: &str, directory: &str) -> String {
    let base = if path.starts_with(['/', '~', ANY]) { "" } else { directory };
    let whole = if base.is_empty() { path } else { &[base, path].join("/") };
    let root = if path.starts_with('/') || base.starts_with('/') { "/" } else { "" };
    format!("{root}{}", components(whole).join("/"))
}

fn is_device(path: &str) -> bool {
    path.strip_prefix("/dev/").is_some_and(|name| {
        DEVICES.list().iter().any(|prefix| name.starts_with(prefix))
            || name.starts_with([ANY, '*'])
            || name.split_once('/').is_some_and(|(group, _)| !NOT_VOLUME_GROUPS.contains(&group))
    })
}

pub(crate) fn is_vital(path: &str) -> bool {
    is_device(path) || (VITAL.matches(path) && !SCRATCH.matches(path.rsplit('/').next().unwrap_or_default()))
}

fn is_system(written: &str, path: &str) -> bool {
    // An empty variable turns `$DIR/` and `$DIR/*` into the root.
    if matches!(written.strip_prefix(ANY), Some("/" | "/*")) {
        return true;
    }
    let whole = path.strip_suffix("/*").or_else(|| path.strip_suffix("/.*")).unwrap_or(path);
    let depth = whole.matches('/').count();
    let name = whole.rsplit('/').next().unwrap_or_default();
    let under = |tree: &&str| whole.strip_prefix(*tree).is_some_and(|rest| rest.starts_with('/'));
    let top =
        (whole.is_empty() && path.starts_with('/')) || (depth == 1 && whole.starts_with('/') && !name.contains('.'));
    let home = whole.starts_with('~') && depth == 0;
    let holds_data = depth > 0 && DATA_NAMES.matches(name);
    let in_tree = !name.contains('.')
        && SYSTEM_TREES.iter().any(|(reach, trees)| depth <= *reach && trees.list().iter().any(under));
    is_vital(path)
        || name == ".ssh"
        || ((top || home || in_tree || holds_data) && !whole.split('/').any(|part| SCRATCH.matches(part)))
}

fn has_scratch_part(path: &str) -> bool {
    path.split('/').any(|part| SCRATCH.matches(part) || REBUILT.matches(part))
}

/// The path itself names a scratch, cache or build directory. An earlier `cd` is no proof, since it may have failed.
pub(super) fn is_scratch(arg: &Arg) -> bool {
    arg.spread != Spread::Arbitrary && has_scratch_part(&normalise(&arg.text, ""))
}

/// A path that is written out from the root or a home, and lies in no scratch or build directory.
fn is_kept(path: &str) -> bool {
    path.starts_with(['/', '~']) && !has_scratch_part(path)
}

pub(super) fn is_secret(arg: &Arg, directory: &str) -> bool {
    let plain = directory.is_empty() && !arg.text.contains(['/', '.', '_']);
    if plain && arg.text != "credentials" {
        return false;
    }
    let path = normalise(&arg.text, directory);
    let name = path.rsplit('/').next().unwrap_or_default();
    // A glob counts when it aims at the file (`/etc/sha*`), not when it merely covers it (`/etc/*`).
    let aimed = || {
        let pattern: String = path.split('[').next().unwrap_or_default().into();
        let pattern = if pattern.len() < path.len() { pattern + "*" } else { pattern };
        name.len() > 2
            && path.starts_with('/')
            && ["/etc/shadow", "/etc/gshadow"].iter().any(|secret| Syntax::Rule.matches(&pattern, secret))
    };
    is_credential(&path) || (arg.glob && aimed() && !is_public(&path))
}

pub(crate) fn is_credential(path: &str) -> bool {
    (SECRET_NAMES.matches(path.rsplit('/').next().unwrap_or_default()) || SECRET_PATHS.matches(path))
        && !is_public(path)
}

fn is_public(path: &str) -> bool {
    PUBLIC_NAMES.matches(path.rsplit('/').next().unwrap_or_default()) || path.ends_with(".ssh/config")
}

pub(super) fn is_discard(arg: &Arg) -> bool {
    matches!(arg.literal(), Some("/dev/null" | "/dev/stdout" | "/dev/stderr" | "/dev/fd/1" | "/dev/fd/2"))
}

pub(super) fn in_class(class: Class, arg: &Arg, directory: &str) -> Truth {
    let path = || normalise(&arg.text, directory);
    let certain = match class {
        Class::Number => arg.is_number(),
        Class::Device => is_device(&path()),
        Class::System => !arg.text.is_empty() && is_system(&arg.text, &path()),
        Class::Anything => arg.spread == Spread::Arbitrary && arg.text.chars().all(|c| c == ANY),
        Class::Kept => is_kept(&path()),
        Class::Vital => is_vital(&path()),
        Class::Secret => is_secret(arg, directory),
        Class::Discard => arg.is("-") || is_discard(arg),
        Class::Lifeline => {
            LIFELINES.list().contains(&arg.text.trim_end_matches(".service").trim_end_matches(".socket"))
        }
    };
    Truth::of(certain, arg.literal().is_none())
}
