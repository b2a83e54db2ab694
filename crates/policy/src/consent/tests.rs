use super::*;
use crate::gate::tests::host;

struct Scene {
    approvals: Approvals,
    now: Moment,
    ids: u32,
}

fn subject(command: &str, risk: Risk) -> Subject {
    Subject::Command {
        host: Box::new(host()),
        cwd: "/srv".into(),
        command: command.into(),
        risk,
        is_detached: false,
        has_first_answer: false,
    }
}

fn restart() -> Subject {
    subject("systemctl restart shop", Risk::Modify)
}

impl Scene {
    fn new(mode: ApprovalMode) -> Self {
        Self { approvals: Approvals::new(mode), now: Moment::default(), ids: 0 }
    }

    fn claim(&mut self, confirm: bool) -> Claim {
        self.now = self.now + Duration::from_secs(1);
        Claim { call: "exec".into(), arrived: self.now, confirm, has_dialog: false, reason: None }
    }

    /// Who approved, or the id that the call was refused with.
    fn call_with(&mut self, subject: Subject, claim: &Claim) -> Result<Approver, String> {
        self.ids += 1;
        self.now = self.now + Duration::from_millis(1);
        match self.approvals.consult(subject, "why", claim, self.ids.to_string(), self.now) {
            Standing::Granted(approval) => Ok(approval.decision().approver),
            Standing::Open { request, .. } => {
                self.approvals.refused(&request.id, &claim.call, self.now);
                Err(request.id)
            }
        }
    }

    fn call(&mut self, subject: Subject, confirm: bool) -> Result<Approver, String> {
        let claim = self.claim(confirm);
        self.call_with(subject, &claim)
    }

    fn answer(&mut self, id: &str, answer: Answer) -> bool {
        self.approvals.answer(id, answer, self.now).is_some()
    }
}

#[test]
fn under_auto_confirm_counts_once_and_only_after_that_call_was_refused() {
    let mut scene = Scene::new(ApprovalMode::Auto);
    let (first, sent_with_it) = (scene.claim(true), scene.claim(true));
    assert!(scene.call_with(restart(), &first).is_err());
    assert!(scene.call_with(restart(), &sent_with_it).is_err(), "the model had not seen the refusal");
    let other_call = Claim { call: "batch".into(), ..scene.claim(true) };
    assert!(scene.call_with(restart(), &other_call).is_err());
    assert!(scene.call(restart(), false).is_err());
    assert_eq!(scene.call(restart(), true), Ok(Approver::Confirm));
    assert!(scene.call(restart(), true).is_err());
}

#[test]
fn under_auto_confirm_never_counts_for_dangerous_or_beside_a_dialog() {
    let mut scene = Scene::new(ApprovalMode::Auto);
    for _ in 0..3 {
        assert!(scene.call(subject("reboot", Risk::Dangerous), true).is_err());
        let claim = Claim { has_dialog: true, ..scene.claim(true) };
        assert!(scene.call_with(restart(), &claim).is_err());
    }
}

#[test]
fn a_denial_outlives_confirm_rewording_and_closing() {
    let mut scene = Scene::new(ApprovalMode::Auto);
    let id = scene.call(restart(), false).unwrap_err();
    assert!(scene.answer(&id, Answer::Denied(Approver::Terminal.into())));
    assert!(!scene.answer(&id, Answer::Approved(Approver::Dialog.into())));
    scene.approvals.revoke();
    for _ in 0..2 {
        assert!(scene.call(restart(), true).is_err());
        assert!(scene.call(subject("systemctl  restart shop", Risk::Modify), true).is_err());
    }
}

#[test]
fn human_ignores_confirm_and_confirm_mode_takes_it_at_once() {
    let mut scene = Scene::new(ApprovalMode::Human);
    assert!(scene.call(restart(), true).is_err() && scene.call(restart(), true).is_err());
    assert_eq!(Scene::new(ApprovalMode::Confirm).call(subject("reboot", Risk::Dangerous), true), Ok(Approver::Confirm));
}

#[test]
fn an_approval_covers_exactly_what_was_shown_once_for_ten_minutes() {
    let mut scene = Scene::new(ApprovalMode::Human);
    let id = scene.call(restart(), false).unwrap_err();
    assert!(
        scene.answer(&id, Answer::Denied(Approver::Dialog.into()))
            && scene.answer(&id, Answer::Approved(Approver::Terminal.into()))
    );
    let changes: [fn(&mut Host, &mut String, &mut String); 5] = [
        |host, _, _| host.address.push('0'),
        |host, _, _| host.hostname.push('0'),
        |host, _, _| host.account = "root".into(),
        |_, cwd, _| cwd.push('/'),
        |_, _, command| command.push(' '),
    ];
    for change in changes {
        let mut changed = restart();
        if let Subject::Command { host, cwd, command, .. } = &mut changed {
            change(host, cwd, command);
        }
        assert!(scene.call(changed, true).is_err());
    }
    assert_eq!(scene.call(restart(), false), Ok(Approver::Terminal));
    assert!(!scene.answer(&id, Answer::Approved(Approver::Terminal.into())));

    let id = scene.call(restart(), false).unwrap_err();
    assert!(scene.answer(&id, Answer::Approved(Approver::Console.into())));
    scene.now = scene.now + APPROVAL_LIFETIME;
    assert!(scene.call(restart(), false).is_err());
}
