//! Lines in which only its place says that a field is a secret: `.pgpass`, `chap-secrets`, `snmpd.conf` and their like.

use super::extent::Extent;
use super::harmless::is_file_name;
use super::line;
use super::names::Certainty;
use super::scan::{MAX_WORD_BYTES, Scan, Text, is_blank, is_key, is_line_end, is_quote, is_visible, is_word};
use super::site::Site;
use super::value::{Shape, Surroundings, Then, Value};
use super::words::Words;

/// The most flags of a Redis user before its password.
const MAX_REDIS_FLAGS: usize = 4;

static DIRECTIVES: Words<16> = Words::new("com2sec com2sec6 trapsink trap2sink informsink incominguser outgoinguser");

#[derive(Clone, Copy)]
pub(super) enum Row {
    /// `host:port:database:user:secret`.
    Pgpass,
    /// PgBouncer's `"user" "secret"`, and PPP's `"user" "server" "secret"`.
    QuotedUser,
    /// `user server secret address`.
    Ppp,
    /// Postfix's `[relay]:587 user:secret`.
    MailRelay,
    /// `user name on >secret`.
    RedisUser,
    /// `login=user:secret`.
    SquidLogin,
    /// `$USER3$=secret`.
    NagiosMacro,
    /// `user : EAP "secret"`.
    Ipsec,
    /// `rabbitmqctl add_user name secret`.
    RabbitUser,
    /// `:ommysql:host,database,user,secret;template`.
    RsyslogDatabase,
    /// upsmon's `MONITOR ups@host 1 user secret primary`.
    UpsMonitor,
    /// Kafka's `user_name="secret"`.
    JaasUser,
    /// Monit's `allow user:secret`, and Asterisk's `register => user:secret@host`.
    Login,
    /// `1 MD5 secret`, as NTP and routers number their keys.
    NumberedKey,
    /// A field that holds a secret although its name does not say so.
    Field,
    /// A directive of `snmpd.conf` or of an iSCSI target, whose secret follows so many words.
    Directive(u8),
    /// `createUser name SHA secret AES secret`.
    SnmpUser,
    /// The lines after `-----BEGIN OpenVPN Static key V1-----`.
    OpenVpnKey,
}

impl Row {
    /// The secret in the line whose trigger ends at `end`.
    pub fn secret(self, site: &mut Site<'_, '_>, end: usize) -> Scan<Option<Value>> {
        let (text, trigger) = (site.text, site.trigger);
        match self {
            Self::Pgpass => pgpass(site, end),
            // In a command, each of these is a program and its arguments.
            Self::QuotedUser | Self::Ppp | Self::OpenVpnKey if site.is_command() => Ok(None),
            Self::QuotedUser => quoted_user(site, end - 1),
            Self::Ppp => ppp(site, end),
            Self::MailRelay => mail_relay(site),
            Self::RedisUser => redis_user(site, end),
            Self::SquidLogin if is_blank(text.before(trigger)) => after_user(site, end),
            Self::NagiosMacro => {
                let Some(start) = text.after_any(text.skip(end, 2, |byte| byte.is_ascii_digit())?, &["$="])? else {
                    return Ok(None);
                };
                Value::at(text, start, Extent::Line, site.around(), Certainty::Doubtful)
            }
            Self::Ipsec if text.holding(end).after_any(end, &["\"", "0s", "0x"])?.is_some() => {
                site.secret(end, Extent::Word)
            }
            Self::RabbitUser if line::word_before(text, trigger).1 == b"rabbitmqctl" => argument(site, end, 1),
            Self::RsyslogDatabase => rsyslog_database(site),
            Self::UpsMonitor => ups_monitor(site, end),
            Self::JaasUser => jaas_user(site, end),
            Self::Directive(words) => {
                let start = line::name_start(text, trigger);
                let is_directive =
                    line::start(text, start).is_some() && DIRECTIVES.has(text.run(start, MAX_WORD_BYTES, is_word)?);
                if is_directive { argument(site, text.skip_word(start)?, words) } else { Ok(None) }
            }
            // An IPv6 address has colons too.
            Self::Login
                if !text.run(end, MAX_WORD_BYTES, is_word)?.iter().all(u8::is_ascii_hexdigit)
                    || text.follows(end, &["=> "]) =>
            {
                let ends_another_word = is_word(text.before(trigger)) && text.follows(end, &["allow "]);
                if ends_another_word { Ok(None) } else { after_user(site, end) }
            }
            Self::NumberedKey => {
                let (start, number) = line::word_before(text, trigger);
                let is_numbered =
                    is_blank(text.before(trigger)) && !number.is_empty() && number.iter().all(u8::is_ascii_digit);
                let is_key = is_numbered && (line::start(text, start).is_some() || text.follows(start, &["key "]));
                if is_key { Value::at(text, end, Extent::Word, site.around(), Certainty::Doubtful) } else { Ok(None) }
            }
            Self::Field => match text.after_any(end - 1, &["=", "n="])? {
                Some(start) => site.secret(start, Extent::Word),
                None => Ok(None),
            },
            Self::SnmpUser if text.bytes[trigger..].starts_with(b"createUser") => {
                let user = after_options(text, text.skip_blanks(end)?)?;
                if text.after_any(text.skip_word(user)?, &["MD5", "SHA"])?.is_none() {
                    return Ok(None);
                }
                let then = if site.is_command() { Then::Nothing } else { Then::Privacy(site.around()) };
                Ok(argument(site, user, 2)?.map(|value| Value { then, ..value }))
            }
            Self::OpenVpnKey if text.follows(trigger, &["-----BEGI"]) => Ok(Some(Value::before(
                text.skip(end, MAX_WORD_BYTES, |byte| is_word(byte) || byte == b' ')?,
                Then::KeyLine,
            ))),
            Self::SquidLogin | Self::Ipsec | Self::RabbitUser | Self::Login | Self::SnmpUser | Self::OpenVpnKey => {
                Ok(None)
            }
        }
    }
}

/// The word after options such as `-e ENGINE` at `start`.
fn after_options(text: Text<'_>, start: usize) -> Scan<usize> {
    if text.at(start)? == b'-' { text.skip_word(text.skip_word(start)?) } else { Ok(start) }
}

/// The argument that follows so many `words` from `start` on.
fn argument(site: &mut Site<'_, '_>, start: usize, words: u8) -> Scan<Option<Value>> {
    let text = site.text;
    let mut next = after_options(text, text.skip_blanks(start)?)?;
    for _ in 0..words {
        next = text.skip_word(next)?;
    }
    let passed = text.bytes.get(start..next).unwrap_or_default();
    if passed.iter().any(|byte| b";&|`(".contains(byte)) { Ok(None) } else { site.secret(next, Extent::Word) }
}

/// The secret in `user:secret` at `start`.
pub(super) fn after_user(site: &mut Site<'_, '_>, start: usize) -> Scan<Option<Value>> {
    let colon = site.text.skip(start, MAX_WORD_BYTES, |byte| is_key(byte) || b"@+%*\\".contains(&byte))?;
    if colon > start && site.text.at(colon)? == b':' { site.secret(colon + 1, Extent::Word) } else { Ok(None) }
}

/// The trigger is the port, and the database's name is at `database`.
fn pgpass(site: &mut Site<'_, '_>, database: usize) -> Scan<Option<Value>> {
    let text = site.text;
    let is_name = |name: &[u8]| name == b"*" || name.first().is_some_and(|byte| byte.is_ascii_alphabetic());
    let (mut start, mut is_hex) = (database, true);
    for _ in ["database", "user"] {
        let name = text.run(start, MAX_WORD_BYTES, |byte| is_key(byte) || matches!(byte, b'*' | b'@'))?;
        if !is_name(name) || text.at(start + name.len())? != b':' {
            return Ok(None);
        }
        is_hex &= name.len() <= 4 && name.iter().all(u8::is_ascii_hexdigit);
        start += name.len() + 1;
    }
    let host_start =
        if text.before(site.trigger) == b'*' { site.trigger - 1 } else { line::name_start(text, site.trigger) };
    let (host, port) = (&text.bytes[host_start..site.trigger], &text.bytes[site.trigger + 1..database - 1]);
    // With another port, this may be a key of Redis, or a line that `grep -n` found.
    let is_postgres = port == b"*" || port.ends_with(b"432") || port.starts_with(b"543");
    let is_host = || {
        matches!(host, b"localhost" | b"*")
            || host.contains(&b'.') && text.before(host_start) != b'/' && !is_file_name(host)
    };
    let is_grep_prefix = port == b"*" && (host.iter().all(u8::is_ascii_digit) || is_file_name(host));
    if is_hex || is_grep_prefix || host.is_empty() || !is_postgres && !is_host() {
        return Ok(None);
    }
    match line::start(text, host_start) {
        Some(_) => site.secret(start, Extent::Rest),
        None if text.before(host_start) == b':' => Ok(None),
        None => site.secret(start, Extent::Word),
    }
}

/// The trigger is between the first two fields, and the second starts at `second`.
fn quoted_user(site: &mut Site<'_, '_>, second: usize) -> Scan<Option<Value>> {
    let text = site.text;
    let user = text.skip_back(site.trigger, MAX_WORD_BYTES, |byte| is_key(byte) || byte == b'@');
    if text.before(user) != b'"' || user + 1 >= site.trigger || line::start(text, user - 1).is_none() {
        return Ok(None);
    }
    let held = text.holding(second);
    let mut end = held.skip(second + 1, 4 * MAX_WORD_BYTES, |byte| byte != b'"' && !is_line_end(byte))?;
    if held.has(end, "\"\"")? {
        end = held.skip(end, MAX_WORD_BYTES, is_visible)? - 1;
    }
    let third = held.skip_blanks(end + 1)?;
    let start = match held.at(third)? {
        b'\n' | b'\r' => second,
        b'"' if held.at(third + 1)? == b'"' => second,
        b'"' if is_ppp_address(held, held.skip_word(third)?)? => third,
        _ => return Ok(None),
    };
    Value::of_secret(text, start, Extent::Word, Surroundings { enclosing: None, ..site.around_line() })
}

/// The trigger is the server's field, which ends at `end`.
fn ppp(site: &mut Site<'_, '_>, end: usize) -> Scan<Option<Value>> {
    let text = site.text;
    let user_end = text.skip_back(site.trigger, MAX_WORD_BYTES, is_blank);
    let mut user =
        text.skip_back(user_end, MAX_WORD_BYTES, |byte| is_key(byte) || is_quote(byte) || b"@\\".contains(&byte));
    // The run takes in the `path-12-` of `grep -n -C`.
    let name_end = text.skip(user, user_end - user, is_key)?;
    user = user.max(line::name_start(text, name_end));
    let is_user = text.bytes[user..user_end].iter().any(|&byte| byte.is_ascii_alphabetic() || is_quote(byte));
    if !is_user || line::start(text, user).is_none() {
        return Ok(None);
    }
    let start = text.skip_blanks(end)?;
    let (held, first) = (text.holding(start), text.at(start)?);
    let is_entry = if is_quote(first) {
        let close = held.skip(start + 1, MAX_WORD_BYTES, |byte| byte != first && !is_line_end(byte))?;
        let next = held.skip_blanks(close + 1)?;
        is_line_end(held.at(next)?) || is_ppp_address(held, next)?
    } else {
        first != b'*' && is_ppp_address(held, held.skip_word(start)?)?
    };
    if is_entry { Value::of_secret(text, start, Extent::Word, site.around_line()) } else { Ok(None) }
}

/// Whether the line ends with `*` or an IPv4 address at `start`.
fn is_ppp_address(text: Text<'_>, start: usize) -> Scan<bool> {
    let address = text.run(start, MAX_WORD_BYTES, |byte| byte.is_ascii_digit() || b"*./".contains(&byte))?;
    let is_address = address == b"*" || address.iter().filter(|&&byte| byte == b'.').count() == 3;
    Ok(is_address && line::ends_at(text, start + address.len())?)
}

/// The trigger starts the name of the output module.
fn rsyslog_database(site: &mut Site<'_, '_>) -> Scan<Option<Value>> {
    let text = site.text;
    let Some(mut start) = text.after_any(site.trigger, &[":ommysql:", ":ompgsql:"])? else { return Ok(None) };
    for _ in ["host", "database", "user"] {
        let comma = text.skip(start, MAX_WORD_BYTES, is_address_or_name)?;
        if text.at(comma)? != b',' {
            return Ok(None);
        }
        start = comma + 1;
    }
    site.secret(start, Extent::ConnectionString)
}

/// The trigger is the directive, which ends at `end`.
fn ups_monitor(site: &mut Site<'_, '_>, end: usize) -> Scan<Option<Value>> {
    let text = site.text;
    let ups = text.skip_blanks(end)?;
    let address = text.run(ups, MAX_WORD_BYTES, is_address_or_name)?;
    if !text.bytes[site.trigger..].starts_with(b"MONITOR") || !address.contains(&b'@') {
        return Ok(None);
    }
    let supplies = text.skip_blanks(ups + address.len())?;
    let user = text.skip_word(supplies)?;
    let is_entry = text.at(supplies)?.is_ascii_digit() && (is_word(text.at(user)?) || text.at(user)? == b'"');
    if is_entry { argument(site, supplies, 2) } else { Ok(None) }
}

fn is_address_or_name(byte: u8) -> bool {
    is_key(byte) || b"@:[]".contains(&byte)
}

/// The user's name is at `name`.
fn jaas_user(site: &mut Site<'_, '_>, name: usize) -> Scan<Option<Value>> {
    static ATTRIBUTES: Words<64> = Words::new(
        "id uid gid name agent email mail group groups home dir shell role type input data ip host list file count login
         info path choice answer",
    );
    let text = site.text;
    let user = text.run(name, MAX_WORD_BYTES, |byte| byte.is_ascii_alphanumeric() || byte == b'-')?;
    if !text.has(name + user.len(), "=\"")? || ATTRIBUTES.has(user) {
        return Ok(None);
    }
    let line = &text.bytes[text.skip_back(name, 4 * MAX_WORD_BYTES, |byte| byte != b'\n')..name];
    let is_entry =
        line::start(text, site.trigger + 1).is_some() || memchr::memmem::find(line, b"LoginModule ").is_some();
    if is_entry { site.secret(name + user.len() + 1, Extent::Word) } else { Ok(None) }
}

fn mail_relay(site: &mut Site<'_, '_>) -> Scan<Option<Value>> {
    let text = site.text;
    let relay = line::name_start(text, site.trigger - usize::from(text.before(site.trigger) == b']'));
    let is_host = text.bytes[site.trigger] == b'[' || text.bytes[relay..site.trigger].contains(&b'.');
    if !is_host || line::start(text, relay - usize::from(text.before(relay) == b'[')).is_none() {
        return Ok(None);
    }
    after_user(site, text.skip_word(site.trigger)?)
}

/// The trigger is the flag `on`, and the next word is at `start`.
fn redis_user(site: &mut Site<'_, '_>, mut start: usize) -> Scan<Option<Value>> {
    let text = site.text;
    if !matches!(text.at(start)?, b'>' | b'#' | b'~' | b'&' | b'+' | b's' | b'a' | b'r') {
        return Ok(None);
    }
    let (_, lead) = line::word_before(text, line::word_before(text, site.trigger).0);
    // Outside quotes, `>` in a command is a redirection.
    if !lead.eq_ignore_ascii_case(b"user") && !lead.eq_ignore_ascii_case(b"setuser")
        || site.is_command() && site.around().enclosing.is_none()
    {
        return Ok(None);
    }
    for _ in 0..=MAX_REDIS_FLAGS {
        if matches!(text.at(start)?, b'>' | b'#') {
            let around = site.around();
            let shape = if site.is_command() { Shape::Bare(Extent::Word, around) } else { Shape::Run(is_visible) };
            return Ok((!around.evaluates_again || !site.is_command())
                .then_some(Value { then: Then::RedisPassword, ..Value::secret(start + 1, shape) }));
        }
        if site.is_command() {
            break;
        }
        start = text.skip_word(start)?;
    }
    Ok(None)
}
