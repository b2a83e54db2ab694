//! Finds the words at which a detector must look closer.
//!
//! Every three bytes of the text are hashed into a table that is built at compile time, so the cost of a byte does not
//! grow with the number of triggers, and the first command pays nothing for them.

use super::flags::{PROGRAMS, Program};
use super::names::Stem;
use super::rows::Row;
use super::tokens::{VENDORS, Vendor};

#[derive(Clone, Copy)]
pub(super) enum Trigger {
    Name(Stem),
    ChineseName,
    /// The word `value`, whose name may follow it.
    Value,
    Row(Row),
    /// A function whose third argument is a database's password.
    Connect,
    Vendor(&'static Vendor),
    /// What is public in a password hash.
    Hash,
    /// What is public in a webhook's address.
    Webhook,
    Program(&'static Program),
    Flag,
    /// A program that hands its arguments to a shell.
    Evaluator,
    Scheme,
    Url,
    Identified,
    OracleLogin,
    OracleConnect,
}

/// Matched in any case, and with the classes of [`matches`]. No trigger may contain another, or their order would
/// depend on how the text is cut. Words that start with common letters, as `community` and `connect` do, are listed
/// by their ends, which stop the search less often.
const WORDS: &[(Trigger, &[&str])] = &[
    (Trigger::Name(Stem::Pass), &["pass"]),
    (Trigger::Name(Stem::Pwd), &["pwd"]),
    (Trigger::Name(Stem::Pw), &["pw~"]),
    (Trigger::Name(Stem::Secret), &["secret"]),
    (Trigger::Name(Stem::Token), &["token"]),
    (Trigger::Name(Stem::Auth), &["auth"]),
    (Trigger::Name(Stem::Credential), &["credential", "creds"]),
    (Trigger::Name(Stem::Cookie), &["cookie"]),
    (Trigger::Name(Stem::Key), &["key"]),
    (Trigger::Name(Stem::Session), &["sessionid", "session_id", "session-id"]),
    (Trigger::Name(Stem::Psk), &["psk"]),
    (Trigger::Name(Stem::Community), &["munity"]),
    (Trigger::Name(Stem::Salt), &["salt", "pepper"]),
    (Trigger::Name(Stem::Encrypt), &["encrypt~"]),
    (Trigger::Name(Stem::Signature), &["sig=", "signature="]),
    (Trigger::Name(Stem::DockerConfig), &["rconfigjson"]),
    (Trigger::ChineseName, &["密码", "密碼", "口令", "密钥", "秘钥", "私钥", "令牌", "授权码"]),
    (Trigger::Value, &["value=\"", "value='", "- value:", "\"value\""]),
    (Trigger::Row(Row::Pgpass), &[":####:", ":#####:", ":*:"]),
    (Trigger::Row(Row::QuotedUser), &["\" \""]),
    (Trigger::Row(Row::Ppp), &[" * ", " pptpd ", " l2tpd "]),
    (Trigger::Row(Row::MailRelay), &["[smtp", ":587 ", ":465 ", "]:25 "]),
    (Trigger::Row(Row::RedisUser), &[" on "]),
    (Trigger::Row(Row::SquidLogin), &["login="]),
    (Trigger::Row(Row::NagiosMacro), &["$user#"]),
    (Trigger::Row(Row::Ipsec), &[": eap ", ": ntlm "]),
    (Trigger::Row(Row::RabbitUser), &["add_user "]),
    (Trigger::Row(Row::RsyslogDatabase), &[":ommy", ":ompg"]),
    (Trigger::Row(Row::UpsMonitor), &["monitor "]),
    (Trigger::Row(Row::JaasUser), &[" user_"]),
    (Trigger::Row(Row::Directive(2)), &["m2sec"]),
    (Trigger::Row(Row::Directive(1)), &["psink ", "2sink ", "msink ", "nguser "]),
    (Trigger::Row(Row::Login), &["allow ", "gister => "]),
    (Trigger::Row(Row::NumberedKey), &["md5 ", "sha1 "]),
    (Trigger::Row(Row::Field), &["clear-text=", "sonar.login"]),
    (Trigger::Connect, &["_connect(", "getconnection(", "sqli(", "pdo("]),
    (Trigger::Hash, &["pbkdf2.sha512.", "$#$", "$y$", "$2?$", "$apr1$", "$argon2", "sha}", "-256$"]),
    (Trigger::Row(Row::SnmpUser), &["createuser "]),
    (Trigger::Row(Row::OpenVpnKey), &["n openvpn "]),
    (
        Trigger::Webhook,
        &["hooks.slack.com/services/", "discord.com/api/webhooks/", "/bot/v2/hook/", "telegram.org/bot"],
    ),
    // Nagios puts `!` between a plugin and its arguments.
    (Trigger::Flag, &[" -?", "!-?"]),
    (Trigger::Evaluator, &["eval ", "ssh ", "watch "]),
    (Trigger::Scheme, &["bearer ", "basic "]),
    (Trigger::Url, &["://"]),
    (Trigger::Identified, &["identified "]),
    (Trigger::OracleLogin, &["sqlplus ", "expdp ", "impdp ", "sqlldr ", "rman target ", ":thin:"]),
    (Trigger::OracleConnect, &["nnect ", "onn "]),
];

/// Whether `byte` fits a trigger's `pattern`, in which a space is a blank, `#` a digit, `?` a letter or a dash, and `~`
/// what can follow a name.
const fn matches(pattern: u8, byte: u8) -> bool {
    match pattern {
        b' ' => matches!(byte, b' ' | b'\t'),
        b'#' => byte.is_ascii_digit(),
        b'?' => byte.is_ascii_alphabetic() || byte == b'-',
        b'~' => matches!(byte, b' ' | b'\t' | b'=' | b':' | b'"' | b'\'' | b'\\' | b'>' | b']' | b','),
        _ => pattern.eq_ignore_ascii_case(&byte),
    }
}

const COUNT: usize = WORDS.len() + VENDORS.len() + PROGRAMS.len();
/// No trigger is longer.
pub(super) const MAX_TRIGGER_BYTES: usize = 25;
/// Puts eight letters in lower case. Other bytes that it makes alike are told apart later.
const FOLD: u64 = u64::from_le_bytes([0x20; 8]);
const BLOCK_BYTES: usize = 16;
const SLOT_BITS: u32 = 15;
/// The triggers' entries, and further ones for those that share a slot.
const MAX_ENTRIES: usize = 256;

/// Each lies in one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Entry {
    word: &'static [u8],
    meaning: Trigger,
    /// The bits that the first eight bytes of a match must have, once folded, and which of them count.
    bits: u64,
    mask: u64,
    /// Whether those bits alone prove a match.
    is_proof: bool,
    /// Another entry for the same slot, or 0.
    next: u8,
}

struct Table {
    /// For the hash of three bytes, the first entry that may start with them, or 0.
    slots: [u8; 1 << SLOT_BITS],
    entries: [Entry; MAX_ENTRIES],
}

/// One of the [`COUNT`] triggers, with its words.
const fn trigger(index: usize) -> (Trigger, &'static [&'static str]) {
    if index < WORDS.len() {
        WORDS[index]
    } else if index < WORDS.len() + VENDORS.len() {
        let vendor = &VENDORS[index - WORDS.len()];
        (Trigger::Vendor(vendor), vendor.prefixes)
    } else {
        let program = &PROGRAMS[index - WORDS.len() - VENDORS.len()];
        (Trigger::Program(program), std::slice::from_ref(&program.name))
    }
}

const fn entry(word: &'static str, meaning: Trigger) -> Entry {
    let word = word.as_bytes();
    let (mut entry, mut place) = (Entry { word, meaning, bits: 0, mask: 0, is_proof: word.len() <= 8, next: 0 }, 0);
    while place < word.len() && place < 8 {
        let (bits, mask) = match word[place] {
            b' ' => (0x20, 0xf6),
            b'#' => (0x30, 0xf0),
            b'?' | b'~' => (0, 0),
            byte => (byte | 0x20, 0xff),
        };
        entry.bits |= (bits as u64) << (8 * place);
        entry.mask |= (mask as u64) << (8 * place);
        entry.is_proof &= word[place].is_ascii_alphabetic();
        place += 1;
    }
    entry
}

/// The slot for the lowest three of the `folded` bytes. The factor's low zeros push the fourth out.
#[inline(always)]
const fn slot(folded: u64) -> usize {
    ((folded as u32).wrapping_mul(0x9e37_7900) >> (32 - SLOT_BITS)) as usize
}

static TABLE: Table = {
    let mut table = Table { slots: [0; 1 << SLOT_BITS], entries: [entry("", Trigger::Flag); MAX_ENTRIES] };
    let (mut index, mut used) = (0, 0);
    while index < COUNT {
        let (meaning, mut words) = trigger(index);
        while let [word, rest @ ..] = words {
            table.add(entry(word, meaning), 0, 0, used + 1, &mut used);
            words = rest;
        }
        index += 1;
    }
    table
};

impl Table {
    /// Files `entry` under every three bytes that fit it and start with the `len` bytes of `lead`. Its copies, one for
    /// each chain that it heads, are the entries from `first` to `used`.
    const fn add(&mut self, entry: Entry, lead: u64, len: usize, first: usize, used: &mut usize) {
        if len < 3 {
            let pattern = entry.word[len];
            let (mut byte, last) =
                if matches!(pattern, b' ' | b'#' | b'?' | b'~') { (0, 127) } else { (pattern, pattern) };
            while byte <= last {
                if matches(pattern, byte) {
                    self.add(entry, lead | (byte as u64) << (8 * len), len + 1, first, used);
                }
                byte += 1;
            }
            return;
        }
        let slot = slot(lead | FOLD);
        let (next, mut copy) = (self.slots[slot], first);
        if next as usize >= first {
            return;
        }
        while copy <= *used && self.entries[copy].next != next {
            copy += 1;
        }
        if copy > *used {
            *used = copy;
            self.entries[copy] = Entry { next, ..entry };
        }
        self.slots[slot] = copy as u8;
    }
}

/// The first trigger that starts at or after `from`, with its start and end.
#[inline(always)]
pub(super) fn find(bytes: &[u8], from: usize) -> Option<(Trigger, usize, usize)> {
    find_entry(bytes, from).map(|(entry, start)| (entry.meaning, start, start + entry.word.len()))
}

fn find_entry(bytes: &[u8], mut from: usize) -> Option<(&'static Entry, usize)> {
    // Every byte of output passes through this loop. A block of known size needs no bounds checks.
    while let Some(block) = bytes.get(from..)?.first_chunk::<{ BLOCK_BYTES + 3 }>() {
        macro_rules! try_places {
            ($($at:literal)*) => {$(
                let lead = block[$at..].first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes));
                let first = TABLE.slots[slot(lead as u64 | FOLD)];
                if first != 0 {
                    // Without this hint the loop jumps over the call at every byte, and jumps limit its speed.
                    std::hint::cold_path();
                    if let Some(entry) = confirm(first, bytes, from + $at) {
                        return Some((entry, from + $at));
                    }
                }
            )*};
        }
        try_places!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        from += BLOCK_BYTES;
    }
    (from..bytes.len())
        .find_map(|start| Some((confirm(TABLE.slots[slot(folded_at(bytes, start))], bytes, start)?, start)))
}

/// The entry in the chain from `index` that matches at `start`.
#[inline(never)]
fn confirm(mut index: u8, bytes: &[u8], start: usize) -> Option<&'static Entry> {
    let folded = folded_at(bytes, start);
    while index != 0 {
        let entry = &TABLE.entries[usize::from(index)];
        if folded & entry.mask == entry.bits && (entry.is_proof || starts_with(&bytes[start..], entry.word)) {
            return Some(entry);
        }
        index = entry.next;
    }
    None
}

#[inline(always)]
fn folded_at(bytes: &[u8], start: usize) -> u64 {
    let rest = &bytes[start..];
    let padded = || rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    FOLD | rest.first_chunk().map_or_else(padded, |word| u64::from_le_bytes(*word))
}

#[inline(always)]
fn starts_with(bytes: &[u8], word: &[u8]) -> bool {
    let fits = |(&pattern, &byte): (&u8, &u8)| pattern == byte && byte.is_ascii_lowercase() || matches(pattern, byte);
    bytes.len() >= word.len() && word.iter().zip(bytes).all(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_trigger_is_found_and_contains_no_other() {
        let words: Vec<&str> = (0..COUNT).flat_map(|index| trigger(index).1).copied().collect();
        for word in &words {
            assert!((3..=MAX_TRIGGER_BYTES).contains(&word.len()), "{word}");
            let sample = word.to_uppercase().replace('#', "7").replace('?', "q").replace('~', "=");
            let is_inside =
                |other: &&&str| (0..word.len()).any(|at| starts_with(&sample.as_bytes()[at..], other.as_bytes()));
            assert_eq!(words.iter().filter(is_inside).count(), 1, "{word}");
            for text in [format!("%%{sample}"), format!("%%{}%%%%%%%%", sample.replace(' ', "\t"))] {
                assert_eq!(
                    find(text.as_bytes(), 1).map(|(_, start, end)| start..end),
                    Some(2..2 + word.len()),
                    "{word}"
                );
            }
        }
    }
}
