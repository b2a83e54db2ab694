//! One Redis command, given as its words.

use super::{Words, shown, verdict};
use crate::{Risk, Verdict};

// `command|subcommand` stands for a pair, as in Redis's own ACL syntax.
static READS: Words = Words::new(
    "ping echo info dbsize time lastsave role lolwut monitor select quit exit help command
     get mget strlen getrange substr lcs getbit bitcount bitpos bitfield_ro exists type ttl pttl expiretime pexpiretime
     keys scan randomkey dump sort_ro hget hmget hgetall hkeys hvals hlen hexists hstrlen hscan hrandfield httl hpttl
     lrange llen lindex lpos smembers scard sismember smismember srandmember sscan sinter sintercard sunion sdiff
     zrange zrangebyscore zrangebylex zrevrange zrevrangebyscore zrevrangebylex zcard zcount zlexcount zscore zmscore
     zrank zrevrank zscan zrandmember zdiff zinter zintercard zunion xlen xrange xrevrange xread xpending xinfo pfcount
     geopos geodist geohash geosearch georadius_ro georadiusbymember_ro subscribe psubscribe ssubscribe pubsub object
     json.get json.mget json.type json.objkeys json.arrlen ft.info ft.search ft._list ts.get ts.range ts.info
     client|list client|info client|id client|getname client|trackinginfo slowlog|get slowlog|len
     latency|latest latency|history latency|doctor latency|graph latency|histogram
     memory|usage memory|stats memory|doctor memory|malloc-stats module|list script|exists function|list function|stats
     acl|whoami acl|users acl|cat cluster|info cluster|nodes cluster|slots cluster|shards cluster|myid cluster|links
     cluster|keyslot cluster|countkeysinslot cluster|getkeysinslot cluster|replicas cluster|slaves
     cluster|count-failure-reports sentinel|masters sentinel|master sentinel|replicas sentinel|slaves sentinel|sentinels
     sentinel|get-master-addr-by-name sentinel|ckquorum sentinel|myid sentinel|info-cache",
);

static DESTROYS: Words = Words::new(
    "flushall flushdb shutdown cluster|reset cluster|flushslots debug|segfault debug|panic debug|oom debug|sleep
     debug|restart debug|crash-and-recover",
);

static CHANGES: Words = Words::new(
    "set setex psetex setnx mset msetnx getset getdel getex append setrange setbit bitop bitfield incr incrby incrbyfloat
     decr decrby del unlink expire pexpire expireat pexpireat persist rename renamenx move copy restore migrate touch sort
     swapdb hset hsetnx hmset hdel hincrby hincrbyfloat hexpire lpush rpush lpushx rpushx lpop rpop blpop brpop lmpop
     blmpop lset lrem ltrim linsert lmove blmove rpoplpush brpoplpush sadd srem spop smove sinterstore sunionstore
     sdiffstore zadd zrem zincrby zpopmin zpopmax bzpopmin bzpopmax zmpop zremrangebyscore zremrangebyrank zremrangebylex
     zunionstore zinterstore zdiffstore zrangestore xadd xdel xtrim xack xclaim xautoclaim xgroup xreadgroup xsetid pfadd
     pfmerge geoadd georadius georadiusbymember geosearchstore publish spublish save bgsave bgrewriteaof failover
     replicaof slaveof json.set json.del config client cluster sentinel acl script function module slowlog latency memory
     debug",
);

const READ_HINT: &str = "commands such as INFO, GET, SCAN, TTL and SLOWLOG GET are READ";
const SECRET_SETTINGS: [&str; 6] =
    ["requirepass", "masterauth", "primaryauth", "tls-key-file-pass", "tls-client-key-file-pass", "sentinel-pass"];

pub(crate) fn redis(words: &[&str]) -> Verdict {
    let lower = |at: usize| words.get(at).map(|word| word.to_ascii_lowercase()).unwrap_or_default();
    let (command, subcommand) = (lower(0), lower(1));
    let pair = format!("{command}|{subcommand}");
    let listed = |list: &Words| !command.contains('|') && (list.has(&command) || list.has(&pair));
    let name = shown(&command.to_ascii_uppercase());
    let secret =
        |what: &str| verdict(Risk::PrivilegedRead, "redis.credentials", format!("{what} can reveal passwords"));
    let dangerous = |effect: &str| verdict(Risk::Dangerous, "redis.dangerous", format!("{name} {effect}"));
    match (command.as_str(), subcommand.as_str()) {
        ("config", "get") if words[2..].iter().any(|pattern| may_name_secret(pattern)) => secret("this CONFIG GET"),
        ("config", "get") => verdict(Risk::Read, "redis.read", "CONFIG GET only reads settings"),
        ("acl", "list" | "getuser") => secret("listing ACL rules"),
        ("replicaof" | "slaveof", source) if source != "no" => dangerous("replaces all data with another server's"),
        _ if listed(&DESTROYS) => dangerous("erases data or takes the server out of service"),
        _ if listed(&READS) => verdict(Risk::Read, "redis.read", format!("{name} only reads")),
        _ if listed(&CHANGES) => verdict(Risk::Modify, "redis.mutate", format!("{name} changes data or server state")),
        _ => {
            let reason = format!("the Redis command `{name}` is not known to only read");
            verdict(Risk::Unknown, "redis.unknown-verb", reason).hinted(READ_HINT)
        }
    }
}

/// Errs towards yes: a pattern counts when a secret setting holds each of its literal parts.
fn may_name_secret(pattern: &str) -> bool {
    let pattern = pattern.to_ascii_lowercase();
    if pattern.contains(['[', '\\']) {
        return true;
    }
    SECRET_SETTINGS.iter().any(|setting| {
        let mut parts = pattern.split(['*', '?']);
        parts.next().is_some_and(|start| setting.starts_with(start)) && parts.all(|part| setting.contains(part))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_judged_by_name_and_subcommand() {
        let cases: [(Risk, &[&str]); 5] = [
            (
                Risk::Read,
                &["INFO memory", "get flushall", "config get maxmemory*", "CONFIG GET *timeout*", "Client List"],
            ),
            (Risk::PrivilegedRead, &["config get *", "config get port requirepass", "config get *pass*", "acl list"]),
            (Risk::Unknown, &["", "eval x 0", "fcall f 0", "client|list", "5 flushall"]),
            (Risk::Modify, &["getdel a", "config set dir /", "slowlog reset", "client kill x", "replicaof no one"]),
            (Risk::Dangerous, &["FLUSHALL", "flushdb async", "shutdown nosave", "slaveof h 6379", "cluster reset"]),
        ];
        for (risk, lines) in cases {
            for line in lines {
                assert_eq!(redis(&line.split_whitespace().collect::<Vec<_>>()).risk, risk, "{line}");
            }
        }
    }
}
