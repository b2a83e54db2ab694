//! Whose credential it is, and which organisations and clients that user has.

use serde::Deserialize;
use serde_json::Value;

use super::requests::{Request, shortened};
use super::{Api, ApiError, Protocol};

const MAX_ORGANISATIONS_NAMED: usize = 20;

#[derive(Deserialize)]
struct Profile {
    username: String,
    email: Option<String>,
    /// v4.10 has moved them to [`Permissions`].
    workbench_orgs: Option<Vec<Organisation>>,
}

#[derive(Deserialize)]
struct Permissions {
    workbench_orgs: Vec<Organisation>,
}

#[derive(Deserialize)]
struct Organisation {
    id: String,
    name: String,
    /// It stands for all of them.
    #[serde(default)]
    is_root: bool,
}

impl Api {
    /// Asks once. The audit log and grants name the configured user, so the credential may be nobody else's.
    pub async fn confirm_user(&self) -> Result<(), ApiError> {
        self.confirmed_user.get_or_try_init(|| self.check_profile()).await.copied()
    }

    async fn check_profile(&self) -> Result<(), ApiError> {
        let Profile { username, email, workbench_orgs } = self.fetch(Request::get("users/profile/")).await?;
        if !email.iter().chain([&username]).any(|name| name.eq_ignore_ascii_case(&self.username)) {
            return Err(ApiError::OtherUser { expected: self.username.clone(), actual: shortened(&username) });
        }
        let Some(wanted) = &self.settings.org else { return Ok(()) };
        let mut known = match workbench_orgs {
            Some(known) => known,
            None => self.fetch::<Permissions>(Request::get("users/profile/permissions/")).await?.workbench_orgs,
        };
        known.retain(|org| !org.is_root);
        if known.iter().any(|org| self.is_chosen_organisation(&org.id, &org.name)) {
            return Ok(());
        }
        let known = known.iter().take(MAX_ORGANISATIONS_NAMED).map(|org| shortened(&org.name)).collect();
        Err(ApiError::UnknownOrganisation { wanted: wanted.clone(), known })
    }

    /// Whether the administrator offers this user SSH clients for `protocol`. Core makes tokens either way.
    pub async fn offers_clients(&self, protocol: Protocol) -> Result<bool, ApiError> {
        let methods: Value = self.fetch(Request::get("terminal/components/connect-methods/")).await?;
        Ok(methods[protocol.name()].as_array().into_iter().flatten().any(|method| method["type"] == "native"))
    }

    /// Core takes an unknown organisation for the default one, so the choice is made here and not by a header.
    pub(super) fn is_chosen_organisation(&self, id: &str, name: &str) -> bool {
        let is_it = |wanted: &String| wanted.eq_ignore_ascii_case(id) || wanted.eq_ignore_ascii_case(name);
        self.settings.org.as_ref().is_none_or(is_it)
    }
}
