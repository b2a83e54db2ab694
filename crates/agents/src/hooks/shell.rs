//! A guess at the files that a shell script writes. It feeds soft warnings only, so unlike the gate's parser it
//! never gives up.
//!
//! Blind spots: whatever a program writes of its own accord, and paths that hold a variable, a glob or `~`.

use std::iter::Peekable;
use std::path::PathBuf;
use std::str::Chars;

const MAX_SCRIPT_BYTES: usize = 256 * 1024;
const WRAPPERS: [&str; 9] = ["sudo", "env", "command", "time", "then", "else", "do", "{", "!"];

#[derive(Default)]
struct Command {
    words: Vec<String>,
    redirected: Vec<String>,
}

pub(super) fn written_paths(script: &str) -> Vec<String> {
    let (mut directory, mut paths) = (PathBuf::new(), Vec::new());
    for command in commands(&script[..script.floor_char_boundary(MAX_SCRIPT_BYTES)]) {
        let is_prefix = |word: &&str| WRAPPERS.contains(word) || word.contains('=');
        let words: Vec<&str> = command.words.iter().map(String::as_str).skip_while(is_prefix).collect();
        if let ["cd", target] = words[..] {
            directory.push(target);
        }
        let written = written_arguments(&words).into_iter().chain(command.redirected.iter().map(String::as_str));
        let written =
            written.filter(|path| !path.is_empty()).map(|path| directory.join(path).to_string_lossy().into_owned());
        let is_literal = |path: &String| !path.starts_with('~') && !path.contains(['$', '`', '*', '?']);
        paths.extend(written.take(super::MAX_WRITTEN_PATHS).filter(is_literal));
        if paths.len() > 4 * super::MAX_WRITTEN_PATHS {
            break;
        }
    }
    paths
}

fn written_arguments<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let [program, arguments @ ..] = words else { return Vec::new() };
    let operands = |valued: &[&str]| -> Vec<&'a str> {
        let with_previous = std::iter::once(&"").chain(arguments).zip(arguments);
        let is_operand = |(previous, word): &(&&str, &&str)| {
            !word.is_empty() && !word.starts_with('-') && !valued.contains(previous)
        };
        with_previous.filter(is_operand).map(|(_, word)| *word).collect()
    };
    let in_place = |word: &&str| ["-i", "-Ei", "-ri", "-pi", "--in-place"].iter().any(|flag| word.starts_with(flag));
    match program.rsplit('/').next().unwrap_or_default() {
        "tee" | "mv" | "rm" | "rmdir" | "unlink" => operands(&[]),
        "touch" | "truncate" => operands(&["-d", "-r", "-s", "-t"]),
        "cp" | "ln" | "install" => operands(&[]).pop().into_iter().collect(),
        "git" if matches!(arguments.first(), Some(&("mv" | "rm"))) => operands(&[]).split_off(1),
        "sed" | "perl" if arguments.iter().any(in_place) => {
            const SCRIPTS: [&str; 3] = ["-e", "-f", "-pe"];
            let script_is_operand = !arguments.iter().any(|word| SCRIPTS.contains(word));
            operands(&SCRIPTS).into_iter().skip(usize::from(script_is_operand)).collect()
        }
        "dd" => arguments.iter().filter_map(|word| word.strip_prefix("of=")).collect(),
        _ => Vec::new(),
    }
}

fn commands(script: &str) -> Vec<Command> {
    let (mut commands, mut command, mut documents) = (Vec::new(), Command::default(), Vec::new());
    let mut chars = script.chars().peekable();
    while let Some(&c) = chars.peek() {
        match c {
            ' ' | '\t' | '\r' => {
                chars.next();
            }
            '#' => while chars.next_if(|c| *c != '\n').is_some() {},
            '\n' | ';' | '|' | '&' | '(' | ')' => {
                chars.next();
                commands.push(std::mem::take(&mut command));
                if c == '\n' {
                    documents.drain(..).for_each(|end: String| skip_document(&mut chars, &end));
                }
            }
            '<' | '>' => {
                let operator: String = std::iter::from_fn(|| chars.next_if(|c| "<>&|-".contains(*c))).collect();
                while chars.next_if_eq(&' ').is_some() {}
                let target = word(&mut chars);
                match operator.as_str() {
                    ">" | ">>" | ">|" => command.redirected.push(target),
                    "<<" | "<<-" => documents.push(target),
                    _ => {}
                }
            }
            _ => {
                let word = word(&mut chars);
                let is_descriptor = matches!(chars.peek(), Some('<' | '>')) && word.parse::<u8>().is_ok();
                command.words.extend((!is_descriptor && !word.is_empty()).then_some(word));
            }
        }
    }
    commands.push(command);
    commands
}

fn word(chars: &mut Peekable<Chars<'_>>) -> String {
    let (mut word, mut quote) = (String::new(), None);
    while let Some(c) = chars.next_if(|c| quote.is_some() || !" \t\r\n;|&()<>".contains(*c)) {
        match (c, quote) {
            ('\'' | '"', None) => quote = Some(c),
            (_, Some(open)) if c == open => quote = None,
            ('\\', None | Some('"')) => word.extend(chars.next().filter(|c| *c != '\n')),
            _ => word.push(c),
        }
    }
    word
}

fn skip_document(chars: &mut Peekable<Chars<'_>>, end: &str) {
    while chars.peek().is_some() && chars.by_ref().take_while(|c| *c != '\n').collect::<String>().trim() != end {}
}

#[cfg(test)]
mod tests {
    #[test]
    fn writes_are_found_and_reads_are_not() {
        for (script, expected) in [
            ("sed -i 's/a/b/' a.rs 'b c.rs'", &["a.rs", "b c.rs"][..]),
            ("sed -i '' -e s/a/b/ a.rs; sed -n 1p b.rs", &["a.rs"]),
            ("cd src && cp -r a b | sudo tee -a /etc/x >> log 2>&1", &["src/b", "/etc/x", "src/log"]),
            ("cat > a <<'END'\nrm b > c\nEND\nX=1 mv d e # rm f", &["a", "d", "e"]),
            ("git rm a; truncate -s 0 b; dd if=c of=d; make &> e", &["a", "b", "d", "e"]),
            ("grep '>' a < b; echo \"rm c\"; rm $x *.o ~/d; echo 'open", &[]),
        ] {
            assert_eq!(super::written_paths(script), expected, "{script}");
        }
    }
}
