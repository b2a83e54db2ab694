//! `castellan setup`, in a throwaway home.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use super::{cli, files_in, program, read, read_json, run, write};
use crate::support::{Client, Home};

const PROGRAM: &str = env!("CARGO_BIN_EXE_castellan");

#[tokio::test]
async fn each_client_gets_what_was_printed_in_its_own_file_and_form() {
    let applications = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    let flags = ["--toolsets", "fleet", "--demo"];
    let plain = json!({"castellan": {"command": PROGRAM, "args": flags}});
    let with_tools = json!({"castellan": {"type": "stdio", "command": PROGRAM, "args": flags, "tools": ["*"]}});
    let typed = json!({"castellan": {"type": "stdio", "command": PROGRAM, "args": flags}});
    let local = json!({"castellan": {"type": "local", "command": [PROGRAM, "--toolsets", "fleet", "--demo"]}});
    for (client, file, expected) in [
        ("claude-code", ".claude.json".to_owned(), json!({"mcpServers": typed})),
        ("claude-desktop", format!("{applications}/Claude/claude_desktop_config.json"), json!({"mcpServers": plain})),
        ("copilot", ".copilot/mcp-config.json".to_owned(), json!({"mcpServers": with_tools})),
        ("gemini", ".gemini/settings.json".to_owned(), json!({"mcpServers": plain})),
        ("zed", ".config/zed/settings.json".to_owned(), json!({"context_servers": plain})),
        ("cursor", ".cursor/mcp.json".to_owned(), json!({"mcpServers": typed})),
        ("VSCode", format!("{applications}/Code/User/mcp.json"), json!({"servers": typed})),
        ("opencode", ".config/opencode/opencode.json".to_owned(), json!({"mcp": local})),
        ("workbuddy", ".workbuddy/mcp.json".to_owned(), json!({"mcpServers": typed})),
    ] {
        let home = Home::empty();
        let printed = cli(&home, &["setup", client, "--demo"]).await.ok().says(&[&file]);
        assert_eq!((printed.out.parse::<Value>().unwrap(), files_in(&home, "").len()), (expected.clone(), 0));
        cli(&home, &["setup", client, "--demo", "--write"]).await.ok();
        assert_eq!(read_json(&home, &file), expected);
    }
}

#[tokio::test]
async fn the_entry_starts_a_server_with_the_given_flags_from_any_directory() {
    let mut home = Home::empty();
    home.env.push(("JUMPSERVER_PASSWORD".into(), "hunter2-secret".into()));
    write(&home, "my config.json", r#"{"toolsets": ["jumpserver"], "username": "ops", "password": "hunter2-filed"}"#);
    let given = ["--mode", "AUTO", "setup", "cursor", "--config", "my config.json", "--data-dir=~/d", "--write"];
    let printed =
        cli(&home, &given).await.ok().says(&["Cursor may not see this shell's variables", "JUMPSERVER_PASSWORD"]);
    assert!(!(printed.all + &read(&home, ".cursor/mcp.json")).contains("hunter2"));

    let entry = &read_json(&home, ".cursor/mcp.json")["mcpServers"]["castellan"];
    let arguments: Vec<_> = entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    assert_eq!(arguments[2..], ["--data-dir", home.path("d").to_str().unwrap(), "--mode", "AUTO"]);
    let elsewhere = Home::empty();
    let mut server = program(&elsewhere, entry["command"].as_str().unwrap());
    server.args(arguments).env("CASTELLAN_CONSOLE", "false");
    let client = Client::spawn(server);
    client.initialize("2025-11-25", json!({})).await;
    let status = client.call("status", json!({})).await.ok();
    assert!(status["permissionMode"] == "AUTO" && status.text.contains("username: from config"), "{}", status.text);
}

#[tokio::test]
async fn switches_and_repeated_flags_go_into_the_entry() {
    let home = Home::empty();
    let flags = ["--local", "--ssh", "web-*", "--ssh=-odd", "--toolsets", "sessions,diag", "--ssh-config", "ssh"];
    let printed = cli(&home, &[&["setup", "opencode"][..], &flags].concat()).await.ok();
    let expected = json!([
        PROGRAM,
        "--toolsets",
        "sessions,diag",
        "--local",
        "--ssh",
        "web-*",
        "--ssh=-odd",
        "--ssh-config",
        home.path("").canonicalize().unwrap().join("ssh")
    ]);
    assert_eq!(printed.out.parse::<Value>().unwrap()["mcp"]["castellan"]["command"], expected);
}

#[tokio::test]
async fn merging_json_keeps_everything_else_byte_for_byte() {
    let home = Home::empty();
    let before = "\u{feff}// mine\r\n{\r\n\t\"z\": 1.50,\r\n\t\"mcpServers\": {\r\n\t\t\"old\": {\"command\": \"npx\", \
        \"args\": [\"-y\", \"jumpserver-mcp\"]}, // 旧\r\n\t\t\"castellan\": {\r\n\t\t\t\"type\": \"stdio\",\r\n\t\t\t\"command\": \
        \"castellan\",\r\n\t\t\t\"args\": [\"--mode\", /* why */ \"AUTO\", \"--toolsets\", \"diag\"],\r\n\t\t\t\"env\": \
        {\"JUMPSERVER_PASSWORD\": \"hunter2\"},\r\n\t\t},\r\n\t},\n\t\"a\": \"\\u00e9\"\r\n}";
    write(&home, "dotfiles/mcp.json", before);
    fs::set_permissions(home.path("dotfiles/mcp.json"), Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(home.path(".cursor")).unwrap();
    symlink("../dotfiles/mcp.json", home.path(".cursor/mcp.json")).unwrap();

    let setup = ["setup", "cursor", "--write", "--mode", "READ_ONLY"];
    let printed = cli(&home, &setup).await.ok().says(&["\"old\" still starts jumpserver-mcp", "--toolsets jumpserver"]);
    assert!(!printed.all.contains("hunter2"));
    let after = before.replace("\"castellan\",", &format!("{PROGRAM:?},")).replace("AUTO", "READ_ONLY");
    assert_eq!(read(&home, "dotfiles/mcp.json"), after);
    assert_eq!(fs::metadata(home.path("dotfiles/mcp.json")).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(home.path(".cursor/mcp.json").is_symlink());

    cli(&home, &setup).await.ok().says(&["has this entry already"]);
    let [_, backup] = &files_in(&home, ".cursor")[..] else { panic!("not one backup") };
    assert_eq!((read(&home, &format!(".cursor/{backup}")), files_in(&home, "dotfiles").len()), (before.to_owned(), 1));

    cli(&home, &["setup", "cursor", "--write", "--reset"]).await.ok();
    let reset = read(&home, ".cursor/mcp.json");
    assert!(!reset.contains("--mode") && reset.contains("diag") && reset.contains("hunter2"), "{reset}");
}

#[tokio::test]
async fn codex_keeps_its_toml_and_is_told_which_variables_to_pass() {
    let mut home = Home::empty();
    home.env.push(("CODEX_HOME".into(), home.path("codex").display().to_string()));
    home.write_config(r#"{"passwordEnv": "BASTION_PW"}"#);
    let (head, tail) = (
        "# mine\r\na.b = 1\r\nmodel = 'm'  # fast\r\na.c = 2\r\n\r\n[mcp_servers.docs]\r\ncommand = \"d\"\r\n",
        "\r\n[tui]\r\nx = 1\r\n",
    );
    write(&home, "codex/config.toml", format!("{head}{tail}"));
    cli(&home, &["setup", "codex", "--write", "--toolsets", "jumpserver,diag"]).await.ok();
    let after = read(&home, "codex/config.toml");
    assert!(after.starts_with(head) && after.ends_with(tail) && !after.replace("\r\n", "").contains('\n'), "{after}");
    for part in [
        "[mcp_servers.castellan]",
        r#"args = ["--toolsets", "jumpserver,diag"]"#,
        "\"BASTION_PW\"",
        "\"JUMPSERVER_HOST\"",
    ] {
        assert!(after.contains(part), "{after}");
    }
    cli(&home, &["setup", "codex", "--write"]).await.ok().says(&["has this entry already"]);

    let wrapped =
        r#"mcp_servers = { castellan = { command = "op", args = ["run", "--", "castellan"], env_vars = ["MINE"] } }"#;
    write(&home, "codex/config.toml", wrapped);
    cli(&home, &["setup", "codex", "--write", "--demo"]).await.ok();
    let after = read(&home, "codex/config.toml");
    assert!(
        after.contains(r#"command = "op", args = ["run", "--", "castellan", "--demo"], env_vars = ["MINE"]"#),
        "{after}"
    );
    cli(&home, &["setup", "codex", "--write", "--local"]).await.ok();
    assert!(read(&home, "codex/config.toml").contains(r#""castellan", "--local"]"#));
}

#[tokio::test]
async fn a_new_entry_gets_fleet_and_an_existing_one_keeps_its_toolsets() {
    const RELAY: &str = "--attach http://127.0.0.1:9/mcp";
    for (old, configured, before, after, expected) in [
        (None, false, "", "", "--toolsets fleet"),
        (None, false, "", "--toolsets diag", "--toolsets diag"),
        (None, true, "", "", ""),
        (None, false, RELAY, "", RELAY),
        (Some(""), false, "", "--mode AUTO", "--mode AUTO"),
        (Some("--local"), false, "", "--reset", ""),
        (Some("--toolsets=diag --local"), false, "", "", "--toolsets=diag --local"),
        (Some("--toolsets diag --local"), false, "", "--reset", "--toolsets diag"),
        (Some("--toolsets diag"), false, "", "--toolsets fleet", "--toolsets fleet"),
        (Some("--toolsets fleet --demo"), false, "", "", "--toolsets fleet"),
        (Some("--toolsets fleet"), true, "", "--reset", ""),
        (Some(RELAY), false, "", "--reset", "--toolsets fleet"),
    ] {
        let (home, words) = (Home::empty(), |text: &'static str| Vec::from_iter(text.split_whitespace()));
        home.write_config(if configured { r#"{"toolsets": ["sessions"]}"# } else { "{}" });
        let entry =
            old.map(|flags| json!({"mcpServers": {"castellan": {"command": "castellan", "args": words(flags)}}}));
        write(&home, ".cursor/mcp.json", entry.unwrap_or(json!({})).to_string());
        cli(&home, &[words(before), words("setup cursor --write"), words(after)].concat()).await.ok();
        let written = &read_json(&home, ".cursor/mcp.json")["mcpServers"]["castellan"]["args"];
        assert_eq!(*written, json!(words(expected)), "{old:?} {before} {after}");

        // What is printed for pasting has the same toolsets.
        let printed = cli(&home, &["setup", "cursor"]).await.ok().out;
        assert_eq!(printed.contains("--toolsets"), expected.contains("--toolsets"), "{printed}");
    }
}

#[tokio::test]
async fn with_only_ssh_hosts_the_agents_socket_is_passed_on_and_nothing_of_a_bastion() {
    for (client, file, passing) in [
        ("codex", ".codex/config.toml", r#""SSH_AUTH_SOCK""#),
        ("gemini", ".gemini/settings.json", r#""SSH_AUTH_SOCK": "$SSH_AUTH_SOCK""#),
    ] {
        let mut home = Home::empty();
        home.env.push(("JUMPSERVER_MCP_SESSION".into(), String::new()));
        // The second run knows of the hosts only from the entry.
        for flags in [&["--ssh", "*"][..], &[]] {
            let printed =
                cli(&home, &[&["setup", client, "--write"], flags].concat()).await.ok().all + &read(&home, file);
            assert!(printed.contains(passing), "{printed}");
            assert!(!printed.contains("JUMPSERVER") && !printed.contains("bastion"), "{printed}");
        }
    }
}

#[tokio::test]
async fn gemini_is_asked_for_the_secrets_that_it_would_withhold() {
    let mut home = Home::empty();
    home.write_config(r#"{"host": "127.0.0.1", "username": "ops", "become": {"passwordEnv": "ROOT_WORD"}}"#);
    home.env.extend([("ROOT_WORD".into(), "hunter2$x".into()), ("JUMPSERVER_PORT".into(), "9".into())]);
    write(
        &home,
        ".gemini/settings.json",
        r#"{"mcpServers": {"castellan": {"command": "castellan", "env": {"A": "b"}}}}"#,
    );
    let printed = cli(&home, &["setup", "gemini", "--write"]).await.ok().says(&["the $ in the value of ROOT_WORD"]);
    let expected = json!({"A": "b", "JUMPSERVER_PASSWORD": "$JUMPSERVER_PASSWORD", "ROOT_WORD": "$ROOT_WORD"});
    assert_eq!(read_json(&home, ".gemini/settings.json")["mcpServers"]["castellan"]["env"], expected);
    assert!(!printed.all.contains("hunter2"));
}

#[tokio::test]
async fn zed_keeps_its_comments_and_trailing_commas() {
    let home = Home::empty();
    let head = "// Zed settings\n{\n  \"theme\": {\n    \"mode\": \"dark\", // at night\n  },\n";
    write(&home, ".config/zed/settings.json", format!("{head}}}\n"));
    cli(&home, &["setup", "zed", "--write"]).await.ok();
    let after = read(&home, ".config/zed/settings.json");
    assert!(after.starts_with(&format!("{head}  \"context_servers\": {{")), "{after}");
    cli(&home, &["setup", "zed", "--write"]).await.ok().says(&["has this entry already"]);
}

#[tokio::test]
async fn opencode_keeps_the_file_and_form_that_it_has() {
    let home = Home::empty();
    write(&home, ".config/opencode/opencode.jsonc", r#"{"mcp": {"servers": {}}}"#);
    cli(&home, &["setup", "opencode", "--write"]).await.ok();
    let file = read_json(&home, ".config/opencode/opencode.jsonc");
    assert_eq!(
        file,
        json!({"mcp": {"servers": {"castellan": {"type": "local", "command": [PROGRAM, "--toolsets", "fleet"]}}}})
    );
}

#[tokio::test]
async fn a_file_that_is_not_understood_is_left_alone_with_the_cause() {
    for (client, content, cause) in [
        ("cursor", &b"{\n\"token\": hunter2"[..], "invalid JSON at line 2"),
        ("cursor", b"[]", "does not hold a JSON object"),
        ("cursor", br#"{"mcpServers": []}"#, "\"mcpServers\" is not an object"),
        ("cursor", br#"{"mcpServers": {"castellan": {"url": "u"}}}"#, "by URL"),
        ("cursor", br#"{"mcpServers": {"castellan": {"command": "castellan.sh"}}}"#, "some other program"),
        ("cursor", b"\xFF\xFE{\0}\0", "not UTF-8"),
        ("codex", b"a = 1\ntoken = hunter2", "invalid TOML at line 2"),
        ("codex", b"mcp_servers = 1", "not a table"),
    ] {
        let home = Home::empty();
        write(&home, "file", content);
        let printed = cli(&home, &["setup", client, "--write", "--file", "file"]).await.fails();
        assert!(!printed.says(&["was left as it is", cause]).all.contains("hunter2"));
        assert_eq!((fs::read(home.path("file")).unwrap(), files_in(&home, "").len()), (content.to_vec(), 1));
    }
}

#[tokio::test]
async fn flags_that_could_not_start_a_server_are_refused() {
    let home = Home::empty();
    cli(&home, &["setup", "cursor", "--write", "--config", "absent.json"]).await.fails().says(&["absent.json"]);
    cli(&home, &["setup", "cursor", "--write", "--toolsets", "daig"]).await.fails().says(&["daig"]);
    for (flags, cause) in [
        (&["--http", "127.0.0.1:0"][..], "--http cannot go into an entry"),
        (&["--attach", "http://me:hunter2@127.0.0.1:9/mcp"], "holds a secret"),
        (&["--attach", "http://127.0.0.1:9/mcp", "--token-env", "hunter2"], "not the token itself"),
    ] {
        cli(&home, &[flags, &["setup", "cursor", "--write"]].concat()).await.fails().says(&[cause]);
    }
    assert_eq!(files_in(&home, ""), [""; 0]);
}

#[tokio::test]
async fn a_link_on_the_path_is_preferred_to_the_file_behind_it() {
    let home = Home::empty();
    fs::create_dir(home.path("bin")).unwrap();
    symlink(PROGRAM, home.path("bin/castellan")).unwrap();
    let printed = run(home.command(&["setup", "cursor"]).env("PATH", home.path("bin"))).await.ok();
    printed.says(&[home.path("bin/castellan").to_str().unwrap()]);
}
