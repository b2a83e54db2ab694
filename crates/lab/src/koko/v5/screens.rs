//! The wording and layout of text mode.

use unicode_width::UnicodeWidthStr;

use crate::koko::catalogue::Catalogue;
use crate::koko::texts::{CLEAR_SCREEN, Texts, bold, red};
use crate::{Asset, V5Build};

const BETWEEN_HINTS: &str = " · ";

pub(super) fn terminal_refused(texts: Texts) -> &'static str {
    texts.pick(
        "This terminal cannot run the TUI. Use a terminal with cursor positioning support, such as xterm-256color.\r\n",
        "当前终端不支持 TUI，请使用支持光标定位的终端（如 xterm-256color）重新连接。\r\n",
    )
}

pub(super) fn fallback_notice(texts: Texts) -> &'static str {
    texts.pick("TUI is unavailable; switched to text mode.\r\n", "当前终端无法运行 TUI，已切换到纯文本模式。\r\n")
}

pub(super) fn invalid_input(texts: Texts) -> &'static str {
    texts.pick("Invalid input.", "输入无效。")
}

pub(super) fn no_account(texts: Texts, asset: &str) -> String {
    texts.pick(format!("Asset {asset} has no available login account."), format!("资产 {asset} 没有可用的登录账号。"))
}

pub(super) fn help(texts: Texts, user: &str) -> String {
    let items = [
        (
            texts.pick("/ + IP, Hostname, Comment", "/ + IP，主机名，备注"),
            "to search, e.g., /192.168",
            "搜索，如：/192.168",
        ),
        ("p", "to view all assets", "查看全部资产"),
        ("g", "to view the authorization tree", "查看授权树"),
        ("c", "to view the type tree", "查看类型树"),
        ("f", "to view the favorites tree", "查看收藏树"),
        ("s", "to change the interface language", "切换界面语言"),
        ("t", "to switch to TUI mode", "切换到 TUI 模式"),
        ("?", "to view help", "查看帮助"),
        ("q", "to end this session", "退出当前会话"),
    ];
    let welcome =
        texts.pick("Welcome to the JumpServer open-source bastion host system", "欢迎使用JumpServer开源堡垒机系统");
    let mut help = format!("{CLEAR_SCREEN}\t\t{}  {}\r\n\r\n", bold(&format!("{user},")), bold(welcome));
    for (number, (key, english, chinese)) in (1..).zip(items) {
        help += &format!(
            "\t{number:2}) {} {} {}\r\n",
            texts.pick("Enter", "输入"),
            bold(key),
            texts.pick(english, chinese)
        );
    }
    help
}

/// Later builds count on every page, and say in that count alone that nothing was found.
pub(super) fn list(texts: Texts, catalogue: &Catalogue, width: usize, build: V5Build) -> String {
    let (rows, total) = (catalogue.range(), catalogue.total());
    let terms = catalogue.terms().collect::<Vec<_>>().join(" & ");
    let always_counts = build == V5Build::TextForSmallWindow;
    let body = match total {
        0 if always_counts => String::new(),
        0 if terms.is_empty() => red(texts.pick("No Assets", "没有资产")) + "\r\r\n",
        0 => red(texts.pick("No matching assets", "没有匹配资产")) + "\r\r\n",
        _ => catalogue.table(texts, width, (texts.pick("Number", "序号"), rows.start + 1)),
    };
    let shown = format!("{}-{}", total.min(rows.start + 1), rows.end);
    let range = match always_counts {
        true => format!(
            "{shown} / {} {total} / {} {total}",
            texts.pick("Connectable", "可连接"),
            texts.pick("Total", "总数")
        ),
        false if rows.len() < total => format!("{shown} / {total}"),
        false => String::new(),
    };
    let (status, guide) = match terms.is_empty() {
        true => {
            (texts.pick("Search tip: / + IP, Hostname, Comment", "搜索指南：/ + IP，主机名，备注").to_owned(), None)
        }
        false => (
            format!("{}{terms}", texts.pick("Search: ", "搜索：")),
            Some(texts.pick(
                "Search: //keyword (refine) · /keyword (new global) · IP/host/comment",
                "搜索指南：//关键词（继续筛选） · /关键词（重新全局搜索） · IP/主机名/备注",
            )),
        ),
    };
    let gap = " ".repeat(width.saturating_sub(status.width() + range.width()).max(2));
    let mut lines = vec!["-".repeat(width), format!("{status}{gap}{range}").trim_end().to_owned()];
    lines.extend(guide.map(String::from));
    lines.push(hints(texts, (rows.start > 0, rows.end < total), texts.pick("Back to help", "返回帮助页")));
    format!("{CLEAR_SCREEN}{body}{}", panel(&lines))
}

pub(super) fn choice_panel(texts: Texts, asset: &Asset, width: usize, paging: (bool, bool)) -> String {
    let current = format!("{}{}({})", texts.pick("Current asset: ", "当前资产："), asset.name, asset.address);
    panel(&["─".repeat(width), current, hints(texts, paging, texts.pick("Back to assets", "返回资产列表"))])
}

fn panel(lines: &[String]) -> String {
    lines.iter().flat_map(|line| [line, "\r\r\n"]).collect()
}

fn hints(texts: Texts, (has_previous, has_next): (bool, bool), back: &str) -> String {
    let hints = [
        has_previous.then(|| ("[p]", texts.pick("Previous page", "上一页"))),
        has_next.then(|| ("[n]", texts.pick("Next page", "下一页"))),
        Some(texts.pick(("[number]", "Select"), ("[序号]", "选择"))),
        Some(("[b]", back)),
        Some(("[exit]", texts.pick("End session", "结束会话"))),
    ];
    let hints = hints.into_iter().flatten().map(|(key, effect)| format!("{} {effect}", bold(key)));
    hints.collect::<Vec<_>>().join(BETWEEN_HINTS)
}
