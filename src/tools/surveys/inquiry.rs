//! What each survey does, apart from any tool's arguments and results, and from how its hosts are reached.
//!
//! Make an [`Inquiry`] with a [`Surveyor`], [`Surveyor::visit`] each host, and [`Inquiry::conclude`].

use std::sync::Arc;

use castellan_actors::Failure;
use castellan_facts::compare::{ComparePlan, CompareReport, Comparison};
use castellan_facts::inspect::{InspectPlan, InspectReport, Inspection};
use castellan_facts::runbook::{Runbook, RunbookPlan, RunbookReport, RunbookRun};
use castellan_facts::topology::Topology;
use castellan_facts::{Host, Profiles, Report, Script};

use super::now;
use super::vetting::Surveyor;
use crate::console::wire;
use crate::server::Server;

pub trait Inquiry: Send + Sync + 'static {
    type Script: Script;
    type Report: Report;

    /// One host's share of the work.
    fn script(&self) -> Self::Script;

    /// May block.
    fn conclude(self, gathered: Gathered<Self>) -> Result<Self::Report, Failure>;
}

pub struct Gathered<I: Inquiry + ?Sized> {
    /// In input order.
    pub hosts: Vec<Host<<I::Script as Script>::Output>>,
    pub duration_ms: u64,
    pub stopped: bool,
}

impl Surveyor {
    pub async fn inspection(&self, profiles: Profiles, hosts: usize) -> Result<InspectPlan, Failure> {
        self.plan(|gate| InspectPlan::new(profiles, hosts, gate)).await
    }

    pub async fn topology(&self, profiles: Profiles, hosts: usize) -> Result<TopologyInquiry, Failure> {
        let plan = self.plan(|gate| InspectPlan::for_topology(profiles, hosts, gate)).await?;
        Ok(TopologyInquiry { plan, server: self.context.server.clone(), depth: 1, group: None })
    }

    pub async fn runbook(
        &mut self,
        name: &str,
        mut runbook: Runbook,
        hosts: usize,
    ) -> Result<Arc<RunbookPlan>, Failure> {
        for command in runbook.steps.iter_mut().filter_map(|step| step.command.as_mut()) {
            *command = self.mask(command);
        }
        self.plan(|gate| RunbookPlan::new(name, &runbook, hosts, gate)).await
    }
}

impl Inquiry for InspectPlan {
    type Script = Inspection;
    type Report = InspectReport;

    fn script(&self) -> Inspection {
        InspectPlan::script(self)
    }

    fn conclude(self, gathered: Gathered<Self>) -> Result<InspectReport, Failure> {
        Ok(self.report(gathered.hosts, gathered.duration_ms))
    }
}

/// Its result is also kept for the console.
pub struct TopologyInquiry {
    plan: InspectPlan,
    server: Server,
    /// 2 also links the backends of one proxy.
    pub depth: u8,
    /// Shown in the console.
    pub group: Option<String>,
}

impl TopologyInquiry {
    pub const PROFILES: &str = "network,process,web";
}

impl Inquiry for TopologyInquiry {
    type Script = Inspection;
    type Report = Topology;

    fn script(&self) -> Inspection {
        self.plan.script()
    }

    fn conclude(self, gathered: Gathered<Self>) -> Result<Topology, Failure> {
        let targets = gathered.hosts.iter().map(|host| host.target.clone()).collect();
        let topology = Topology::new(self.plan.report(gathered.hosts, gathered.duration_ms), self.depth);
        if !gathered.stopped {
            let graph = topology.graph(topology.host_count());
            let (updated_at, origin) = (Some(now()), wire::Origin::default());
            self.server.keep_topology(&wire::Topology { updated_at, origin, group: self.group, targets, graph });
        }
        Ok(topology)
    }
}

impl Inquiry for Arc<RunbookPlan> {
    type Script = RunbookRun;
    type Report = RunbookReport;

    fn script(&self) -> RunbookRun {
        RunbookPlan::script(self)
    }

    fn conclude(self, gathered: Gathered<Self>) -> Result<RunbookReport, Failure> {
        Ok(self.report(gathered.hosts, gathered.duration_ms))
    }
}

impl Inquiry for Arc<ComparePlan> {
    type Script = Comparison;
    type Report = CompareReport;

    fn script(&self) -> Comparison {
        ComparePlan::script(self)
    }

    fn conclude(self, gathered: Gathered<Self>) -> Result<CompareReport, Failure> {
        Ok(self.report(gathered.hosts, gathered.duration_ms))
    }
}
