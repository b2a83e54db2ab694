//! The same dialogues in each of KoKo's languages.

use serde_json::Value;

use super::bastion::{Bastion, ENGLISH, Wording};
use super::filter::{assert_decided_at_end, warning};
use super::*;
use crate::koko::filter::{CutOff, Reaction, Review, cut_off, review_outcome};

fn check_list(wording: Wording) {
    let hosts = [("a", "h1"), ("b", "h2"), ("c", "h3"), ("d", "h4")];
    for (columns, v2) in
        [(&[0, 1, 2, 3, 4, 5][..], true), (&[0, 1, 2, 4, 5], false), (&[0, 1, 2, 3, 5], false), (&[0, 1, 2, 5], false)]
    {
        let mut bastion = Bastion { wording, columns, v2, ..Bastion::with(&hosts) };
        let mut expected = bastion.assets.clone();
        for asset in &mut expected {
            asset.platform.take_if(|_| !columns.contains(&3));
            asset.node.take_if(|_| !columns.contains(&4));
        }
        let listing = bastion.list(&mut resumed());
        assert_eq!((listing.assets, listing.complete), (expected, true), "{wording:?}");
        assert_eq!(bastion.reach("d").unwrap(), "d");
        assert_eq!(bastion.reach("z:z"), Err(Failure::NotFound { similar: vec![] }));
    }
}

/// Plays `wording` where KoKo prints the message `key`. False if that message means nothing special to the client.
fn check_message(key: &str, wording: &str) -> bool {
    let text = wording.replace("%s", "Bo(bo)").replace("%d", "30");
    let start = || entering("h1");
    let line = text.trim().to_owned();
    match key {
        "table_footer" => check_list([wording, ENGLISH[1], ENGLISH[2], ENGLISH[3]]),
        "search_header" => check_list([ENGLISH[0], wording, ENGLISH[2], ENGLISH[3]]),
        "no_assets" => check_list([ENGLISH[0], ENGLISH[1], wording, ENGLISH[3]]),
        "col_organization" => check_list([ENGLISH[0], ENGLISH[1], ENGLISH[2], wording]),
        "col_platform" => assert!(!texts::ORGANIZATION_COLUMN.occurs_in(wording)),
        "choose_account_tip" | "choose_protocol_tip" | "choose_back_tip" => {
            let rows = bastion::table(&[vec!["ID", "x"], vec!["1", "telnet"], vec!["2", "ssh"]]);
            check(start, &format!("{rows}\x1b[32m{text}\x1b[0m\r\r\nID> "), &sent("2"));
        }
        "connecting"
        | "connection_reused"
        | "switched_user"
        | "login_review_started"
        | "login_review_waiting"
        | "review_reviewers"
        | "review_url" => {
            check(start, &format!("{text}\r\n\x1b]2;ssh://u@h1\x07"), &entered("u", "h1", ""));
        }
        "dial_refused" | "dial_timeout" | "dial_no_route" | "dial_unreachable" | "dial_auth_failed" => {
            let line = format!("u@h1 error: {line}");
            let screen = format!("{line}\r\n[Host]> ");
            let failure =
                if key == "dial_auth_failed" { Failure::Refused { line } } else { Failure::Unreachable { line } };
            check(start, &screen, &failed(failure));
        }
        "core_api_failed" | "connect_token_failed" | "asset_inactive" => {
            check(start, &format!("{text}[Host]> "), &failed(Failure::Refused { line }));
        }
        "no_account"
        | "no_protocol"
        | "session_create_failed"
        | "unknown_error_code"
        | "login_acl_reject"
        | "login_face_unsupported"
        | "login_review_declined"
        | "login_review_cancelled"
        | "login_review_unknown"
        | "login_review_api_failed"
        | "no_connect_permission"
        | "protocol_unsupported"
        | "protocol_client_missing"
        | "protocol_mismatch"
        | "input_password_failed"
        | "input_username_failed"
        | "gateway_failed"
        | "choose_account_retries"
        | "choose_protocol_retries" => {
            check(start, &format!("{text}\r\n\rID> "), &failed(Failure::Refused { line }));
        }
        "login_review_question" => drop(check(start, &text, &event(Event::Question(Question::LoginReview)))),
        "end_idle" | "end_max_time" | "end_permission_expired" | "end_admin_terminated" => {
            let tail = format!("$ \n\r{}ID> ", warning(&text));
            assert_eq!(cut_off(tail.as_bytes()), Some(CutOff { start: 2, message: line.clone() }));
            if key == "end_idle" {
                check(resumed, &format!("\r\n{text}\r\n"), &failed(Failure::Closed { line }));
            }
        }
        "command_forbidden" => {
            assert_decided_at_end(&format!("\r\n{}", warning(&text)), Reaction::Rejected { message: text });
        }
        "command_review_question" => assert_decided_at_end(&format!("\r\n{text}"), Reaction::ReviewQuestion),
        "command_warn_question" => assert_decided_at_end(&format!("\r\n{text}"), Reaction::WarnQuestion),
        "command_review_started" | "command_review_waiting" => {
            assert_eq!(review_outcome(format!("\x1b[32m\r\n{text}\r\n\x1b[0m").as_bytes()), Review::Waiting);
        }
        "review_approved" => {
            let bytes = format!("\r\n\x1b[32m{text}\x1b[0m");
            assert_eq!(review_outcome(bytes.as_bytes()), Review::Approved { consumed: bytes.len() });
        }
        "review_rejected" => {
            let bytes = format!("\r\n\x1b[31m{text}\x1b[0m\r\n{}", warning("Command `x` is forbidden"));
            let message = format!("{text}: Command `x` is forbidden");
            assert_eq!(review_outcome(bytes.as_bytes()), Review::Rejected { message });
        }
        _ => return false,
    }
    true
}

#[test]
fn lists_are_read_in_every_language_with_any_columns_hidden() {
    for wording in [
        ENGLISH,
        ["页码：%d，每页行数：%d，总页数：%d，总数量：%d", "搜索：%s", "没有资产", "组织"],
        ["頁碼：%d，每頁行數：%d，總頁數：%d，總數量：%d", "搜索：%s", "沒有資產", "組織"],
        [
            "ページ番号：%d，ページあたりの行数：%d，合計ページ数：%d，合計数量：%d",
            "検索: %s",
            "資産なし",
            "おるがないず",
        ],
        ["페이지 번호: %d, 페이지당 줄 수: %d, 총 페이지 수: %d, 총 개수: %d", "검색: %s", "자산 없음", "조직"],
        [
            "Página: %d, filas por página: %d, páginas totales: %d, total de elementos: %d",
            "Buscar: %s",
            "Sin activos",
            "Organización",
        ],
        [
            "Página: %d, Contagem: %d, Total de Páginas: %d, Total de Itens: %d",
            "Buscar: %s",
            "Sem ativos",
            "Organização",
        ],
        [
            "Страница: %d, Количество: %d, Всего страниц: %d, Всего записей: %d",
            "Поиск: %s",
            "Нет активов",
            "Организация",
        ],
    ] {
        check_list(wording);
    }
}

#[test]
fn messages_are_recognised_in_every_language() {
    for (key, wording) in [
        ("command_forbidden", "Command `%s` is forbidden"),
        ("command_forbidden", "命令 `%s` 是被禁止的 ..."),
        ("command_forbidden", "O comando %s está proibido..."),
        ("command_forbidden", "Команда %s запрещена"),
        ("command_review_question", "命令 `%s` 需要複核，是否繼續？[Y/N]"),
        ("command_review_question", "El comando '%s' requiere revisión. ¿Continuar o no? [Y/n]?"),
        ("command_warn_question", "接続に失敗しました。データベース接続設定が正しいか確認してください[Y/N]"),
        ("review_approved", "%s 승인됨"),
        ("review_rejected", "%s отклонено"),
        ("login_review_question", "검토가 필요합니다. 계속하시겠습니까? (y/n):"),
        ("dial_refused", "Conexión rechazada"),
        ("dial_auth_failed", "认证失败（用户名或密码错误）"),
        ("end_idle", "%d 分以上のアイドル状態に接続し、切断します"),
        ("end_admin_terminated", "%s 管理員中斷連接"),
        // As v5 words them.
        ("command_forbidden", "Command `%s` is forbidden ..."),
        ("command_forbidden", "Lệnh `%s` bị cấm ..."),
        ("command_review_question", "Command %s requires review. Continue? [Y/N]"),
        ("command_review_question", "La commande '%s' nécessite une approbation. Continuer [Y/n] ?"),
        (
            "command_warn_question",
            "あなたが実行した命令にはリスクがあります。警告通知が管理者に送信されます。続けますか？[Y/N]",
        ),
        ("review_approved", "%s Revisão aprovada."),
        ("review_rejected", "%s 심사 거부"),
        ("login_review_question", "necesita auditoría, ¿continuar? (s/n):"),
        ("login_review_question", "Approbation requise, continuer ? (y/n) : "),
        ("end_idle", "Idle time exceeds %d minutes, disconnecting"),
        ("end_max_time", "Session exceeded maximum connection time, disconnecting"),
    ] {
        assert!(check_message(key, wording));
    }
}

#[test]
#[ignore = "needs CASTELLAN_REFERENCE_DIR"]
fn every_reference_wording_is_recognised() {
    let dir = reference_dir();
    let strings: Value = serde_json::from_slice(&std::fs::read(dir.join("koko-strings.json")).unwrap()).unwrap();
    let mut checked = 0;
    for (key, locales) in strings["localized"].as_object().unwrap() {
        for entry in locales.as_object().unwrap().values().flat_map(|entries| entries.as_array().unwrap()) {
            checked += usize::from(check_message(key, entry["text"].as_str().unwrap()));
        }
    }
    println!("{checked} wordings checked");
    assert!(checked > 400);
}
