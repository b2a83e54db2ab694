// What the server has pushed about the instance on screen.
import { batch, computed, signal, type Signal } from "@preact/signals";
import type {
  Access,
  Approval,
  AuditLoss,
  Instance,
  Job,
  Question,
  RunningRequest,
  ServerMessage,
  Session,
  Supervision,
  Topic,
} from "../api-types";

export type WaitingApproval = Approval & { expiresAt: number };

export const access = signal<Access | null>(null);
export const instances = signal<Instance[]>([]);
export const sessions = signal<Session[]>([]);
export const jobs = signal<Job[]>([]);
export const running = signal<RunningRequest[]>([]);
export const approvals = signal<WaitingApproval[]>([]);
export const questions = signal<Question[]>([]);
export const auditLoss = signal<AuditLoss | null>(null);
export const supervision = signal<Supervision | null>(null);
export const revisions: Record<Topic, Signal<number>> = {
  audit: signal(0),
  assets: signal(0),
  topology: signal(0),
  settings: signal(0),
  agents: signal(0),
  board: signal(0),
  changes: signal(0),
  rules: signal(0),
};

export const isOperator = computed(() => access.value?.role === "operator");
export const operatorCommand = computed(() => access.value?.operatorCommand ?? "castellan console");

export function markChanged(topic: Topic): void {
  revisions[topic].value++;
}

function greet(next: Access): void {
  if (next.bootId !== access.value?.bootId) {
    sessions.value = [];
    jobs.value = [];
    running.value = [];
    approvals.value = [];
    questions.value = [];
    auditLoss.value = null;
    supervision.value = null;
  }
  access.value = next;
  for (const revision of Object.values(revisions)) revision.value++;
}

export function apply(message: ServerMessage): void {
  switch (message.type) {
    case "hello":
      batch(() => greet(message.access));
      break;
    case "running":
      running.value = message.running;
      break;
    case "sessions":
      sessions.value = message.sessions;
      break;
    case "jobs":
      jobs.value = message.jobs;
      break;
    case "approvals":
      approvals.value = message.approvals.map((one) => ({
        ...one,
        expiresAt: Date.now() + one.expiresInSeconds * 1000,
      }));
      break;
    case "questions":
      questions.value = message.questions;
      break;
    case "auditLoss":
      auditLoss.value = message.auditLoss;
      break;
    case "supervision":
      supervision.value = message.supervision;
      break;
    case "instances":
      instances.value = message.instances.instances;
      break;
    case "changed":
      markChanged(message.topic);
      // The list shows how each host last fared, and its roles.
      if (message.topic === "audit" || message.topic === "topology") markChanged("assets");
      // Both show modes.
      if (message.topic === "rules") (["assets", "settings"] as const).forEach(markChanged);
  }
}
