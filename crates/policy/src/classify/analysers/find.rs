//! `find` and `xargs`: both run a command on names that are not known in advance.

use crate::Risk;
use crate::classify::arg::{ANY, Arg, NAME, NUMBER, Spread, Truth};
use crate::classify::call::Call;
use crate::classify::line::{Judge, Stream};
use crate::classify::paths;
use crate::rules::model::{Class, Prints};
use crate::wildcard::Syntax;
use crate::words::Words;

const RUNNING: &[&str] = &["-exec", "-execdir", "-ok", "-okdir"];
const WRITING: &[&str] = &["-fprint", "-fprint0", "-fprintf", "-fls"];
/// Tests with one value that narrow down which files are acted on.
static FILTERS: Words = Words::new(
    "-name -iname -path -ipath -wholename -iwholename -lname -ilname -regex -iregex -amin -atime -cmin -ctime -mmin
     -mtime -used -anewer -cnewer -newer -newer?? -size -user -group -uid -gid -perm -inum -links -samefile -context",
);
const OTHER_VALUES: &[&str] = &["-type", "-xtype", "-maxdepth", "-mindepth", "-fstype", "-regextype", "-printf", "-D"];
static FLAGS: Words = Words::new(
    "-H -L -P -O? -E -a -and -o -or -not -print -print0 -ls -prune -quit -true -false -depth -d -daystart -follow
     -mount -xdev -noleaf -warn -nowarn -ignore_readdir_race -readable -writable -executable --",
);

/// Commands that show nothing of a found file's contents.
const LISTING: &[&str] = &["ls", "stat", "du", "echo", "dirname", "basename"];

const HINT: &str = "List the files with -print or -ls, or use -exec with a command that only reads";
const BULK_DELETE: &str = "deletes files in bulk, and not only in a scratch directory";

pub(super) fn find(judge: &mut Judge, call: &Call, _: &Stream) -> Stream {
    let after_options = call.args.iter().skip_while(|arg| ["-H", "-L", "-P"].iter().any(|option| arg.is(option)));
    let here = Arg::new(".");
    let mut roots: Vec<&Arg> = after_options.take_while(|arg| !arg.text.starts_with(['-', '(', '!'])).collect();
    if roots.is_empty() {
        roots.push(&here);
    }
    if call.args.iter().any(|arg| arg.spread != Spread::One && could_be_action(arg)) {
        judge.expansion_in_doubt(call);
    }
    let is_system =
        |root: &&Arg| root.text.len() <= 256 && paths::in_class(Class::System, root, &judge.directory) == Truth::Yes;
    let system_root = roots.iter().copied().find(|root| root.is("/")).or_else(|| roots.iter().copied().find(is_system));
    // No filter makes it safe to act on `/` or among a database's own files.
    let all_vital = system_root.is_some_and(|root| {
        root.is("/")
            || paths::in_class(Class::Vital, &Arg::new(format!("{}/file", root.text)), &judge.directory) == Truth::Yes
    });
    let whole_tree = |filtered: bool| system_root.filter(|_| !filtered || all_vital);
    let has = |names: &[&str]| call.args.iter().any(|arg| names.contains(&arg.text.as_str()));
    // A followed link can lead out of a scratch directory.
    let in_scratch = roots.iter().all(|root| paths::is_scratch(root)) && !has(&["-L", "-follow"]);
    let has_action = has(RUNNING) || has(WRITING) || has(&["-delete"]);
    let shows_contents =
        |pair: &[Arg]| RUNNING.contains(&pair[0].text.as_str()) && !LISTING.contains(&pair[1].text.as_str());
    if call.args.windows(2).any(shows_contents) {
        call.args.iter().take_while(|arg| !RUNNING.contains(&arg.text.as_str())).for_each(|arg| judge.reads(arg));
    }
    let mut filtered = false;
    let mut rest = call.args;
    while let [arg, after @ ..] = rest {
        rest = after;
        let among = |names: &[&str]| {
            arg.text.starts_with('-') && names.iter().any(|name| Syntax::Rule.matches(name, &arg.text))
        };
        if arg.literal().is_none() {
            if could_be_action(arg) || arg.text.starts_with('-') {
                judge.expansion_in_doubt(call);
            }
        } else if among(FILTERS.list()) || among(OTHER_VALUES) {
            let [value, after @ ..] = rest else { break };
            filtered |= among(FILTERS.list()) && value.text != "*";
            // If the value becomes no word or several, the words after it shift.
            if value.spread != Spread::One && !value.glob && has_action {
                judge.expansion_in_doubt(call);
            }
            rest = after;
        } else if among(&["-empty", "-nouser", "-nogroup"]) {
            filtered = true;
        } else if arg.is("-delete") {
            match whole_tree(filtered) {
                Some(_) => judge.report(call, Risk::Dangerous, "deletes throughout a system or data directory", HINT),
                None if in_scratch => judge.report(call, Risk::Modify, "deletes files", HINT),
                None => judge.report(call, Risk::Dangerous, BULK_DELETE, HINT),
            }
        } else if among(WRITING) {
            rest.first().into_iter().for_each(|target| judge.writes(target));
            rest = rest.get(if arg.is("-fprintf") { 2 } else { 1 }..).unwrap_or_default();
        } else if among(RUNNING) {
            let ends =
                |at: &usize| rest[*at].is(";") || (rest[*at].is("+") && *at > 0 && rest[*at - 1].text.contains("{}"));
            let end = (0..rest.len()).find(ends).unwrap_or(rest.len());
            let batched = rest.get(end).is_some_and(|end| end.is("+"));
            in_bulk_if(!in_scratch, judge, |judge| exec(judge, call, &rest[..end], whole_tree(filtered), batched));
            rest = rest.get(end + 1..).unwrap_or_default();
        } else if arg.text.starts_with('-') && !among(FLAGS.list()) {
            judge.report(call, Risk::Unknown, &format!("no rule covers {}", arg.shown()), HINT);
        }
    }
    match whole_tree(filtered) {
        _ if has_action => Stream::Unknown,
        Some(root) => Stream::Tree(root.clone()),
        None if in_scratch && !has(&["-printf", "-ls"]) => Stream::Scratch,
        None => Stream::Unknown,
    }
}

fn in_bulk_if(bulk: bool, judge: &mut Judge, run: impl FnOnce(&mut Judge)) {
    let outer = judge.in_bulk;
    judge.in_bulk |= bulk;
    run(judge);
    judge.in_bulk = outer;
}

/// `rm` on the paths that `find` or `xargs` supplies, however many wrappers stand between them.
pub(super) fn delete(judge: &mut Judge, call: &Call, _: &Stream) {
    if judge.in_bulk && call.operands.iter().any(|path| path.has_holes() && !paths::is_scratch(path)) {
        judge.report(call, Risk::Dangerous, BULK_DELETE, "List the files first, then delete them by name");
    }
}

fn could_be_action(arg: &Arg) -> bool {
    let by_glob =
        || RUNNING.iter().chain(WRITING).chain(&["-delete"]).any(|action| Syntax::Rule.matches(&arg.text, action));
    if arg.has_holes() || arg.text.contains('[') { arg.may_hide_option() } else { by_glob() }
}

fn exec(judge: &mut Judge, call: &Call, words: &[Arg], whole_tree: Option<&Arg>, batched: bool) {
    // BusyBox ends the command at any `+`.
    if words.iter().any(|word| word.is("+")) {
        judge.report(call, Risk::Unknown, "implementations end -exec at different words", HINT);
    }
    // An unknown word could be the `;` that ends the command and lets the rest be read as actions.
    if words.iter().any(|word| word.literal().is_none() && word.prefix().is_empty()) {
        judge.expansion_in_doubt(call);
    }
    let spread = if batched { Spread::Several } else { Spread::One };
    let fill = |path: &str| -> Vec<Arg> {
        let filled =
            |word: &Arg| Arg { text: word.text.replace("{}", path), glob: word.glob, spread: word.spread.max(spread) };
        words.iter().map(|word| if word.text.contains("{}") { filled(word) } else { word.clone() }).collect()
    };
    // A found path starts with its root, so never with a dash.
    judge.command(&fill(&format!("{NAME}/{ANY}")), &Stream::Unknown);
    if let Some(root) = whole_tree {
        across_tree(judge, fill(&root.text));
    }
}

/// Running a command on every path under a directory amounts to running it recursively.
fn across_tree(judge: &mut Judge, mut command: Vec<Arg>) {
    command.insert(command.len().min(1), Arg::new("-R"));
    judge.guess(|judge| _ = judge.command(&command, &Stream::Unknown));
}

pub(super) fn xargs(judge: &mut Judge, call: &Call, input: &Stream) {
    let bounded = match input {
        _ if call.has_option(&["-a", "--arg-file"]) => false,
        Stream::Text(names) => names.literal().is_some(),
        other => matches!(other, Stream::Scratch),
    };
    in_bulk_if(!bounded, judge, |judge| run_on_input(judge, call, input));
}

fn run_on_input(judge: &mut Judge, call: &Call, input: &Stream) {
    let from_the_end = call.operands.iter().rev().zip(call.args.iter().rev());
    let start = call.args.len() - from_the_end.take_while(|(operand, arg)| std::ptr::eq(**operand, *arg)).count();
    let words = &call.args[start..];
    if call.args[..start].iter().any(|arg| arg.spread != Spread::One) {
        judge.expansion_in_doubt(call);
    }
    let as_words = !call.has_option(&["-a", "--arg-file", "-d", "--delimiter"]);
    let item = match input {
        Stream::Shaped(Prints::Numbers) if as_words => NUMBER,
        Stream::Shaped(Prints::Names) if as_words => NAME,
        _ => ANY,
    };
    let replacing = call.options.iter().rfind(|option| call.is_one_of(option, &["-I", "-i", "--replace"], false));
    let marker = replacing.map(|option| option.value.as_ref().map_or(Some("{}"), Arg::literal));
    let mut command = words.to_vec();
    if let Stream::Tree(root) = input {
        across_tree(judge, words.iter().chain([root]).cloned().collect());
    }
    match marker {
        _ if words.is_empty() => return,
        Some(Some(marker)) if !marker.is_empty() => {
            command.iter_mut().for_each(|word| word.text = word.text.replace(marker, &item.to_string()));
            judge.command(&command, &Stream::Unknown);
            // A later -L or -n switches replacement off again.
            if !call.has_option(&["-L", "-l", "-n", "--max-lines", "--max-args"]) {
                return;
            }
            command = words.to_vec();
        }
        Some(_) => judge.expansion_in_doubt(call),
        None => {}
    }
    if let Stream::Text(text) = input {
        let piped: Vec<Arg> = command.iter().cloned().chain(text.text.split_whitespace().map(Arg::new)).collect();
        piped.iter().for_each(|word| judge.reads(word));
        judge.guess(|judge| _ = judge.command(&piped, &Stream::Unknown));
    }
    command.push(Arg { spread: if item == ANY { Spread::Arbitrary } else { Spread::Several }, ..Arg::new(item) });
    judge.command(&command, &Stream::Unknown);
}
