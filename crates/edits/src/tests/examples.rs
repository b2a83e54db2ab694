use encoding_rs::{Encoding, GBK, ISO_2022_JP, SHIFT_JIS, UTF_8, WINDOWS_1252};

use super::{redactor, typed};
use crate::EditError::{self, *};
use crate::{MAX_TEXT_BYTES, diff, overwrite, replace, view};

fn edit_in(encoding: &'static Encoding, file: &[u8], old: &str, new: &str) -> Result<Vec<u8>, EditError> {
    replace(file, encoding, old, new, false, &redactor())
}

fn edit(file: &str, old: &str, new: &str) -> Result<String, EditError> {
    edit_in(UTF_8, file.as_bytes(), old, new).map(|bytes| String::from_utf8(bytes).unwrap())
}

fn hunks(before: impl AsRef<[u8]>, after: impl AsRef<[u8]>) -> String {
    diff(before.as_ref(), after.as_ref(), UTF_8, &redactor()).unwrap()
}

fn gbk(text: &str) -> Vec<u8> {
    GBK.encode(text).0.into_owned()
}

#[test]
fn a_view_says_what_its_text_does_not_show() {
    let check = |file: &[u8], encoding, text: &str, masked, traits: &[&str]| {
        let view = view(file, encoding, &redactor()).unwrap();
        assert_eq!((view.text.as_str(), view.masked), (text, masked));
        assert_eq!(view.traits, traits);
    };
    check(b"", UTF_8, "", 0, &[]);
    check("é\n".as_bytes(), GBK, "é\n", 0, &[]);
    check(b"\xEF\xBB\xBFa\r\nb", GBK, "a\nb", 0, &["byte order mark", "CRLF line ends", "no final newline"]);
    check(b"first line\r\nsecond line\n", UTF_8, "******\n******\n", 2, &["mixed CRLF and LF line ends"]);
    check(&gbk("密码：hunter22\n"), GBK, "密码：******\n", 1, &["GBK"]);
    check(b"\xE9\n", UTF_8, "\u{FFFD}\n", 0, &["not valid UTF-8: \u{FFFD} stands for a byte that does not decode"]);
}

#[test]
fn what_is_not_text_is_refused() {
    for (file, encoding, error) in [
        (&b"a\0b"[..], UTF_8, Binary),
        (b"\xFF\xFEa\0", UTF_8, UnsupportedEncoding("UTF-16LE")),
        (b"a\xE9", ISO_2022_JP, UnsupportedEncoding("ISO-2022-JP")),
        (&vec![b'a'; MAX_TEXT_BYTES + 1], UTF_8, TooLarge),
    ] {
        assert_eq!(view(file, encoding, &redactor()), Err(error.clone()));
        assert_eq!(edit_in(encoding, file, "a", "b"), Err(error));
        assert_eq!(diff(b"a", file, encoding, &redactor()), None);
    }
    assert_eq!(edit("a", "a", "\0"), Err(NewIsBinary));
    let huge = "b".repeat(1 << 20);
    assert_eq!(replace(huge.as_bytes(), UTF_8, "b", &huge, true, &redactor()), Err(ResultTooLarge));
}

#[test]
fn new_lines_end_as_the_lines_around_them() {
    for (file, old, new, expected) in [
        ("a\r\nb\n", "a", "a\nx", "a\r\nx\r\nb\n"),
        ("a\r\nb\n", "b", "x\nb", "a\r\nx\nb\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "x\ny\nz", "x\r\ny\nz\r\n"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "b\nz", "b\nz\r\n"),
        ("a\r\nb\r\n", "a\r\nb", "a\r\nx\r\nb", "a\r\nx\r\nb\r\n"),
        ("a\r\r\nb\n", "a\r\nb", "a\r\nc", "a\r\r\nc\n"),
        ("\u{FEFF}a\n", "a\n", "", "\u{FEFF}"),
    ] {
        assert_eq!(edit(file, old, new).as_deref(), Ok(expected), "{file:?}");
    }
}

#[test]
fn a_failed_match_says_where_to_look() {
    assert_eq!(edit("a", "", "b"), Err(EmptyOld));
    assert_eq!(edit("a", "b", "c"), Err(NotFound));
    assert_eq!(edit("a", " ", "c"), Err(NotFound));
    assert_eq!(edit("é\n\n\tb = 1\n", "  b=1", "c"), Err(WhiteSpaceDiffers { line: 3 }));
    assert_eq!(edit("}\n}\n}\n", "}\n}\n", ""), Err(Ambiguous { count: 2, lines: vec![1, 2] }));
    assert_eq!(
        edit(&"a\n".repeat(12), "a", "b").unwrap_err().to_string(),
        "`old` occurs 12 times (at lines 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ...); add neighbouring text to pick one, or set \
         `all`"
    );
}

#[test]
fn a_secret_can_be_kept_or_removed_and_nothing_else() {
    let file = "a=*\npassword=hunter22\n";
    for (old, new, expected) in [
        ("password=", "db_password = ", Ok("a=*\ndb_password = hunter22\n")),
        ("*", "1", Ok("a=1\npassword=hunter22\n")),
        ("password=******\n", "", Ok("a=*\n")),
        ("password=******\n", "password=\n", Ok("a=*\npassword=\n")),
        ("a=*", "# ********", Ok("# ********\npassword=hunter22\n")),
        ("hunter22", "x", Err(NotFound)),
        ("password=h", "password=h", Err(NotFound)),
        ("password=******", "password=hunter22", Err(ReplacesSecret { line: 2 })),
        ("password=******", "password=hunter23", Err(ReplacesSecret { line: 2 })),
        ("password=******", "pass=******", Err(HoldsMask)),
        ("password=***", "", Err(SplitsMask { line: 2 })),
        ("******", "***", Err(SplitsMask { line: 2 })),
        ("password=", "x=", Err(RevealsSecret { line: 2 })),
        ("password=", "password=x\n", Err(RevealsSecret { line: 2 })),
    ] {
        assert_eq!(edit(file, old, new), expected.map(str::to_owned), "{old:?} to {new:?}");
    }
}

#[test]
fn a_character_of_another_encoding_is_never_cut() {
    // The second byte of this character is a backslash.
    let file = gbk("a=乗\nb=\\\n");
    assert_eq!(edit_in(GBK, &file, "\\", "/"), Ok(gbk("a=乗\nb=/\n")));
    assert_eq!(edit_in(UTF_8, &file, "b=\\", "b=/"), Ok(gbk("a=乗\nb=/\n")));
    assert_eq!(
        replace(&file, UTF_8, "\\", "/", true, &redactor()),
        Err(MaySplitCharacter { encoding: "UTF-8", line: 1 })
    );
}

#[test]
fn new_text_is_written_in_the_encoding_of_the_file() {
    let file = b"a=1\n# caf\xE9\nb=1\n";
    let around = edit_in(UTF_8, file, "a=1\n# caf\u{FFFD}\nb=1", "a=2\n# caf\u{FFFD}\nb=2");
    assert_eq!(around.unwrap(), b"a=2\n# caf\xE9\nb=2\n");
    assert_eq!(edit_in(WINDOWS_1252, file, "a=1", "ü").unwrap(), b"\xFC\n# caf\xE9\nb=1\n");
    assert_eq!(edit_in(UTF_8, file, "a=1", "ü"), Err(Undecodable { encoding: "UTF-8" }));
    assert_eq!(
        edit_in(WINDOWS_1252, file, "a=1", "中"),
        Err(Unencodable { encoding: "windows-1252", character: '中' })
    );
    assert_eq!(edit_in(SHIFT_JIS, b"\x82\xA0a", "a", "¥"), Err(Unencodable { encoding: "Shift_JIS", character: '¥' }));
}

#[test]
fn overwriting_writes_the_content_as_it_is() {
    let write = |before: Option<&[u8]>, encoding, content| overwrite(before, encoding, content, &redactor());
    for before in [None, Some(&b"a\r\n"[..]), Some(b"\xD6\xD0\0"), Some(b"\xFF\n"), Some("é".as_bytes())] {
        assert_eq!(write(before, GBK, "中\nb\r\nc").unwrap(), "中\nb\r\nc".as_bytes());
    }
    assert_eq!(write(Some(&gbk("文")), GBK, "中"), Ok(gbk("中")));
    assert_eq!(write(Some(&gbk("文")), UTF_8, "\u{FFFD}"), Err(Undecodable { encoding: "UTF-8" }));
    assert_eq!(write(None, UTF_8, "password=******"), Err(HoldsMask));
}

#[test]
fn a_diff_shows_every_kind_of_change() {
    for (before, after, expected) in [
        ("a\n", "a\n", ""),
        ("", "a\n", "@@ -0,0 +1 @@\n+a\n"),
        ("1\n2\n3\n4\n5\n", "1\n2\n3\n4\n", "@@ -2,4 +2,3 @@\n 2\n 3\n 4\n-5\n"),
        ("a\n", "a", "@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n"),
        ("a\r\n", "a\n", "@@ -1 +1 @@\n-a␍\n+a\n"),
        ("a\r\n", "b\r\n", "@@ -1 +1 @@\n-a\n+b\n"),
        ("a\n", "\x1B[2Kb\r\tc\n", "@@ -1 +1 @@\n-a\n+␛[2Kb␍\tc\n"),
        ("\u{FEFF}a\n", "a\n", "@@ -1 +1 @@\n-[byte order mark]a\n+a\n\\ The same text in other bytes\n"),
        (
            "\u{FEFF}",
            "",
            "@@ -1 +0,0 @@\n-[byte order mark]\n\\ No newline at end of file\n\\ The same text in other bytes\n",
        ),
        ("a token=x1y2\n", "b token=x1y2\n", "@@ -1 +1 @@\n-a token=******\n+b token=******\n"),
        (
            "a token=x1y2\n",
            "b token=x1y3\n",
            "@@ -1 +1 @@\n-a token=******\n+b token=******\n\\ A masked value differs\n",
        ),
        ("first line\nsecond line\n", "first line\n", "@@ -1,2 +1 @@\n ******\n-******\n"),
    ] {
        assert_eq!(hunks(before, after), expected);
    }
    assert_eq!(hunks(b"\xE8\n", b"\xE9\n"), "@@ -1 +1 @@\n-\u{FFFD}\n+\u{FFFD}\n\\ The same text in other bytes\n");
}

#[test]
fn a_diff_does_not_confirm_a_guess_that_is_added_beside_a_secret() {
    let file = "a\npassword=hunter22\nb\n";
    for (old, new) in
        [("a\n", "a\npassword=GUESS\n"), ("a\n", "a\npassword=GUESS\nc\n"), ("b\n", "password=GUESS\nb\n")]
    {
        let [right, wrong] =
            ["hunter22", "hunter23"].map(|guess| hunks(file, edit(file, old, &new.replace("GUESS", guess)).unwrap()));
        assert_eq!(right, wrong);
    }
}

#[test]
fn a_long_line_is_cut_only_where_it_is_unchanged() {
    let (filler, added) = ("ab ".repeat(1000), "N".repeat(2000));
    let before = format!("{filler}\n{filler}1,{filler}2,{filler}\n");
    let after = format!("{filler}\n{filler}{added},{filler}3,{filler}\n");
    let cut = |text: &str| {
        format!("{}[… {} unchanged characters …]{}", &text[..80], text.len() - 160, &text[text.len() - 80..])
    };
    let (first, later) = (cut(&filler), cut(&format!(",{filler}")));
    let expected = format!("@@ -1,2 +1,2 @@\n {first}\n-{first}1{later}2{later}\n+{first}{added}{later}3{later}\n");
    assert_eq!(hunks(&before, &after), expected);
    assert_eq!(hunks("", format!("{filler}\n")), format!("@@ -0,0 +1 @@\n+{filler}\n"));
    assert_eq!(typed(before.as_bytes(), after.as_bytes()), [added.as_str(), "3"]);
}

#[test]
fn a_recipe_types_whole_lines_without_their_secrets() {
    for (before, after, expected) in [
        ("a\npool = 2\nb\n", "a\npool = 20\nb\n", &["pool = 20\n"][..]),
        ("a\nb\n", "b\n", &[]),
        ("x=1 token=hunter22 y\n", "x=2 token=hunter22 y\n", &["x=2 token=", " y\n"]),
        ("token=hunter22\n", "token=hunter22x\n", &["token=", "x\n"]),
        ("token=hunter22\na\nb\n", "a\nb\nx=hunter22\n", &["x=", "\n"]),
        ("a password=a\n", "a a password=a\n", &["a a password=", "\n"]),
    ] {
        assert_eq!(typed(before.as_bytes(), after.as_bytes()), expected);
    }
    assert!(!typed(&gbk("1 密码：hunter22\n"), &gbk("2 密码：hunter22\n")).concat().contains("hunter22"));
}

#[test]
fn the_largest_file_is_edited_compared_and_rebuilt() {
    let lines = (0..).map(|number| format!("key{number} = {}\r\n", number % 7));
    let mut before: Vec<u8> = lines.flat_map(String::into_bytes).take(MAX_TEXT_BYTES - 3).collect();
    before.extend(b"end");
    let after = replace(&before, UTF_8, "= 3\n", "= 9\n", true, &redactor()).unwrap();
    assert!(after == str::from_utf8(&before).unwrap().replace("= 3\r", "= 9\r").into_bytes());
    assert!(hunks(&before, &after).contains("\n+key10 = 9\n"));
    assert!(typed(&before, &after)[0].starts_with("key3 = 9\r\n"));
}
