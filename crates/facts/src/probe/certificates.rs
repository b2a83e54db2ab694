//! When certificates expire: those under `/etc`, and those that nginx or Apache name elsewhere.

use castellan_policy::{Classifier, Risk};

use super::answers::{
    Answers, Finding, Resolved, commands_over, denied_paths, found, is_typeable_path, needs_root, unknown, walk_failure,
};
use super::{Fact, kernel};
use crate::inventory::Certificate;
use crate::parse::{columns, iso_time, seconds_since_1970};
use crate::text::{NAMES, distinct, line, list};
use crate::{Ran, Reason};

/// Other links lead to the authorities that the host trusts.
pub const FILES: &str =
    r"LC_ALL=C find /etc -xdev \( -type f -o -path '*/live/*' \) \( -name '*.crt' -o -name '*.pem' -o -name '*.cer' \)";
const SERVED: &str = r"grep -rhsE '^\s*(ssl_certificate|SSLCertificateFile)\s' /etc/nginx /etc/apache2 /etc/httpd";
/// OpenSSL 3 otherwise loads the system's trusted certificates for each file, which takes most of its time.
const FIND: &str = "LC_ALL=C SSL_CERT_FILE=/dev/null find";
const READ: &str = r" -prune -print -exec openssl x509 -noout -enddate -subject -in {} \;";
/// Keys, lists of trusted authorities, and certificates that have been replaced.
const NOT_THE_HOSTS: [&str; 10] = [
    "key.",
    "privkey",
    "dhparam",
    "ca-certificates",
    "ca-bundle",
    "/ca-trust/",
    "/fwupd",
    "/archive/",
    "/csr/",
    "/keys/",
];
/// Each takes a run of `openssl`.
const MAX_FILES: usize = 40;

pub fn certificates(answers: &Answers) -> Resolved {
    let [files, served, date] = answers.each([FILES, SERVED, kernel::DATE])?;
    let is_path = |row: &str| row.starts_with('/');
    let failure = walk_failure(files, is_path);
    let Some((now, _)) = kernel::host_time(date) else { return unknown(date) };
    let served = served.output.lines().filter_map(columns).map(|([_, path], _)| path.trim_matches([';', '"', '\'']));
    let served = served.filter(|path| is_path(path) && !path.contains('$'));
    let is_own = |path: &&str| is_path(path) && !NOT_THE_HOSTS.iter().any(|part| path.contains(part));
    let is_chain = |path: &&str| path.contains("/live/") && path.ends_with("chain.pem");
    let paths = distinct(served.chain(files.output.lines().filter(is_own).filter(|path| !is_chain(path))));
    if let Some(reason) = failure.clone().filter(|_| paths.is_empty()) {
        return Ok((files.clone(), Finding::Unknown(reason)));
    }
    // A file that may also hold a private key is not for a survey to open.
    let classifier = Classifier::default();
    let may_open = |path: &str| {
        let commands = commands_over(FIND, [path], READ);
        is_typeable_path(path) && commands.iter().all(|command| classifier.classify(command).risk == Risk::Read)
    };
    let (mut opened, mut left) = (Vec::new(), Vec::new());
    for path in paths {
        if opened.len() < MAX_FILES && may_open(path) { opened.push(path) } else { left.push(path) }
    }
    let read = answers.all(&commands_over(FIND, opened.iter().copied(), READ))?;
    let lacks_openssl = |ran: &Ran| ["find: 'openssl'", "find: openssl"].iter().any(|said| ran.output.contains(said));
    if let Some(&ran) = read.iter().find(|ran| lacks_openssl(ran)) {
        return Ok((ran.clone(), Finding::Unknown("openssl is not installed".to_owned().into())));
    }

    let (mut certificates, mut denied) = (Vec::<Certificate>::new(), Vec::from_iter(denied_paths(&files.output)));
    let mut path = "";
    for row in read.iter().flat_map(|ran| ran.output.lines()) {
        if opened.contains(&row) {
            path = row;
        } else if let Some(end) =
            row.strip_prefix("notAfter=").and_then(|end| seconds_since_1970("%b %d %H:%M:%S %Y GMT", end))
        {
            let (path, days_left) = (line(path, 255), (end - now).div_euclid(86_400));
            certificates.push(Certificate { path, subject: None, not_after: iso_time(end), days_left });
        } else if let (Some(subject), Some(last)) = (row.strip_prefix("subject="), certificates.last_mut()) {
            last.subject.get_or_insert_with(|| line(subject.trim(), 200));
        } else if row.contains("Permission denied") {
            denied.push(denied_paths(row).next().filter(|_| row.starts_with("find: ")).unwrap_or(path));
        }
    }
    certificates.sort_by_key(|certificate| certificate.days_left);
    let interrupted = read.iter().find(|ran| ran.interruption().is_some()).map(|ran| ran.complaint());
    let left = (!left.is_empty()).then(|| {
        let cause = format!("files that may hold a private key, and any past the first {MAX_FILES}, are not opened");
        Reason::new(cause, &list(left.iter().map(|path| line(path, 255)), NAMES))
    });
    let gap = failure.or(interrupted).or(needs_root(&distinct(denied))).or(left);
    found(read.first().unwrap_or(&files), Fact::Certificates(certificates), gap)
}
