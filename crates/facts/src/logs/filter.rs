//! The awk and sed programs that filter a log on its host, and the lines that they print.
//!
//! Each line starts with its log's number. After that comes `:` and a line of the log, `-` and a line that does not
//! match but may belong to an entry that does, or `=` and the numbers of entries found and printed.
//! The marks are those of `grep -n`, behind which the redactor still knows a line's format.
//!
//! No word of a program may read as a wildcard for any file, as a lone `*` does. On Castellan's own machine the gate
//! would take it to name Castellan's files in the working directory.

use castellan_policy::quote;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::entry::MAX_LINES;
use super::pattern::Pattern;
use super::query::Query;
use super::stamp::{HEAD_BYTES, JSON_KEY, MAX_PREFIX_BYTES, MONTHS, OFFSET, SENDER, STAMP, TRACE, UTC};

/// The newest so many entries of each log are fetched.
pub(super) const MAX_ENTRIES: usize = 500;
const MAX_LINE_BYTES: usize = 8_000;
/// A longer entry goes on as another.
const MAX_ENTRY_BYTES: usize = 64_000;
/// Two such lines fit one write to a pipe, so the logs that are followed together cannot tear each other's lines.
const MAX_FOLLOWED_LINE_BYTES: usize = 2_000;
/// Stands for the end of an open range, in the year 2200.
const FAR_FUTURE: i64 = 7_258_118_400;

/// Leaves no control character but the line feed, and ESC, which the programs remove with its sequence.
pub(super) const CLEAN: &str = r"tr '\0\r\1-\11\13\14\16-\32\34-\37\177' '\n\n '";

pub(super) enum Printed<'a> {
    Line {
        log: usize,
        text: &'a str,
        is_match: bool,
    },
    Count {
        log: usize,
        found: usize,
        printed: usize,
    },
    /// What a program said on standard error.
    Complaint(&'a str),
}

impl<'a> Printed<'a> {
    pub fn parse(line: &'a str) -> Self {
        Self::marked(line).unwrap_or(Self::Complaint(line.trim()))
    }

    fn marked(line: &'a str) -> Option<Self> {
        let (number, rest) = line.split_at(line.find([':', '-', '='])?);
        let log = number.parse().ok()?;
        match rest.strip_prefix('=') {
            Some(counts) => {
                let (found, printed) = counts.trim().split_once(' ')?;
                Some(Self::Count { log, found: found.parse().ok()?, printed: printed.parse().ok()? })
            }
            None => Some(Self::Line { log, text: &rest[1..], is_match: rest.starts_with(':') }),
        }
    }
}

/// Sets the variable from which awk takes the pattern. Unlike `-v`, it leaves backslashes alone.
pub(super) fn pattern_variable(query: &Query) -> String {
    query.pattern.as_ref().map_or_else(String::new, |pattern| format!(" g={}", quote::always(&pattern.posix)))
}

fn awk_match(pattern: Option<&Pattern>) -> &'static str {
    match pattern {
        None => "1",
        Some(Pattern { ignores_case: true, .. }) => r#"tolower($0)~ENVIRON["g"]"#,
        Some(_) => r#"$0~ENVIRON["g"]"#,
    }
}

/// The range in seconds since 1970, as a clock in `zone` shows it. Where the clocks go back it is an hour wider.
fn wall_range(query: &Query, zone: &TimeZone) -> (i64, i64) {
    let offset = |second: i64| Timestamp::from_second(second).map_or(0, |time| zone.to_offset(time).seconds());
    let since = query.since.map_or(0, Timestamp::as_second);
    let until = query.until.map_or(FAR_FUTURE, Timestamp::as_second);
    let first = since + i64::from(offset(since).min(offset(until.min(since + 3600))));
    let last = until + i64::from(offset(until).max(offset(since.max(until - 3600))));
    (first, last)
}

/// Prints the newest entries that match and lie in the range, in about `max_bytes` at most.
///
/// `stamp` sets the time `t` and whether it is in the range, `ok`; it does not work out the same second twice.
/// `logged` tells whether a line with a stamp goes on with a trace, as in syslog. `keep` ends the entry `e`, whose
/// first line is `f`. Lines ahead of a first stamp that is too old are older still.
/// The last entry is printed even if it is too old, when more lines follow its stamp: the file was written in the
/// range, so those lines were.
pub(super) fn reader(query: &Query, zone: &TimeZone, max_bytes: usize) -> String {
    let (since, until) = wall_range(query, &TimeZone::UTC);
    let (local_since, local_until) = wall_range(query, zone);
    let is_match = awk_match(query.pattern.as_ref());
    format!(
        r#"function within(a,b){{old=t<a;ok=!old&&t<=b;return 1}}
        function stamp(h, k,v,r,Y,M,D){{
            if(h~/^[{{]/){{
                if(!match(h,/{JSON_KEY}/))return 0;
                h=substr(h,RSTART+RLENGTH-1,48);sub(/^"/,"",h);sub(/".*/,"",h);
                if(match(h,/^1[0-9]+/)&&RLENGTH>9){{s="";t=substr(h,1,10)+0;return within({since},{until})}}}}
            if(s!=""&&(k=index(h,s))&&(k==at||substr(h,k-1,1)=="[")&&h!~/^ /)return 1;
            if(h~/^{TRACE}/||!match(substr(h,1,{HEAD_BYTES}),/{STAMP}/))return 0;
            if(RSTART-1>{MAX_PREFIX_BYTES}&&substr(h,RSTART-2,2)!~/\[$|=$|="/)return 0;
            at=RSTART;s=substr(h,at,RLENGTH);r=substr(h,at+RLENGTH,24);sub(/^[.,][0-9]+/,"",r);
            k=split(s,v,/[-\/ T:]+/);M=(index("{MONTHS}",v[k-4])+2)/3;
            if(M<1&&s~/[a-z]/){{s="";return 0}}
            if(k<6){{D=v[2];Y=y-(M>m);if(r~/^ 20[0-9][0-9]([^0-9]|$)/){{Y=substr(r,2,4)+0;r=substr(r,6)}}}}
            else if(M<1){{Y=v[1];M=v[2]+0;D=v[3]}}else{{Y=v[3];D=v[1]}}
            if(M<3){{Y--;M+=12}}
            D+=365*Y+int(Y/4)-int(Y/100)+int(Y/400)+int((153*M-457)/5)-719469;
            t=D*86400+v[k-2]*3600+v[k-1]*60+v[k];
            if(r~/{OFFSET}/){{sub(/^ /,"",r);sub(/:/,"",r);
                k=3600*substr(r,2,2);if(r~/^...[034]/)k+=60*substr(r,4,2);t+=r~/^-/?k:-k}}
            else if(r!~/{UTC}/)return within({local_since},{local_until});
            return within({since},{until})}}
        function logged(w){{
            w=substr($0,length(s)+1);sub(/^[^ ]*/,"",w);
            if(at>1||t-ft>1||ft-t>1||$0~/^[{{]/||!match(w,/{SENDER}/)||!index(f,substr(w,1,RLENGTH)))return 0;
            w=substr(w,RLENGTH+1);return w==""||w~/^{TRACE}/}}
        function keep(){{
            if(hit&&want){{R[c++]=e;z+=length(e);
                while(c-o>{MAX_ENTRIES}||z>{max_bytes}&&c-o>1){{z-=length(R[o]);delete R[o];o++}}}}
            l=0}}
        BEGIN{{c=o=0;ok=want=1}}
        index($0,"\033"){{gsub("\033[[][0-9;?]*[A-Za-z]","");gsub("\033"," ")}}
        !/[^ ]/{{next}}
        {{timed=stamp($0);x=$0;
            if(timed?!(want&&logged()):!seen&&$0!~/^{TRACE}/){{
                keep();if(timed&&!seen&&old)c=o=z=0;
                seen+=timed;hit=0;want=ok;ft=t}}
            if(timed&&!want){{e=n":"(f=substr(x,1,{MAX_LINE_BYTES}));l=1;next}}
            if(!hit)hit={is_match};
            if(length(x)>{MAX_LINE_BYTES}){{x=substr(x,1,{MAX_LINE_BYTES});sub("[\300-\377][\200-\277]*$","",x);
                x=x" (+"(length($0)-length(x))" bytes)"}}
            if(l>={MAX_LINES}||l&&length(e)>{MAX_ENTRY_BYTES}){{keep();e=n":"f" (continued)";l=1}}
            if(l++)e=e"\n"n":"x;else{{f=x;e=n":"x}}}}
        END{{if(old&&l>1)want=1;keep();for(i=o;i<c;i++)print R[i];print n"="c" "(c-o)}}"#
    )
}

/// While following, a line that does not match stays on the host if it has this shape and not the next, and if the
/// line after it is no continuation either. `Grouper` decides about the rest.
const STARTS_ENTRY: &str = "^[{]|[0-9]:[0-9][0-9]:[0-9][0-9]";

fn may_continue() -> String {
    format!("(^|: ){TRACE}|: ?$")
}

/// For GNU sed, because mawk waits for a full buffer before it reads a line. The caller adds the log's number.
pub(super) fn sed_follower(pattern: Option<&Pattern>) -> String {
    let clean = r"s/\x1b\[[0-9;?]*[A-Za-z]//g;s/\r$//;s/[[:cntrl:]]/ /g;/[^ ]/!d";
    let cut = format!(r"s/^(.{{{MAX_FOLLOWED_LINE_BYTES}}}[\x80-\xbf]{{0,3}}).+/\1 (cut)/");
    let Some(pattern) = pattern else { return format!("{clean};s/^/:/;{cut}") };
    // A slash occurs only inside brackets, where it does not end the expression.
    let is_match = format!("/{}/{}", pattern.posix, if pattern.ignores_case { "I" } else { "" });
    let may_continue = may_continue();
    format!(
        "{clean};{is_match}{{s/^/:/;bp}};/{may_continue}/bc;/{STARTS_ENTRY}/{{s/^/-/;{cut};h;d}};\
         :c;s/^/-/;:p;{cut};H;s/.*//;x;s/^\\n//"
    )
}

/// As [`sed_follower`], for BusyBox, whose sed keeps each line until it has the next.
pub(super) fn awk_follower(pattern: Option<&Pattern>) -> String {
    let clean = r#"{gsub("\033.[0-9;]*m|\r$","");gsub(/[[:cntrl:]]/," ")}!/[^ ]/{next}"#;
    let cut = format!(r#"x=substr($0,1,{MAX_FOLLOWED_LINE_BYTES}) (length($0)>{MAX_FOLLOWED_LINE_BYTES}?" (cut)":"")"#);
    if pattern.is_none() {
        return format!(r#"{clean}{{{cut};print n":"x;fflush()}}"#);
    }
    let (is_match, may_continue) = (awk_match(pattern), may_continue());
    format!(
        r#"{clean}{{k={is_match};{cut};x=n (k?":":"-") x}}!k&&/{STARTS_ENTRY}/&&!/{may_continue}/{{h=x"\n";next}}{{print h x;h="";fflush()}}"#
    )
}
