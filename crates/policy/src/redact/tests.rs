//! In the examples, here and in `fixtures/`, `«…»` marks what must be masked. In the files, `⏎` is a new line, `⇥` a tab,
//! and `##` starts a comment.

use proptest::prelude::*;

use super::*;

const CONFIGURED: &str = "c0rrect h;rse";
const BEGIN: &str = "-----BEGIN RSA PRIVATE KEY-----";
const END: &str = "-----END RSA PRIVATE KEY-----";
const BODY: &str = "MIIEowIBAAKCAQEAu1SU1LfVLPHCozMxH2Mo4lgOEePzNm0tRgeLezV6ffAt0gun";

fn redactor() -> Redactor {
    Redactor::new([CONFIGURED.to_owned()])
}

fn streamed(text: &str, step: usize) -> (String, u64) {
    let (mut stream, mut out, mut rest) = (redactor().stream(), String::new(), text);
    while !rest.is_empty() {
        let (piece, later) = rest.split_at(rest.ceil_char_boundary(step));
        stream.push(piece, &mut out);
        rest = later;
    }
    stream.finish(&mut out);
    (out, stream.masked())
}

fn unmarked(example: &str) -> String {
    example.replace(['«', '»'], "")
}

fn masked(example: &str) -> String {
    example.split(['«', '»']).enumerate().map(|(index, part)| if index % 2 == 0 { part } else { MASK }).collect()
}

fn table(file: &str) -> Vec<String> {
    let examples = file.lines().filter(|line| !line.is_empty() && !line.starts_with("##"));
    examples.map(|line| line.replace('⏎', "\n").replace('⇥', "\t")).collect()
}

#[track_caller]
fn check_with(examples: &[impl AsRef<str>], results: impl Fn(&str, &str) -> Vec<(&'static str, String)>) {
    let mut wrong = Vec::new();
    for example in examples.iter().map(AsRef::as_ref) {
        let expected = masked(example);
        let failure = results(&unmarked(example), &expected).into_iter().find(|(_, result)| *result != expected);
        wrong.extend(failure.map(|(how, result)| format!("{example}\n  {how}: {result}")));
    }
    assert!(wrong.is_empty(), "{} of {} are wrong:\n{}", wrong.len(), examples.len(), wrong.join("\n"));
}

#[track_caller]
fn check_output(examples: &[impl AsRef<str>]) {
    check_with(examples, |text, expected| {
        vec![
            ("whole", redactor().redact_output(text).into_owned()),
            ("again", redactor().redact_output(expected).into_owned()),
            ("by character", streamed(text, 1).0),
            ("in pieces", streamed(text, 7).0),
        ]
    });
}

#[track_caller]
fn check_commands(examples: &[impl AsRef<str>]) {
    check_with(examples, |text, expected| {
        vec![("command", redactor().redact(text).into_owned()), ("again", redactor().redact(expected).into_owned())]
    });
}

#[track_caller]
fn check(examples: &[&str]) {
    check_commands(examples);
    check_output(examples);
}

/// Each example with CRLF, and as `grep -rn`, `grep -r`, `grep -rn -A`, `cat -n` and `diff` print it. The line numbers
/// gain a digit on the way.
fn as_tools_print(examples: &[String]) -> Vec<String> {
    let tools: [fn(usize, &str) -> String; 8] = [
        |_, line| format!("{line}\r\n"),
        |number, line| format!("/etc/app/main.conf:{number}:{line}\n"),
        |_, line| format!("conf/main.conf:{line}\n"),
        |number, line| format!("conf/main.conf-{number}-{line}\n"),
        |number, line| format!("{number:6}\t{line}\n"),
        |_, line| format!("+{line}\n"),
        |_, line| format!("-{line}\n"),
        |_, line| format!("< {line}\n"),
    ];
    let print =
        |example: &String| tools.map(|tool| example.lines().zip(9..).map(|(line, at)| tool(at, line)).collect());
    examples.iter().flat_map(print).collect()
}

const FORMATS: &str = include_str!("fixtures/secrets.txt");
const HARMLESS: &str = include_str!("fixtures/harmless.txt");
const COMMANDS: &str = include_str!("fixtures/commands.txt");

/// Masked alike in commands and in output.
const SECRETS: &[&str] = &[
    "TOKEN=«a» PASSWORD=«b» PASS=«c» SECRET=«d» API_KEY=«e» APIKEY=«f» ACCESS_TOKEN=«g» AUTH_TOKEN=«h» run",
    "export PGPASSWORD=«x» MYSQL_PWD=«y» SSHPASS=«z» AWS_SECRET_ACCESS_KEY=«a/b+c»",
    "passphrase = «x»\ncredentials: «y»\nclient-secret:\t«z»\nsession_id=«a1»\nprivate_key=«密码»",
    r#"PASSWORD="«two words; \"and\" more»" SECRET='«it has "both" `»' next"#,
    r#"{"accessToken": "«a b»", "user": "me", "password":«123»,"secretKey":"«k»"}"#,
    r#"{"body":"{\"password\":\"«a b»\",\"n\":1}"}"#,
    r#"curl -d '{"password":"«a;b c»"}' 'https://h/?token=«abc»&page=2'"#,
    "$db['password'] => '«x»'; <password>«y»</password> user[password]=«z» token := \"«t»\"",
    "mount -o user=a,password=«b»,uid=5; PASS=«a,b\\ c» ls; Server=s;Pwd=«x»;Db=d",
    "can't log in with password='«a b»'",
    "tool --password «a» --pass=«b» --passwd '«c d»' --token «e» --secret «f» --api-key «g» --access-key=«h» -v",
    "java -Dspring.datasource.password=«x» -Dapi.key.id=1 -DapiKey=«y» -jar a.jar; keytool -storepass «z»",
    "mysql -u report -p«s3» -P3306 -e 'SHOW DATABASES'; /usr/bin/mysqldump -p'«a b»' db; mariadb \\\n -p«x»",
    "redis-cli -h h -p 6379 -a «x» ping; sshpass -p «y» ssh -p 22 h; sshpass -p'«z»' scp -p a b",
    "docker login -u me -p «x» registry; hdbsql -u SYSTEM -p «y»; ipmitool -U a -P «z»; ldapsearch -w «w»",
    "sqlplus -s -L scott/«tiger1»@db; expdp userid=system/«M#1» full=y; rman target 'sys/«x»'; jdbc:oracle:thin:a/«b»@h",
    "docker exec db sh -c 'mysql -p«x» -e \"select 1\"'",
    "curl -u me:«x» h; curl --user 'me:«a b»' h; curl -su me:«y» h; curl --user=me:«z» h",
    "postgres://app:«p@ss:w&rd»@db:5432/x redis://:«x»@h https://x-access-token:«t»@github.com/a",
    "curl -H 'Authorization: Bearer «abc»' -H \"X-Api-Key: «k»\" -H 'Cookie: «a=b»; c=«d»' url",
    "> Proxy-Authorization: Basic «dTpw»\n< Set-Cookie: «sid=1»; Path=«/»; HttpOnly\nsent Bearer «a1b2c3d4»",
    "requirepass «x»\nCREATE USER a IDENTIFIED BY '«y»'; ALTER ROLE b PASSWORD '«z»'",
    concat!("id «AKIA", "ABCDEFGH12345678», «xoxb-", "0123456789-abc» «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOjF9.c2ln»"),
    concat!("https://«ghp_", "0123456789abcdefghijklmnopqrstuvwxyz»@github.com"),
    "x«c0rrect h;rse»y password=«c0rrect h;rse» c0rrect horse",
];

const ORDINARY: &[&str] = &[
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855  file",
    "commit 4b825dc642cb6eb9a060e54bf8d69288fbee4904\n3f4e8a1b2c9d 123e4567-e89b-12d3-a456-426614174000",
    "-v $PWD:/app PWD=/x OLDPWD=/y SSH_AUTH_SOCK=/tmp/agent --password-file=/etc/p --token-file /t",
    "/etc/passwd:root:x:0:0\n/etc/passwd: ASCII text\nauth.log:Dec 25\npasswd:         files systemd",
    "PasswordAuthentication yes\nssh -o PasswordAuthentication=no h\n{\"auth\": {\"token\": null}}",
    "mkdir -p x; ssh -p 22 h; mysql -p db; mysql -e 'select 1' && cp -pr a b; sort -u a:b",
    "find /var/lib/mysql -print; docker run --name mysql -p3306:3306 -u 1:1 image",
    "sqlplus / as sysdba; sqlplus /nolog; sqlplus -s @dir/a.sql; rman target /; jdbc:oracle:thin:@h:1521/db",
    "passenger=3 bypass=1 author: me tokens: 5 keyboard=us secretName: tls",
    "pam_unix(sshd:auth): Failed password for root; systemd-ask-password-wall.service: Succeeded",
    "http://auth:8080/a@b http://[::1]:80/ image: auth-service:1.2 git@host:repo",
    "Basic authentication failed; Reached target Basic System; ASIA-PACIFIC eyJust",
    "--- PASS: TestLogin\n[sudo] password for me: \nPassword: \nif token == other",
    "docker login --password-stdin registry; psql --no-password db; tool --password --verbose",
    "TOKEN=$OTHER PASS=\"${DB_PASS}\" password=<redacted> secret=''",
];

#[test]
fn masks_secrets() {
    check(SECRETS);
}

#[test]
fn masks_secrets_in_configuration_formats() {
    check_output(&table(FORMATS));
    check_output(&as_tools_print(&table(FORMATS)));
    check_output(&["\u{feff}DB_PASSWORD=«two words»", "a=1\rbindpw «sunshine»\rb=2"]);
}

#[test]
fn leaves_settings_and_messages_readable() {
    check_output(&table(HARMLESS));
    check_commands(&table(HARMLESS));
    check_output(&as_tools_print(&table(HARMLESS)));
}

#[test]
fn a_cut_at_any_place_changes_nothing() {
    for example in table(FORMATS).iter().chain(&table(HARMLESS)) {
        let (text, expected) = (unmarked(example), masked(example));
        for (cut, _) in text.char_indices() {
            let (mut stream, mut out) = (redactor().stream(), String::new());
            stream.push(&text[..cut], &mut out);
            stream.push(&text[cut..], &mut out);
            stream.finish(&mut out);
            assert_eq!(out, expected, "cut at {cut}");
        }
    }
}

#[test]
fn leaves_ordinary_output_readable() {
    check(ORDINARY);
    check(&[&format!("-----BEGIN CERTIFICATE-----\n{BODY}\n{BODY}\nZw==\n-----END CERTIFICATE-----\n")]);
    assert!(matches!(redactor().redact("TOKEN=****** ls"), Cow::Borrowed(_)));
}

#[test]
fn never_swallows_the_next_command() {
    check_commands(&table(COMMANDS));
}

#[test]
fn masks_private_keys() {
    check(&[
        &format!("{BEGIN}\nProc-Type: 4,ENCRYPTED\n\n«{BODY}»\n«{BODY}»\n«Zw==»\n{END}\n{BODY}\n"),
        &format!("a.pem:{BEGIN}\na.pem:«{BODY}»\na.pem:«Zw==»\na.pem:{END}"),
        &format!(r#"{{"pem": "{BEGIN}\n«{BODY}»\n«Zw==»\n{END}\n"}}"#),
        &format!("private_key: |\n  {BEGIN}\n  «{BODY}»\n  «Zw==»\n  {END}"),
        &format!("PRIVATE_KEY=\"«{BEGIN}»\n«{BODY}»\n{END}\""),
        &format!("{BEGIN}\n«{BODY}»\n{}{BODY}", "a key that was cut short hides no later output\n".repeat(12)),
    ]);
}

#[test]
fn blind_spots() {
    check_output(&table(include_str!("fixtures/blind-spots.txt")));
    // A key without its BEGIN shows its first 16 characters, and one without either marker shows everything.
    check(&[&format!("{}«{}»\n«{BODY}»\n«Zw==»\n{END}\n{BODY}\n", &BODY[..16], &BODY[16..])]);
    // What stands between the name and the value of a pair is passed over.
    let pair = r#"<entry name="password" token="hunter2" value="«a»"/>"#;
    assert_eq!(redactor().redact_output(&unmarked(pair)), masked(pair));
    // In a command, a value ends where a shell would end it.
    check_commands(&["password: «two» words\npassword=«a»&b password=«it»'s\npassword=\"«a»$(b)c\""]);
}

#[test]
fn reports_operators_hidden_in_quoted_values() {
    let smuggled = "echo password: 'x;reboot' | sh";
    assert_eq!(redactor().redact(smuggled), "echo password: '******' | sh");
    assert!(redactor().hides_shell_syntax(smuggled));
    assert!(table(COMMANDS).iter().all(|command| !redactor().hides_shell_syntax(&unmarked(command))));
}

#[test]
fn an_added_secret_reaches_clones_and_open_streams() {
    let redactor = Redactor::default();
    let (clone, mut stream, mut out) = (redactor.clone(), redactor.stream(), String::new());
    stream.push("before ", &mut out);
    redactor.add_secret("hunter2\n");
    redactor.add_secret("abc");
    stream.push("hun", &mut out);
    stream.push("ter2 abc.", &mut out);
    assert_eq!(out, "before ****** abc.");
    assert_eq!(clone.redact("hunter2"), MASK);
    assert!(!format!("{clone:?}{stream:?}").contains("hunter2"));
}

#[test]
fn holds_back_only_what_may_be_a_secret() {
    for (text, shown, pending) in [
        ("Continue? [y/N] ", "Continue? [y/N] ", ""),
        ("Downloading 42% ======================", "Downloading 42% ======================", ""),
        ("Enter auth_token: ", "Enter auth_token: ", ""),
        ("[sudo] password", "[sudo] password", ""),
        ("[sudo] password for me: ", "[sudo] password for me: ", ""),
        ("password=hun", "password=", MASK),
        ("app:hun", "app:", MASK),
        ("it is c0rr", "it is ", MASK),
        ("db://me:hun", "db://me:", MASK),
        ("Bearer s", "Bearer ", MASK),
        ("took 3 s", "took 3 ", "s"),
        ("use ghp_0123", "use ", MASK),
    ] {
        let (mut stream, mut out) = (redactor().stream(), String::new());
        stream.push(text, &mut out);
        assert_eq!((out.as_str(), stream.pending().as_str()), (shown, pending));
    }
}

#[test]
fn a_value_of_any_length_is_one_mask() {
    let text = format!("{} token=\"{}\" end", "x".repeat(100_000), "中 ".repeat(100_000));
    assert_eq!(streamed(&text, 5000), (format!("{} token=\"{MASK}\" end", "x".repeat(100_000)), 1));
}

fn examples() -> impl Strategy<Value = String> {
    let inline = SECRETS.iter().chain(ORDINARY).map(|&example| example.to_owned());
    let all: Vec<String> = [FORMATS, HARMLESS, COMMANDS].into_iter().flat_map(table).chain(inline).collect();
    prop::sample::select(all).prop_map(|example| unmarked(&example))
}

/// Fragments of the examples and of keys, joined into nonsense.
fn soup(pieces: usize) -> impl Strategy<Value = String> {
    let fragment = (examples(), 0..60usize, 1..60usize).prop_map(|(example, skip, take)| {
        example.chars().chain(['\n']).cycle().skip(skip).take(take).collect::<String>()
    });
    let key_line = prop::sample::select(vec![BEGIN, END, BODY, BODY, "Zw==", ""]).prop_map(|line| format!("{line}\n"));
    prop::collection::vec(prop_oneof![4 => fragment, 1 => key_line], 0..pieces).prop_map(|pieces| pieces.concat())
}

proptest! {
    #[test]
    fn cuts_change_nothing(text in soup(30), step in 1..40usize) {
        let whole = streamed(&text, usize::MAX);
        prop_assert_eq!(&whole.0, &redactor().redact_output(&text));
        prop_assert_eq!(streamed(&text, step), whole);
    }

    #[test]
    fn masking_twice_changes_nothing(lines in prop::collection::vec(examples(), 0..8)) {
        // A key that is never closed masks long words in the next example, which then reads differently.
        prop_assume!(!lines.iter().any(|line| line.contains("PRIVATE KEY-----") && !line.contains("-----END")));
        // Empty lines keep a name in one example from pairing with a value in another.
        let once = redactor().redact(&lines.join("\n\n\n")).into_owned();
        prop_assert_eq!(redactor().redact(&once), once.as_str());
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(16))]

    #[test]
    fn cuts_change_nothing_as_the_window_moves(text in soup(200), one_line: bool, step in 1..3000usize) {
        let text = if one_line { text.replace('\n', " ") } else { text }.repeat(40);
        prop_assert!(streamed(&text, step).0 == redactor().redact_output(&text));
    }
}

#[test]
fn a_password_that_output_may_hold_by_chance_is_weak() {
    use super::Weakness;
    assert_eq!(Weakness::of("abc"), Some(Weakness::TooShort));
    for password in ["nginx", "web-01", "Production", "shop_admin", "20260302", "生产环境"] {
        assert_eq!(Weakness::of(password), Some(Weakness::Ordinary), "{password}");
    }
    for password in ["tr0ub4dor", "shop!admin", "correct horse battery staple"] {
        assert_eq!(Weakness::of(password), None, "{password}");
    }
}
