//! Connection tokens, which the API makes and the SSH login spends.

use std::collections::HashMap;

/// What a token lets its connection do. `asset` and `account` are indices into the lab's assets and their accounts.
#[derive(Clone, Debug)]
pub(crate) struct TokenLogin {
    pub asset: usize,
    pub account: usize,
    /// On the asset. It differs from the account's for a manual account.
    pub username: String,
    pub protocol: String,
}

pub(crate) struct Token {
    pub value: String,
    pub login: TokenLogin,
    /// False while it waits for a reviewer.
    pub is_active: bool,
    /// The logins that have named it, right or wrong.
    pub uses: usize,
}

/// By id.
#[derive(Default)]
pub(crate) struct Tokens(pub HashMap<String, Token>);

impl Tokens {
    /// The first attempt spends an active token, even with a wrong value.
    pub fn spend(&mut self, id: &str, value: &str) -> Option<TokenLogin> {
        let token = self.0.get_mut(id)?;
        token.uses += 1;
        (token.is_active && token.uses == 1 && token.value == value).then(|| token.login.clone())
    }
}
