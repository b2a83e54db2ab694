//! rmcp's view of Castellan: a cheap handle that lists and calls tools.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Map, Value};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::exchange::{CallAccess, Exchange, Parked};
use super::instructions::instructions;
use super::known_clients::{in_form_for, traits_of};
use crate::server::Server;
use crate::tools::{Grants, Tool, echo, is_stop};

/// Calls in flight at once. rmcp sets no limit of its own.
pub const MAX_CALLS: usize = 512;
/// Calls that stop work are counted apart, since they are needed most when the server is full.
pub const MAX_STOPS: usize = 512;

/// Serves the one conversation of this process. A shared server builds on its parts.
#[derive(Clone)]
pub struct Handler {
    pub server: Server,
    pub parked: Parked,
    calls: Arc<Semaphore>,
    stops: Arc<Semaphore>,
}

impl Handler {
    pub fn new(server: Server) -> Self {
        Self {
            server,
            parked: Parked::default(),
            calls: Arc::new(Semaphore::new(MAX_CALLS)),
            stops: Arc::new(Semaphore::new(MAX_STOPS)),
        }
    }

    /// The tools that `grants` allow, each after `amend` has seen its definition.
    pub fn listing(&self, grants: &Grants, amend: impl Fn(&mut Value)) -> Result<ListToolsResult, ErrorData> {
        let tools = self.server.tools().registry.listed(grants).into_iter().map(|tool| {
            let mut definition = tool.definition();
            amend(&mut definition);
            // Moved, because reading it from the definition would build every part of it again.
            let mut input_schema = std::mem::replace(&mut definition["inputSchema"], Map::new().into());
            let mut tool: rmcp::model::Tool = serde_json::from_value(definition)?;
            tool.input_schema = Arc::new(input_schema.as_object_mut().map(std::mem::take).unwrap_or_default());
            Ok(tool)
        });
        let tools = tools.collect::<serde_json::Result<_>>();
        Ok(ListToolsResult::with_all_items(tools.map_err(|error| ErrorData::internal_error(error.to_string(), None))?))
    }

    /// The tool of this name, and a permit that counts the call as in flight.
    pub fn admit(&self, name: &str) -> Result<(&'static Tool, SemaphorePermit<'_>), ErrorData> {
        let Some(tool) = self.server.tools().registry.find(name) else {
            let name = echo::start(name, 80);
            return Err(ErrorData::invalid_params(format!("there is no tool named {name:?}"), None));
        };
        let (places, limit) = if is_stop(name) { (&self.stops, MAX_STOPS) } else { (&self.calls, MAX_CALLS) };
        let full = |_| ErrorData::internal_error(format!("{limit} calls are already in flight"), None);
        Ok((tool, places.try_acquire().map_err(full)?))
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("castellan", env!("CARGO_PKG_VERSION")))
            .with_instructions(instructions(&self.server))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.listing(&self.server.tools().grants, |_| {})
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (tool, _permit) = self.admit(&request.name)?;
        let exchange = match self.parked.resume(&request, |_| true)? {
            Some(exchange) => exchange,
            None => {
                let conversation = self
                    .server
                    .conversation()
                    .await
                    .map_err(|failure| ErrorData::internal_error(failure.message, None))?;
                let access = CallAccess { conversation, grants: self.server.tools().grants.clone(), lease: None };
                Exchange::begin(&self.server, access, tool, request, &context)
            }
        };
        let response = exchange.run_to_response(&context, &self.parked).await;
        Ok(in_form_for(traits_of(&context, self.server.config()), tool, response))
    }
}
