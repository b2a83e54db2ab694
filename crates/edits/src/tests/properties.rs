//! Files are generated as lists of cells that know both their bytes and how they are shown. The expected results come
//! from those lists, without decoding or masking anything.

use encoding_rs::{Encoding, GBK, UTF_8, WINDOWS_1252};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{redactor, typed};
use crate::{EditError, diff, replace, view};

const SECRET: &str = "s3cr3tV4lue";

#[derive(Debug, Clone)]
enum Cell {
    Text(String),
    /// With blanks around it, so that no neighbour changes what is masked.
    Secret,
    End(&'static str),
}

#[derive(Debug, Clone)]
struct File {
    encoding: &'static Encoding,
    has_bom: bool,
    cells: Vec<Cell>,
}

impl File {
    fn bytes_with(&self, secret: &str) -> Vec<u8> {
        let text = self.cells.iter().map(|cell| match cell {
            Cell::Text(text) => text.clone(),
            Cell::Secret => format!(" --token \"{secret}\" "),
            Cell::End(end) => (*end).to_owned(),
        });
        // The first line keeps a GBK file from being valid UTF-8.
        let start = if self.has_bom && self.encoding == UTF_8 { "\u{FEFF}中 " } else { "中 " };
        self.encoding.encode(&format!("{start}{}", text.collect::<String>())).0.into_owned()
    }

    fn bytes(&self) -> Vec<u8> {
        self.bytes_with(SECRET)
    }

    fn shown(&self) -> String {
        format!("中 {}", shown(&self.cells))
    }
}

fn shown(cells: &[Cell]) -> String {
    let texts = cells.iter().map(|cell| match cell {
        Cell::Text(text) => text,
        Cell::Secret => " --token \"******\" ",
        Cell::End(_) => "\n",
    });
    texts.collect()
}

/// In GBK, 乗 and 丂 end in the bytes of `\` and `@`.
fn text() -> impl Strategy<Value = Cell> {
    let short = select(vec!["a", "b", "x = 1", "\t", " ", "@", "\\", "乗", "丂", "文", "é"]).prop_map(str::to_owned);
    let long = (select(vec!["y", "ab, ", "文"]), 200..2000usize).prop_map(|(text, count)| text.repeat(count));
    prop_oneof![30 => short, 1 => long].prop_map(Cell::Text)
}

fn cells(ends: Vec<&'static str>, secrets: u32, most: usize) -> impl Strategy<Value = Vec<Cell>> {
    let cell = prop_oneof![8 => text(), 4 => select(ends).prop_map(Cell::End), secrets => Just(Cell::Secret)];
    prop::collection::vec(cell, 0..most)
}

fn file(ends: Vec<&'static str>) -> impl Strategy<Value = File> {
    (select(vec![UTF_8, GBK]), any::<bool>(), cells(ends, 1, 80)).prop_map(|(encoding, has_bom, cells)| File {
        encoding,
        has_bom,
        cells,
    })
}

fn any_file() -> impl Strategy<Value = File> {
    select(vec![vec!["\n"], vec!["\r\n"], vec!["\n", "\r\n"]]).prop_flat_map(file)
}

/// A file, and the same with some stretches replaced.
fn file_pair() -> impl Strategy<Value = (File, File)> {
    let splice = (any::<Index>(), 0..4usize, cells(vec!["\n", "\r\n"], 1, 4));
    (any_file(), prop::collection::vec(splice, 0..4)).prop_map(|(before, splices)| {
        let mut after = before.clone();
        for (at, removed, added) in splices {
            let start = at.index(after.cells.len() + 1);
            after.cells.splice(start..after.cells.len().min(start + removed), added);
        }
        (before, after)
    })
}

/// `file` with `cells` in it, between brackets that occur nowhere else.
fn with_marked(file: &File, at: Index, cells: &[Cell]) -> (File, String) {
    let marked = [&[Cell::Text("<".to_owned())], cells, &[Cell::Text(">".to_owned())]].concat();
    let (mut file, at) = (file.clone(), at.index(file.cells.len() + 1));
    file.cells.splice(at..at, marked.clone());
    (file, shown(&marked))
}

/// Applies unified hunks, and checks their counts and their old lines.
fn patched(before: &str, hunks: &str) -> String {
    let (old, mut done, mut output): (Vec<&str>, usize, String) = (before.lines().collect(), 0, String::new());
    for hunk in format!("\n{hunks}").split("\n@@ -").skip(1) {
        let (header, body) = hunk.split_once(" @@\n").unwrap();
        let [(old_start, old_count), (new_start, new_count)] = [0, 1].map(|side| {
            let range = header.split(" +").nth(side).unwrap();
            let (start, count) = range.split_once(',').unwrap_or((range, "1"));
            let [start, count] = [start, count].map(|number| number.parse::<usize>().unwrap());
            (start - usize::from(count > 0), count)
        });
        output.extend(old[done..old_start].iter().flat_map(|line| [line, "\n"]));
        assert_eq!(output.lines().count(), new_start);
        let side = |sign: char| body.lines().filter_map(|line| line.strip_prefix([' ', sign])).collect::<Vec<_>>();
        done = old_start + old_count;
        assert_eq!(side('-'), old[old_start..done]);
        assert_eq!(side('+').len(), new_count);
        output.extend(side('+').into_iter().flat_map(|line| [line, "\n"]));
    }
    output.extend(old[done..].iter().flat_map(|line| [line, "\n"]));
    output
}

proptest! {
    #[test]
    fn a_view_is_decoded_and_masked(file in any_file()) {
        let view = view(&file.bytes(), file.encoding, &redactor()).unwrap();
        prop_assert_eq!(view.text, file.shown());
        prop_assert_eq!(view.masked, file.cells.iter().filter(|cell| matches!(cell, Cell::Secret)).count());
    }

    #[test]
    fn lines_are_replaced_in_the_style_of_the_file(
        (mut file, old, new, end) in select(vec!["\n", "\r\n"]).prop_flat_map(|end| {
            (file(vec![end]), cells(vec![end], 0, 12), cells(vec![end], 0, 12), Just(end))
        }),
        at: Index,
    ) {
        file.cells.insert(0, Cell::End(end));
        let ((before, old), (after, new)) = (with_marked(&file, at, &old), with_marked(&file, at, &new));
        prop_assert_eq!(replace(&before.bytes(), file.encoding, &old, &new, false, &redactor()), Ok(after.bytes()));
    }

    #[test]
    fn mixed_line_ends_stay_also_inside_the_match(file in any_file(), middle in cells(vec!["\n", "\r\n"], 0, 20), at: Index) {
        let [(before, old), (after, new)] = ["1", "22"].map(|value| {
            let value = [Cell::Text(value.to_owned())];
            with_marked(&file, at, &[&value[..], &middle, &value].concat())
        });
        prop_assert_eq!(replace(&before.bytes(), file.encoding, &old, &new, false, &redactor()), Ok(after.bytes()));
    }

    #[test]
    fn all_replaces_characters_and_never_their_bytes(file in any_file(), old in select(vec!["@", "\\", "\t", "乗"])) {
        let mut after = file.clone();
        for cell in &mut after.cells {
            if matches!(cell, Cell::Text(text) if text == old) {
                *cell = Cell::Text("新".to_owned());
            }
        }
        let result = replace(&file.bytes(), file.encoding, old, "新", true, &redactor());
        prop_assert_eq!(result.ok(), file.shown().contains(old).then(|| after.bytes()));
    }

    #[test]
    fn an_ascii_edit_is_exact_with_any_encoding_named(
        file in any_file(),
        named in select(vec![UTF_8, GBK, WINDOWS_1252]),
        at: Index,
    ) {
        let [(before, old), (after, new)] = ["1", "two"].map(|text| with_marked(&file, at, &[Cell::Text(text.to_owned())]));
        prop_assert_eq!(replace(&before.bytes(), named, &old, &new, false, &redactor()), Ok(after.bytes()));
    }

    #[test]
    fn no_result_depends_on_a_secret(
        file in any_file(),
        (start, length) in (any::<Index>(), 1..30usize),
        guess in select(vec![SECRET, "s3cr", ""]),
        (guesses_in_old, all) in any::<(bool, bool)>(),
    ) {
        let characters: Vec<char> = file.shown().chars().collect();
        let seen: String = characters.iter().skip(start.index(characters.len())).take(length).collect();
        let guessed = seen.replace("******", guess);
        let (old, new) = if guesses_in_old { (&guessed, "z") } else { (&seen, guessed.as_str()) };
        let [right, wrong] = [SECRET, "an0therOne9OfOtherLength"].map(|secret| -> Result<_, EditError> {
            let before = file.bytes_with(secret);
            let after = replace(&before, file.encoding, old, new, all, &redactor())?;
            let shown = view(&after, file.encoding, &redactor()).unwrap().text;
            assert!(!shown.contains(secret), "{shown}");
            Ok((after == before, shown))
        });
        prop_assert_eq!(right, wrong);
    }

    #[test]
    fn a_diff_patches_one_view_into_the_other((mut before, mut after) in file_pair()) {
        let hunks = diff(&before.bytes(), &after.bytes(), before.encoding, &redactor()).unwrap();
        prop_assert_eq!(hunks.is_empty(), before.bytes() == after.bytes());
        prop_assert!(!hunks.contains(SECRET));
        // A line that is cut cannot be applied.
        for file in [&mut before, &mut after] {
            file.cells.retain(|cell| !matches!(cell, Cell::Text(text) if text.len() > 9));
        }
        let hunks = diff(&before.bytes(), &after.bytes(), before.encoding, &redactor()).unwrap().replace('␍', "");
        let (patched, expected) = (patched(&before.shown(), &hunks), after.shown());
        prop_assert_eq!(patched.lines().collect::<Vec<_>>(), expected.lines().collect::<Vec<_>>());
    }

    #[test]
    fn a_recipe_rebuilds_the_file_and_types_no_old_secret((before, after) in file_pair()) {
        let typed = typed(&before.bytes(), &after.bytes()).concat();
        prop_assert!(!before.shown().contains("******") || !typed.contains(['3', '4', 'V']), "{typed}");
    }

    #[test]
    fn any_bytes_are_handled(
        [before, after] in prop::array::uniform2(prop::collection::vec(
            select(vec![&b"\r"[..], b"\n", b"a", b"*", b"0", b"\x81", b"\xE4\xB8", b"\xAD", b"\xEF\xBB\xBF", b"token=", &[b'b'; 300]]),
            0..30,
        ).prop_map(|parts| parts.concat())),
        encoding in select(vec![UTF_8, GBK, WINDOWS_1252]),
        (start, length) in (any::<Index>(), 1..6usize),
    ) {
        typed(&before, &after);
        prop_assert_eq!(diff(&before, &after, encoding, &redactor()).unwrap().is_empty(), before == after);
        let text = view(&before, encoding, &redactor()).unwrap().text;
        let old: String = text.chars().skip(start.index(text.len() + 1)).take(length).collect();
        if let Ok(same) = replace(&before, encoding, &old, &old, true, &redactor()) {
            prop_assert_eq!(same, &before[..]);
        }
        if let Ok(edited) = replace(&before, encoding, &old, "Z", true, &redactor()) {
            prop_assert!(edited.contains(&b'Z'));
        }
    }
}
