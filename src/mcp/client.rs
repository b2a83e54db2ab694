//! A real MCP client for the demo, talking to a child process over its standard input and output.

use std::error::Error;

use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::TokioChildProcess;
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;

use crate::tools::Reply;

pub struct Client(RunningService<RoleClient, ()>);

impl Client {
    pub async fn start(server: tokio::process::Command) -> Result<Self, Box<dyn Error>> {
        Ok(Self(().serve(TokioChildProcess::new(server)?).await?))
    }

    pub async fn tool_count(&self) -> Result<usize, Box<dyn Error>> {
        Ok(self.0.list_all_tools().await?.len())
    }

    pub async fn call(&self, tool: &str, arguments: &Value) -> Result<Reply, Box<dyn Error>> {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let result = self.0.call_tool(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments)).await?;
        let text = result.content.iter().filter_map(|block| block.as_text()).map(|block| block.text.as_str()).collect();
        Ok(Reply {
            text,
            structured: result.structured_content.unwrap_or_default(),
            is_error: result.is_error == Some(true),
            is_text_only: false,
            is_final: true,
        })
    }

    pub async fn close(self) -> Result<(), Box<dyn Error>> {
        self.0.cancel().await?;
        Ok(())
    }
}
