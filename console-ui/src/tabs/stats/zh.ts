import type { statsEn } from "./en";

export const statsZh: Record<keyof typeof statsEn, string> = {
  "stats.about": "每个请求计一次。点击数字可在审计中查看对应记录",
  "stats.figures": "统计数字",
  "stats.empty": "暂无统计数据",
  "stats.emptyHint": "智能体执行命令后，这里会显示图表。",
  "stats.requests": "请求",
  "stats.changes": "变更",
  "stats.failed": "失败",
  "stats.refused": "被拒绝",
  "stats.others": "其他",
  "stats.byHour": "按小时",
  "stats.byDay": "按天",
  "stats.byLatestDays": "按天（最近 {count} 天）",
  "stats.column": "{key}，请求：{requests}，变更：{changes}，失败：{failed}，被拒绝：{refused}",
  "stats.by.hosts": "按主机",
  "stats.by.status": "按状态",
  "stats.by.kind": "按类型",
  "stats.by.risk": "按风险",
  "stats.by.approver": "按审批人",
  "stats.top": "{all} 个中最多的 {n} 个",
};
