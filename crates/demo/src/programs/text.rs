//! Programs that print, count and pick text.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use super::{Call, Outcome, Program, not_simulated, program, verbatim};

pub const PROGRAMS: &[Program] = &[
    verbatim("echo", echo),
    verbatim("printf", printf),
    program("cat", "", |call| call.bytes().and_then(|bytes| call.print(bytes))),
    program("head", "c: n:", |call| pick(call, true)),
    program("tail", "c: n: f F", |call| pick(call, false)),
    program("wc", "c l", count),
    program("tr", "c d", translate),
    program("cut", "d: f:", cut),
    program("sort", "n r u", sort),
    program("uniq", "c", uniq),
    program("base64", "", base64),
    program("sha256sum", "", sha256sum),
];

fn echo(call: &mut Call<'_>) -> Outcome {
    match call.operands.split_first() {
        Some((option, words)) if option == "-n" => call.print(words.join(" ")),
        Some((option, words)) if option == "-e" => call.print(unescape(&(words.join(" ") + "\n"))),
        _ => call.say(call.operands.join(" ")),
    }
}

/// Reads backslash escapes such as `\n` and `\033`.
pub fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let [first, after @ ..] = rest {
        let digits = after.iter().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
        let named = after.first().and_then(|letter| br"abfnrtv\".iter().position(|known| known == letter));
        let (byte, length) = match (first, named) {
            (b'\\', Some(index)) => (b"\x07\x08\x0c\n\r\t\x0b\\"[index], 1),
            (b'\\', None) if digits > 0 => {
                (after[..digits].iter().fold(0, |sum, digit| (sum << 3) | (digit & 7)), digits)
            }
            _ => (*first, 0),
        };
        bytes.push(byte);
        rest = &after[length..];
    }
    bytes
}

fn printf(call: &mut Call<'_>) -> Outcome {
    let format = unescape(&call.first_operand()?);
    let mut values = std::mem::take(&mut call.operands).into_iter();
    loop {
        let (left, mut bytes) = (values.len(), format.iter().copied());
        while let Some(byte) = bytes.next() {
            match (byte == b'%').then(|| bytes.next()) {
                None | Some(Some(b'%')) => call.print([byte])?,
                Some(Some(b's' | b'd')) => call.print(values.next().unwrap_or_default())?,
                Some(_) => return Err(not_simulated("formats other than %s and %d")),
            };
        }
        if values.len() == 0 || values.len() == left {
            return Ok(0);
        }
    }
}

/// `head` and `tail`.
fn pick(call: &mut Call<'_>, from_start: bool) -> Outcome {
    if call.has("f") || call.has("F") {
        return Err(not_simulated("following a file"));
    }
    let wanted = call.value("c").or(call.value("n")).unwrap_or("10".to_owned());
    let count: usize = wanted.parse().map_err(|_| format!("invalid number: {wanted}"))?;
    for (name, bytes) in call.sources()? {
        let by_bytes = call.has("c");
        let units: Vec<&[u8]> = bytes.split_inclusive(|byte| by_bytes || *byte == b'\n').collect();
        let (skipped, taken) = match from_start {
            true => (0, count),
            false if wanted.starts_with('+') => (count.saturating_sub(1), usize::MAX),
            false => (units.len().saturating_sub(count), count),
        };
        if call.operands.len() > 1 {
            call.say(format_args!("==> {name} <=="))?;
        }
        call.print(Vec::from_iter(units.into_iter().skip(skipped).take(taken).flatten().copied()))?;
    }
    Ok(0)
}

fn count(call: &mut Call<'_>) -> Outcome {
    if call.options.len() != 1 {
        return Err(not_simulated("wc without either -l or -c"));
    }
    for (name, bytes) in call.sources()? {
        let count = if call.has("c") { bytes.len() } else { bytes.split(|byte| *byte == b'\n').count() - 1 };
        call.say(format!("{count} {name}").trim_end_matches(" -"))?;
    }
    Ok(0)
}

fn translate(call: &mut Call<'_>) -> Outcome {
    let set = |text: &str| {
        let (written, mut members) = (unescape(text), Vec::new());
        let mut rest = &written[..];
        while let [first, b'-', last, after @ ..] | [first @ last, after @ ..] = rest {
            members.extend(*first..=*last);
            rest = after;
        }
        members
    };
    if call.operands.iter().any(|set| set.contains("[:")) {
        return Err(not_simulated("classes such as [:upper:]"));
    }
    let from = set(&call.first_operand()?);
    let to = if call.has("d") { Vec::new() } else { set(&call.first_operand()?) };
    let is_complement = call.has("c");
    let table = Vec::from_iter((0..=u8::MAX).map(|byte| match from.iter().position(|member| *member == byte) {
        found if found.is_some() == is_complement => Some(byte),
        found => found.and_then(|at| to.get(at)).or(to.last()).copied(),
    }));
    let bytes = call.bytes()?;
    call.print(Vec::from_iter(bytes.into_iter().filter_map(|byte| table[usize::from(byte)])))
}

fn cut(call: &mut Call<'_>) -> Outcome {
    let delimiter = call.value("d").unwrap_or("\t".to_owned());
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.parse::<usize>().ok()?..=if last.is_empty() { usize::MAX } else { last.parse().ok()? })
    };
    let ranges: Option<Vec<_>> = call.value("f").unwrap_or_default().split(',').take(100).map(range).collect();
    let ranges = ranges.ok_or("invalid list of fields")?;
    let text = call.text()?;
    call.say_all(text.lines().map(|line| {
        let is_wanted =
            |number: usize| !line.contains(&delimiter) || ranges.iter().any(|range| range.contains(&number));
        let fields = line.split(&delimiter).zip(1..).filter(|(_, number)| is_wanted(*number));
        Vec::from_iter(fields.map(|(field, _)| field)).join(&delimiter)
    }))
}

fn sort(call: &mut Call<'_>) -> Outcome {
    let (text, by_number) = (call.text()?, call.has("n"));
    let number = |line: &str| line.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok();
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_by_cached_key(|line| (number(line).filter(|_| by_number), *line));
    if call.has("u") {
        lines.dedup();
    }
    if call.has("r") {
        lines.reverse();
    }
    call.say_all(lines)
}

fn uniq(call: &mut Call<'_>) -> Outcome {
    let (text, counts) = (call.text()?, call.has("c"));
    let lines = Vec::from_iter(text.lines());
    let runs = lines.chunk_by(|one, next| one == next);
    call.say_all(runs.map(|run| if counts { format!("{:7} {}", run.len(), run[0]) } else { run[0].to_owned() }))
}

fn base64(call: &mut Call<'_>) -> Outcome {
    const BYTES_IN_A_LINE: usize = 57;
    let bytes = call.bytes()?;
    call.say_all(bytes.chunks(BYTES_IN_A_LINE).map(|line| STANDARD.encode(line)))
}

fn sha256sum(call: &mut Call<'_>) -> Outcome {
    let sources = call.sources()?;
    call.say_all(sources.into_iter().map(|(name, bytes)| format!("{}  {name}", hex::encode(Sha256::digest(bytes)))))
}
