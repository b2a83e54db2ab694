//! KoKo's translated texts, in every language and wording from v2.28 to v4.10. The client cannot choose the
//! language, so all are accepted at once. Screens are read by their shape wherever that is enough.

use std::sync::OnceLock;

/// The wordings of one message, parted by `|` or a line break. Each has at most one placeholder: `%s` for any text or
/// `%d` for a number.
pub(super) struct Message {
    text: &'static str,
    wordings: OnceLock<Vec<&'static str>>,
}

impl Message {
    const fn new(text: &'static str) -> Self {
        Self { text, wordings: OnceLock::new() }
    }

    fn wordings(&self) -> impl Iterator<Item = &&'static str> {
        self.wordings.get_or_init(|| self.text.split(['|', '\n']).map(str::trim).collect()).iter()
    }

    /// Whether the whole of `text` is this message.
    pub fn matches(&self, text: &str) -> bool {
        self.wordings().any(|wording| match around_placeholder(wording) {
            None => text == *wording,
            Some((before, after)) => text
                .strip_prefix(before)
                .and_then(|rest| rest.strip_suffix(after))
                .is_some_and(|value| !wording.contains("%d") || value.parse::<u64>().is_ok()),
        })
    }

    /// Whether more bytes could turn `start` into this message.
    pub fn could_start_with(&self, start: &[u8]) -> bool {
        self.wordings().any(|wording| match around_placeholder(wording) {
            None => wording.as_bytes().starts_with(start),
            Some((before, _)) => before.as_bytes().starts_with(start) || start.starts_with(before.as_bytes()),
        })
    }

    /// Whether `text` holds one of the wordings, in any case.
    pub fn occurs_in(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        self.wordings().any(|wording| text.contains(&wording.to_lowercase()))
    }
}

fn around_placeholder(wording: &str) -> Option<(&str, &str)> {
    wording.split_once("%s").or_else(|| wording.split_once("%d"))
}

/// Never translated. Before v4.10.2 the main menu keeps `ID> ` after an account or protocol was chosen.
pub(super) const PROMPTS: [&str; 5] = ["Opt> ", "[Host]> ", "[DB]> ", "[K8S]> ", CHOICE_PROMPT];
pub(super) const CHOICE_PROMPT: &str = "ID> ";

pub(super) static NO_ASSETS: Message =
    Message::new("No Assets | 没有资产 | 沒有資產 | 資産なし | 자산 없음 | Sin activos | Sem ativos | Нет активов");

pub(super) static ORGANIZATION_COLUMN: Message =
    Message::new("Organization | 组织 | 組織 | おるがないず | 조직 | Organización | Organização | Организация");

/// Printed with no line end, so the prompt follows on the same line.
pub(super) static UNTERMINATED_REFUSAL: Message = Message::new(
    "Core API failed | Core API 发生错误 | Core API 發生錯誤 | Core API エラー発生 | 핵심 API 오류
     Error en la API principal | Falha na Core API | Ошибка Core API | Ошибка основного API
     get connect token err | 获取 connect token 错误 | 獲取 connect token 錯誤 | 接続トークン取得エラー
     연결 토큰을 가져오는 중 오류가 발생했습니다 | Error al obtener el token de conexión
     Erro ao obter o token de conexão | Ошибка получения токена подключения | Ошибка получения токена подключения.
     The asset is inactive | 该资产已禁用 | アセットは非アクティブです",
);

/// KoKo's own reasons for a failed dial, then those of Go and of gateways, which it passes on as they are.
pub(super) static NETWORK_FAILURE: Message = Message::new(
    "Connection refused | 网络不通（连接拒绝） | 網路不通（連接拒絕） | ネットワーク不通（接続拒否）
     네트워크에 접근할 수 없습니다(연결이 거부되었습니다) | Conexión rechazada | Rede indisponível (conexão recusada)
     Нет соединения (соединение отклонено) | Сеть недоступна (отказ в подключении)
     i/o timeout | 网络不通（连接超时） | 網路不通（連接超時） | ネットワーク不通（接続タイムアウト）
     네트워크를 사용할 수 없습니다(연결 시간이 초과되었습니다) | Tiempo de espera de E/S agotado
     Rede indisponível (tempo limite de conexão) | Нет соединения (тайм-аут соединения)
     Сеть недоступна (превышено время ожидания)
     No route to host | 网络不通（路由不通） | 網路不通（路由不通） | ネットワーク不通(ルーティング不通)
     네트워크가 다운되었습니다(라우팅이 다운되었습니다) | No hay ruta al host
     Rede indisponível (roteamento indisponível) | Нет соединения (маршрут недоступен)
     Сеть недоступна (маршрут недоступен)
     network is unreachable | 网络不通（网络不可达） | 網路不通（網路不可達） | ネットワーク不通（ネットワーク不可）
     네트워크 다운(네트워크에 접근할 수 없음) | Red inalcanzable | Rede indisponível (rede inacessível)
     Нет соединения (сеть недоступна) | Сеть недоступна (сеть недостижима)
     网络不通 | 网络不可达 | 无法访问 | 无法连接 | 连接超时 | 连接失败 | 连接被拒绝 | 拒绝连接 | 连接被重置
     connection timed out | connection reset | connection closed | unable to connect | dial tcp",
);

pub(super) static IDLE: Message = Message::new(
    "Connect idle more than %d minutes, disconnect | 空闲时间超过%d分钟，断开连接 | 空閒時間超過%d分鐘，斷開連接
     %d 分以上のアイドル状態に接続し、切断します | 유휴 시간이 %d분을 초과하여 연결이 끊어집니다.
     Conexión inactiva por más de %d minutos, desconectando | Conexão ociosa por mais de %d minutos, desconectar
     Превышено время простоя (%d минут). Соединение разорвано | Время простоя превышает %d минут, отключение",
);

/// Maximum session time, expired permission, and termination by an administrator.
pub(super) static FORCED_END: Message = Message::new(
    "Session max time reached, disconnect | 会话超过最大连接时间，断开连接 | 會話超過最大連接時間，斷開連接
     セッションの最大時間に達しました。 | 세션이 최대 연결 시간을 초과하여 연결을 끊습니다.
     Tiempo máximo de sesión alcanzado, desconectando | Tempo máximo da sessão alcançado, desconectando.
     Превышено максимальное время сессии. Соединение разорвано | Максимальное время сеанса истекло, отключение
     Permission has expired, disconnect | 授权已过期，断开连接 | 授權已過期，斷開連接 | 権限の有効期限が切れました。
     권한이 만료되어 연결이 끊어졌습니다. | El permiso ha expirado, desconectando
     A permissão expirou, desconecte-se | Срок авторизации истёк. Соединение разорвано.
     Авторизация истекла, отключение
     Terminated by admin %s | %s 管理员终断连接 | %s 管理員中斷連接 | %s管理者が接続を終了
     %s 관리자 연결이 끊겼습니다 | Terminado por el administrador %s | Conexão terminada pelo administrador %s
     Администратор %s прервал соединение | %s Администратор разорвал соединение",
);

pub(super) static FORBIDDEN: Message = Message::new(
    "Command `%s` is forbidden | 命令 `%s` 是被禁止的 ... | 命令 `%s` は禁止されています
     명령 `%s`는 금지되어 있습니다... | El comando `%s` está prohibido | O comando %s está proibido...
     Команда %s запрещена | Команда `%s` запрещена ...",
);

pub(super) static REVIEW_QUESTION: Message = Message::new(
    "The command '%s' requires review. Continue or not [Y/n]? | the reviewers will confirm. continue or not [Y/n]
     命令 %s 需要复核，是否继续？[Y/N] | 需要审核人复核，是否继续 [Y/N] | 命令 `%s` 需要複核，是否繼續？[Y/N]
     需要審核人覆核，是否繼續 [Y/N] | レビューアが確認します。継続するかどうか [Y/n]
     명령 %s를 검토해야 합니다. 계속하시겠습니까? [Y/N] | El comando '%s' requiere revisión. ¿Continuar o no? [Y/n]?
     O comando %s precisa de revisão, deseja continuar? [Y/N] | Команда %s требует проверки. Продолжить? [Y/N]",
);

/// The Japanese wording is a mistranslation that speaks of a database.
pub(super) static WARN_QUESTION: Message = Message::new(
    "The command you executed is risky and an alert notification will be sent to the administrator. Do you want to continue?[Y/N]
     您执行的命令存在风险，告警通知将发送给管理员。是否继续？[Y/N]
     您執行的指令存在風險，警告通知將發送給管理員。是否繼續？[Y/N]
     接続に失敗しました。データベース接続設定が正しいか確認してください[Y/N]
     실행한 명령은 위험합니다. 관리자에게 경고 알림이 전송됩니다. 계속하시겠습니까? [Y/N]
     El comando que ejecutó es riesgoso y se enviará una notificación de alerta al administrador. ¿Desea continuar? [Y/N]
     O comando que você executou é arriscado e uma notificação de alerta será enviada ao administrador. Deseja continuar?[Y/N]
     Выполняемая вами команда несёт риск, уведомление будет отправлено администратору. Продолжить? [Y/N]
     Выполняемая вами команда рискованна, уведомление будет отправлено администратору. Продолжить? [Y/N]",
);

pub(super) static APPROVED: Message = Message::new(
    "%s approved | %s 审核通过 | %s 審核通過 | %s が承認されました | %s 승인됨 | %s aprobado | %s aprovado
     %s одобрено",
);

pub(super) static REJECTED: Message = Message::new(
    "%s rejected | %s 审核拒绝 | %s 審核拒絕 | %s は拒否されました | %s 리뷰가 거부되었습니다 | %s rechazado
     %s rejeitado | %s отклонено",
);
