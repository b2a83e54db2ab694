//! Which variables can be set without changing what later commands do.

use super::arg::Arg;
use crate::words::Words;

/// Read by a shell, the loader or a common program to find, load, run or write something. Lower-case ones are zsh's.
static STEERING: [Words; 4] = [
    // Shells, and the framing that Castellan installs in them.
    Words::new(
        "_ _c* *PATH *path IFS ENV PS? RPS? *PROMPT* prompt psvar BASH* ZSH* KSH* ZLE* zle* ZDOTDIR SHELL* SHLVL HOME
         PWD OLDPWD USER USERNAME LOGNAME HOST HOSTNAME UID EUID GID EGID PPID RANDOM SRANDOM SECONDS LINENO JOBMAX
         OPTIND OPTARG HIST* hist* SAVEHIST TMOUT MAIL* *IGNORE* fignore FUNCNEST POSIXLY_CORRECT INPUTRC TERM*
         COLUMNS LINES *NULLCMD STTY ARGV0 argv TMP* TIMEFORMAT TIMEFMT REPORT* FCEDIT COMP_* READLINE_* KEY*TIMEOUT
         KEYBOARD_HACK LISTMAX PERIOD BAUD ERRNO TRY_BLOCK_* DIRSTACK* *functions *aliases commands options WATCH
         watch POSTEDIT _AST*",
    ),
    // The loader and C library.
    Words::new("LD_* DYLD_* GLIBC_* MALLOC_* GCONV* RES_* HOSTALIASES XDG_*"),
    // Conventions shared by many programs.
    Words::new(
        "*PAGER* *EDITOR VISUAL BROWSER *OPT *OPTS *OPTIONS *FLAGS *_ARGS *COMMAND* *_CMD *_EXEC* *ASKPASS* *_RSH
         *_SSH *_SHELL *HOME *_CONF* ?*CONFIG *CONFDIR *_ENDPOINT* *CREDENTIAL*_FILE *CACHE_DIR *RC *RCFILE *PRELOAD*
         *PLUGIN* *_HOOK* *_HELPER* *LOGFILE *_LOG_FILE *_LOG *_TRACE* *_PROXY *_proxy *_DIFF *_PROGRAM *_BIN
         *_BINARY",
    ),
    // Particular programs.
    Words::new(
        "LESS* MORE MAN* GROFF* GIT_* SVN_* SSH_* SUDO_* SYSTEMD_* SYSTEMCTL_* DBUS_* PYTHON* PERL* RUBY*
         NODE_COMPILE* NODE_DEBUG* NODE_ENV NODE_EXTRA* NODE_ICU* NODE_REDIRECT* NODE_REPL* NODE_TLS* NODE_V8* NPM_*
         npm_* PIP_* PHP* LUA_* ERL_* JAVA* JRE* JDK* CATALINA_* GO????* CARGO* RUST* OPENSSL* SSL* CURL_* WGET*
         TAR_* TAPE GZIP BZIP BZIP2 XZ_* ZIP* UNZIP* ZSTD* GREP EGREP FGREP DIFF CMP AWK* MAWK* GAWK* RIPGREP*
         DOCKER_* COMPOSE_* CONTAINER?_* CONTAINER_CONNECTION CONTAINER_HOST CONTAINER_RUNTIME* CONTAINER_SSHKEY
         HELM_* KUBECTL_* KUBERNETES_* KUBECACHEDIR CLOUDSDK_* AZURE_EXTENSION_* VAULT_*ADDR CONSUL_HTTP_ADDR
         NOMAD_ADDR LIBVIRT_* VIRSH_* RCLONE_* RSYNC_* PGBACKREST_* ANSIBLE_* TF_* APT_* DPKG_* RPM_* LVM_* ZPOOL_*
         CEPH_* RESTIC_* BORG_* PBS_* OS_*_URL GOVC_URL MODPROBE* XTABLES* PSQL* PGSERVICEFILE MYSQL_TEST_LOGIN_FILE
         MYSQL_GROUP_SUFFIX LIBMYSQL* TNS_ADMIN S_TIME* BLKID_* TIME",
    ),
];

const PAGERS: &[&str] = &["PAGER", "GIT_PAGER", "SYSTEMD_PAGER", "MANPAGER", "PSQL_PAGER", "AWS_PAGER"];

/// A kubeconfig can name a program to run. These are the places that kubernetes.rules allows for `--kubeconfig`.
static KUBECONFIG_PLACES: Words = Words::new("/etc/* /var/lib/* */.kube/* ~/kubeconfig* /root/kubeconfig*");

pub(super) fn is_harmless(name: &str, value: &Arg) -> bool {
    if name == "KUBECONFIG" {
        let trusted = |path: &str| !path.contains("..") && KUBECONFIG_PLACES.matches(path);
        return value.literal().is_some_and(|paths| paths.split(':').all(trusted));
    }
    if name == "PGCLIENTENCODING" {
        return value
            .literal()
            .is_some_and(|encoding| matches!(&*encoding.to_ascii_lowercase(), "utf8" | "utf-8" | "latin1"));
    }
    // This value trusts nobody, so it can only make a connection fail.
    if name == "SSL_CERT_FILE" && value.is("/dev/null") {
        return true;
    }
    if PAGERS.contains(&name) {
        return value.is("") || value.is("cat");
    }
    // Other multi-byte encodings let a character swallow a following backslash or quote.
    if name == "LANG" || name.starts_with("LC_") {
        let utf8 =
            |locale: &str| locale.to_ascii_lowercase().replace('-', "").ends_with(".utf8") && !locale.contains('/');
        return value.literal().is_some_and(|locale| matches!(locale, "" | "C" | "POSIX" | "en_US") || utf8(locale));
    }
    if matches!(name, "COLUMNS" | "LINES" | "SYSTEMD_COLORS") {
        return value.is_number();
    }
    name == "S_TIME_FORMAT" || !STEERING.iter().any(|patterns| patterns.matches(name))
}
