//! A lab whose assets are reached through its API.

use castellan_lab::{ApiOptions, Lab, LabApi, LabBuilder};
use serde_json::{Value, json};

use super::{Home, Scene, merged};

impl Home {
    /// With an access key and no password. `config` may have further keys of `api`.
    pub fn with_api(lab: &Lab, api: &LabApi, config: Value) -> Self {
        let keys = merged(json!({"url": api.url()}), config.get("api").cloned().unwrap_or(json!({})));
        let mut home = Self::with_lab(lab, merged(config, json!({"api": keys})));
        let (id, secret) = api.access_key();
        home.env = vec![("JUMPSERVER_API_KEY_ID".into(), id.into()), ("JUMPSERVER_API_SECRET".into(), secret.into())];
        home
    }
}

impl Scene {
    pub async fn with_api(lab: LabBuilder, options: ApiOptions, config: Value) -> (Self, LabApi) {
        let lab = lab.start().await.unwrap();
        let api = lab.start_api(options).await.unwrap();
        let home = Home::with_api(&lab, &api, config);
        (Self { client: home.serve().await, home, lab }, api)
    }
}
