//! Shell builtins. Several take variable names or evaluate arithmetic, and either can run a command: `a[$(…)]`.

use crate::Risk;
use crate::classify::arg::{ANY, Arg, NAME, Spread};
use crate::classify::call::Call;
use crate::classify::line::{Judge, Stream};
use crate::classify::paths;
use crate::rules::model::Prints;

pub(super) fn cd(judge: &mut Judge, call: &Call, _: &Stream) {
    judge.directory = paths::normalise(call.operands.first().map_or("~", |target| &target.text), &judge.directory);
    if judge.directory.len() > 256 {
        judge.directory.clear();
    }
}

pub(super) fn command(judge: &mut Judge, call: &Call, input: &Stream) {
    if !call.has_option(&["-v", "-V"]) {
        judge.command(&call.args[call.args.len() - call.operands.len()..], input);
    }
}

pub(super) fn echo(_: &mut Judge, call: &Call, _: &Stream) -> Stream {
    if matches!(call.args, [only] if only.is("-n")) {
        return Stream::Text(Arg::default());
    }
    // Some shells' echo decodes backslashes and options, and some do not.
    let plain = !call.args.iter().any(|arg| arg.text.contains('\\'))
        && !call.args.first().is_some_and(|arg| arg.text.starts_with('-'));
    if plain { Stream::Text(Arg::joined(call.args.iter())) } else { Stream::Unknown }
}

pub(super) fn eval(judge: &mut Judge, call: &Call, _: &Stream) {
    judge.nested_script(&Arg::joined(call.args.iter()));
}

pub(super) fn source(judge: &mut Judge, _: &Call, _: &Stream) {
    // The file may set any variable.
    judge.rebound |= !judge.known.is_empty();
}

/// `export` and `unset`.
pub(super) fn export(judge: &mut Judge, call: &Call, _: &Stream) {
    for operand in &call.operands {
        match operand.text.split_once('=') {
            // Older shells split the value into further assignments.
            _ if operand.spread == Spread::Arbitrary || operand.glob => judge.expansion_in_doubt(call),
            Some((name, value)) => judge.assign(name, &operand.with_text(value)),
            None => judge.assign(&operand.text, &Arg::new(ANY)),
        }
    }
}

/// `head`, `tail` and `sort` pass on whole lines, so numbers stay numbers.
pub(super) fn filter(_: &mut Judge, call: &Call, input: &Stream) -> Stream {
    let by_line =
        |name: &str| matches!(name, "-n" | "-r" | "-u") || name.bytes().skip(1).all(|byte| byte.is_ascii_digit());
    let whole_lines =
        call.operands.is_empty() && !call.hidden_options && call.options.iter().all(|option| by_line(&option.name));
    if whole_lines && matches!(input, Stream::Shaped(_) | Stream::Scratch) { input.clone() } else { Stream::Unknown }
}

/// `tr -d` only takes characters away, so numbers stay numbers.
pub(super) fn tr(_: &mut Judge, call: &Call, input: &Stream) -> Stream {
    let deletes =
        matches!(call.args, [option, set] if option.is("-d") && set.literal().is_some_and(|set| !set.starts_with('-')));
    if deletes && input.is_numbers() { Stream::Shaped(Prints::Numbers) } else { Stream::Unknown }
}

pub(super) fn kill(judge: &mut Judge, call: &Call, _: &Stream) {
    let targets = match call.args {
        [option, _, targets @ ..] if option.is("-s") || option.is("-n") => targets,
        [option, targets @ ..] if option.text.starts_with('-') => targets,
        targets => targets,
    };
    let sends = !call.args.first().is_some_and(|first| ["-0", "-l", "-L"].contains(&first.text.as_str()));
    if sends && targets.iter().any(|target| target.is("-1") || target.is("1")) {
        judge.report(call, Risk::Dangerous, "signals init or every process", "Name the processes by id");
    } else if !sends && targets.iter().any(|target| !target.is_number() && !call.has_option(&["-l", "-L"])) {
        judge.expansion_in_doubt(call);
    }
}

pub(super) fn printf(judge: &mut Judge, call: &Call, _: &Stream) {
    let args = if call.args.first().is_some_and(|first| first.is("--")) { &call.args[1..] } else { call.args };
    let [format, values @ ..] = args else { return };
    let is_option = |text: &str| args.len() == call.args.len() && text.starts_with('-') && !text.starts_with("--");
    let conversions = format.literal().filter(|text| !is_option(text)).and_then(conversions);
    let safe = match conversions {
        Some(numeric) if numeric.contains(&true) => {
            let is_number =
                |value: &Arg| value.with_text(value.text.trim_start_matches('-').trim_start_matches("0x")).is_number();
            // A word that spreads moves the later ones to other conversions.
            let aligned = values.iter().all(|value| value.spread == Spread::One);
            values.iter().zip(numeric.iter().cycle()).all(|(value, numeric)| is_number(value) || (aligned && !numeric))
        }
        Some(_) => true,
        // Without values there is no variable name to assign or evaluate.
        None => {
            values.is_empty() && format.spread == Spread::One && !format.may_hide_option() && !is_option(&format.text)
        }
    };
    if !safe {
        let reason = "this form can assign a variable or evaluate its arguments";
        judge.report(call, Risk::Unknown, reason, "Use a literal format with %s, and no -v");
    }
}

/// For each value that the format consumes, whether zsh and ksh evaluate it as arithmetic. `None` for `%n` and the unusual.
fn conversions(format: &str) -> Option<Vec<bool>> {
    // zsh decodes escapes first, so one could spell a `%`.
    if ["\\x25", "\\45", "\\045", "\\u", "\\U", "\\%"].iter().any(|escape| format.contains(escape)) {
        return None;
    }
    let mut numeric = Vec::new();
    let mut characters = format.chars();
    while characters.any(|c| c == '%') {
        match characters.find(|c| !"0123456789.-+ #'l".contains(*c))? {
            '%' => {}
            's' | 'b' | 'q' | 'c' => numeric.push(false),
            'd' | 'i' | 'u' | 'o' | 'x' | 'X' | 'e' | 'f' | 'g' | 'E' | 'G' => numeric.push(true),
            _ => return None,
        }
    }
    Some(numeric)
}

pub(super) fn read(judge: &mut Judge, call: &Call, _: &Stream) {
    judge.assign("REPLY", &Arg::new(ANY));
    for name in call.operands.iter().filter(|name| !name.is("_")) {
        judge.assign(&name.text, &Arg::new(ANY));
    }
}

const COMPARISONS: [&str; 6] = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"];

/// `test`, `[` and `[[`.
pub(super) fn test(judge: &mut Judge, call: &Call, _: &Stream) {
    let args = match (call.tool, call.args) {
        ("test", args) => Some(args),
        ("[", [args @ .., last]) if last.is("]") => Some(args),
        ("[[", [args @ .., last]) if last.is("]]") => Some(args),
        _ => None,
    };
    if !args.is_some_and(|args| is_plain_test(args, call.tool == "[[")) {
        let reason = "an operand could be evaluated as a variable name or as arithmetic, which can run code";
        judge.report(call, Risk::Unknown, reason, "Quote expansions, and compare text with = or !=");
    }
}

fn is_plain_test(args: &[Arg], unsplit: bool) -> bool {
    let is_number = |arg: &Arg| arg.with_text(arg.text.trim_start_matches('-')).is_number();
    let text = |arg: &Arg| unsplit || arg.spread == Spread::One || (!arg.may_hide_option() && !arg.text.contains(NAME));
    let unary = |arg: &Arg| matches!(arg.literal().map(str::as_bytes), Some([b'-', letter]) if b"bcdefghknprsuwxzGLNOS".contains(letter));
    let mut clauses = args.split(|arg| arg.is("-a") || arg.is("-o"));
    // With several clauses, an unknown operand could itself be taken for an operator.
    let single = clauses.clone().count() == 1;
    // That is harmless at the start of `"$x" = word`: as an operator it could only apply to the `=`.
    let is_word = |arg: &Arg| arg.literal().is_some_and(|text| text.starts_with(char::is_alphanumeric));
    let exposed = match args {
        [_, operator, right, rest @ ..] if (operator.is("=") || operator.is("!=")) && is_word(right) => rest,
        all => all,
    };
    let unambiguous = single || unsplit || !exposed.iter().any(Arg::may_hide_option);
    unambiguous
        && clauses.all(|clause| {
            match if clause.first().is_some_and(|first| first.is("!")) { &clause[1..] } else { clause } {
                [] => true,
                [only] => text(only),
                [operator, operand] => (unary(operator) && text(operand)) || (operator.is("-t") && is_number(operand)),
                [left, operator, right] if COMPARISONS.iter().any(|name| operator.is(name)) => {
                    is_number(left) && is_number(right)
                }
                [left, operator, right] => {
                    ["=", "==", "!=", "=~", "-nt", "-ot", "-ef"].iter().any(|name| operator.is(name))
                        && text(left)
                        && text(right)
                }
                _ => false,
            }
        })
}
