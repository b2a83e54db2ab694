//! KoKo's wording, by language and release. The odd line endings are KoKo's.

use crate::{CutOff, Flavour, Language};

pub(super) const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";
const REVIEWER: &str = "Administrator(admin)";

pub(super) fn bold(text: &str) -> String {
    format!("\x1b[1;32m{text}\x1b[0m")
}

pub(super) fn green(text: &str) -> String {
    format!("\x1b[32m{text}\x1b[0m")
}

pub(super) fn red(text: &str) -> String {
    format!("\x1b[31m{text}\x1b[0m")
}

pub(super) fn warning(text: &str) -> String {
    red(&format!("{text}\n\r"))
}

pub(super) fn title(text: &str) -> String {
    format!("\x1b]2;{text}\x07")
}

#[derive(Clone, Copy)]
pub(super) struct Texts {
    pub flavour: Flavour,
    pub language: Language,
}

impl Texts {
    pub fn pick<T>(self, english: T, chinese: T) -> T {
        match self.language {
            Language::English => english,
            Language::Chinese => chinese,
        }
    }

    pub fn is_v5(self) -> bool {
        matches!(self.flavour, Flavour::V5(_))
    }

    /// v5 reworded much of the English, and little of the Chinese.
    fn since_v5<T>(self, before: T, since: T) -> T {
        if self.is_v5() { since } else { before }
    }

    pub fn banner(self, user: &str) -> String {
        let assets = self.pick("display the assets you have permission", "显示您有权限的资产");
        let hosts = self.pick("display the hosts that you have permission", "显示您有权限的主机");
        let language = match self.flavour {
            Flavour::V4 => self.pick("language switch", "语言切换"),
            _ => self.pick("中文-English-日本語 switch", "中文-English-日本語语言切换"),
        };
        let v2 = self.flavour == Flavour::V2;
        let mut items = vec![
            self.pick(
                ("part IP, Hostname, Comment", "to search login if unique"),
                ("部分IP，主机名，备注", "搜索登录(如果唯一)"),
            ),
            self.pick(
                ("/ + IP, Hostname, Comment", "to search, such as: /192.168"),
                ("/ + IP，主机名，备注", "搜索，如：/192.168"),
            ),
            ("p", if v2 { hosts } else { assets }),
            ("g", self.pick("display the node that you have permission", "显示您有权限的节点")),
        ];
        items.extend((!v2).then_some(("h", hosts)));
        items.extend([
            ("d", self.pick("display the databases that you have permission", "显示您有权限的数据库")),
            ("k", self.pick("display the kubernetes that you have permission", "显示您有权限的Kubernetes")),
            ("r", self.pick("refresh your assets and nodes", "刷新最新的机器和节点信息")),
            ("s", language),
            (if v2 { "h" } else { "?" }, self.pick("print help", "显示帮助")),
            ("q", self.pick("exit", "退出")),
        ]);
        let name: String = user.chars().take(1).flat_map(char::to_uppercase).chain(user.chars().skip(1)).collect();
        let welcome =
            self.pick("Welcome to use JumpServer open source fortress system", "欢迎使用JumpServer开源堡垒机系统");
        let mut banner = format!("{CLEAR_SCREEN}\t\t{}  {}\r\n\r\n", bold(&format!("{name},")), bold(welcome));
        let digits = if self.flavour == Flavour::V4 { self.pick(2, 1) } else { 1 };
        let (enter, to) = self.pick(("Enter", "to "), ("输入", "进行"));
        for (number, (key, effect)) in (1..).zip(items) {
            banner += &format!("\t{number:digits$}) {enter} {} {to}{effect}.\r\n", bold(key));
        }
        banner
    }

    pub fn list_footer(self, page: usize, size: usize, pages: usize, total: usize) -> String {
        let counts = self.pick(
            format!("Page: {page}, Count: {size}, Total Page: {pages}, Total Count: {total}"),
            format!("页码：{page}，每页行数：{size}，总页数：{pages}，总数量：{total}"),
        );
        let tip = self.pick(
            "Enter ID number directly login, multiple search use // + field, such as: //16 Page up: b\tPage down: n",
            "提示：输入资产ID直接登录，二级搜索使用 // + 字段，如：//192 上一页：b 下一页：n",
        );
        format!("{}\r\n{}\r\r\n", green(&counts), green(tip))
    }

    pub fn search_line(self, terms: &str) -> String {
        green(&format!("{}{terms}", self.pick("Search: ", "搜索："))) + "\r\r\n"
    }

    pub fn node_tree(self, tree: &str) -> String {
        let header = self.pick("Node: [ ID.Name(Asset amount) ]", "节点：[ ID.名称(资产数量) ]");
        let tip = self.pick(
            "Tips: Enter g+NodeID to display the host under the node, such as g1",
            "提示：输入 g+节点ID 显示节点下主机，如: g1",
        );
        format!("\r\n\r{header}.\r\n{tree}{tip}\r\n\r")
    }

    pub fn choice_footer(self, tip: &str) -> String {
        format!("{}\r\r\n{}\r\r\n", green(tip), green(self.pick("Back: B/b", "返回：B/b")))
    }

    pub fn account_tip(self, asset: &str) -> String {
        match self.flavour {
            Flavour::V2 => {
                self.pick("Tips: Enter system user ID and directly login", "提示：输入系统用户ID直接登录").into()
            }
            _ => {
                self.pick(format!("Tips: Enter asset[{asset}] account ID"), format!("提示：输入资产[{asset}]的账号ID"))
            }
        }
    }

    pub fn no_account(self) -> &'static str {
        match self.flavour {
            Flavour::V2 => self.pick("No system user found.", "没有系统用户"),
            _ => self.pick("No account found.", "未发现账号"),
        }
    }

    pub fn login_rejected(self, asset: &str) -> String {
        match self.flavour {
            Flavour::V2 => {
                self.pick(format!("You don't have permission login {asset}"), format!("你无权限登陆{asset}"))
            }
            _ => self.pick("ACL reject", "本次登录已拒绝，原因是访问控制策略的限制").into(),
        }
    }

    pub fn connecting(self, login: &str) -> String {
        self.since_v5(
            format!("{} {login}", self.pick("Connecting to", "开始连接到")),
            format!("{} {login}…", self.pick("Connecting to", "正在连接")),
        )
    }

    pub fn dial_failed(self, connecting: &str, reason: &str) -> String {
        self.since_v5(
            format!("{connecting} error: {reason}\r\n"),
            warning(&format!("{}: {reason}", self.pick("Connection failed", "连接失败"))),
        )
    }

    pub fn reused(self, account: &str, address: &str, count: usize) -> String {
        self.pick(
            format!("Reuse SSH connections ({account}@{address}) [Number of connections: {count}]\r\n"),
            format!("复用SSH连接（{account}@{address}）[连接数量: {count}]\r\n"),
        )
    }

    pub fn cut_off(self, reason: CutOff) -> String {
        let text = match reason {
            CutOff::Idle => self.pick(
                self.since_v5(
                    "Connect idle more than 30 minutes, disconnect",
                    "Idle time exceeds 30 minutes, disconnecting",
                ),
                "空闲时间超过30分钟，断开连接",
            ),
            CutOff::Expired => self.pick("Permission has expired, disconnect", "授权已过期，断开连接"),
            CutOff::MaxTime => self.pick(
                self.since_v5(
                    "Session max time reached, disconnect",
                    "Session exceeded maximum connection time, disconnecting",
                ),
                "会话超过最大连接时间，断开连接",
            ),
            CutOff::Admin => {
                return self.pick(format!("Terminated by admin {REVIEWER}"), format!("{REVIEWER} 管理员终断连接"));
            }
        };
        text.into()
    }

    pub fn forbidden(self, part: &str) -> String {
        let dots = self.since_v5("", " ...");
        let text = self.pick(format!("Command `{part}` is forbidden{dots}"), format!("命令 `{part}` 是被禁止的 ..."));
        format!("\r\n{}", warning(&text))
    }

    pub fn review_question(self, command: &str) -> String {
        match self.flavour {
            Flavour::V4 | Flavour::V5(_) => self.pick(
                self.since_v5(
                    format!("\r\nThe command '{command}' requires review. Continue or not [Y/n]?"),
                    format!("\r\nCommand {command} requires review. Continue? [Y/N]"),
                ),
                format!("\r\n命令 {command} 需要复核，是否继续？[Y/N]"),
            ),
            _ => self
                .pick("\r\nthe reviewers will confirm. continue or not [Y/n]", "\r\n需要审核人复核，是否继续 [Y/N]")
                .into(),
        }
    }

    pub fn warn_question(self) -> &'static str {
        self.pick(
            self.since_v5(
                "\r\nThe command you executed is risky and an alert notification will be sent to the administrator. \
                 Do you want to continue?[Y/N]",
                "\r\nThe command you executed is risky. An alert notification will be sent to the administrator. \
                 Continue? [Y/N]",
            ),
            "\r\n您执行的命令存在风险，告警通知将发送给管理员。是否继续？[Y/N]",
        )
    }

    pub fn review_started(self, command: &str) -> String {
        let id = format!("{:032x}", rand::random::<u128>());
        let id = [&id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..]].join("-");
        let url = format!("https://jumpserver.example.com/ui/#/tickets/{id}");
        let or_ctrl_d = if self.flavour >= Flavour::V4 { self.pick(" or CTRL+D", " 或 CTRL+D") } else { "" };
        green(&self.pick(
            format!(
                "\r\nNeed ticket confirm to execute command, already send email to the reviewers\r\n\
                 Ticket Reviewers: {REVIEWER}\r\nCould copy website URL to notify reviewers: {url}\r\n\
                 Please waiting for the reviewers to confirm command `{command}`, cancel by CTRL+C{or_ctrl_d}.\r\n"
            ),
            format!(
                "\r\n需要工单命令执行复核，已发邮件通知审核人\r\n工单审核人：{REVIEWER} \r\n\
                 可复制审核地址，通知审核人：{url}\r\n请等待审核人复核命令 `{command}`，取消按 CTRL+C{or_ctrl_d}。\r\n"
            ),
        ))
    }

    pub fn login_review_started(self) -> String {
        let url = "https://jumpserver.example.com/ui/#/tickets/1";
        self.pick(
            format!(
                "Need ticket confirm to login, already send email to the reviewers\r\r\n\
                 Ticket Reviewers: {REVIEWER}\r\r\nCould copy website URL to notify reviewers: {url}\r\r\n"
            ),
            format!(
                "需要工单登录复核，已发邮件通知审核人\r\r\n工单审核人：{REVIEWER}\r\r\n可复制审核地址，通知审核人：{url}\r\r\n"
            ),
        )
    }

    pub fn login_review_counter(self, seconds: u32) -> String {
        let waiting = self.pick(
            "Please waiting for the reviewers to confirm, enter q to exit. ",
            "等待审核人复核确认，按 q 取消登录。",
        );
        format!("{}{waiting}{seconds}s ", "\x08".repeat(64))
    }

    pub fn login_review_cancelled(self) -> String {
        format!("\r\n{}\r\n", red(self.pick("Cancel confirm", "取消登录复核")))
    }

    pub fn review_verdict(self, approved: bool) -> String {
        let verdict = match approved {
            true => green(&format!("{REVIEWER} {}", self.pick("approved", "审核通过"))),
            false => red(&format!("{REVIEWER} {}", self.pick("rejected", "审核拒绝"))),
        };
        format!("\r\n{verdict}")
    }
}
