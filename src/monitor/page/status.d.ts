// The parts of status.json and history.json that the page reads.

interface Shares {
  accepted: number;
  rejected: number;
  stale: number;
  lost: number;
  blocks: number;
}

interface Speed {
  algorithm: string | null;
  unit: string;
  rate: { last_10s: number };
}

interface Completion {
  done: number;
  seconds_left: number | null;
}

interface Task extends Speed {
  name: string;
  state: string;
}

interface Device extends Speed {
  id: string;
  name: string;
  pci: string | null;
  state: string;
  task: string | null;
  celsius: number | null;
  memory_celsius: number | null;
  junction_celsius: number | null;
  watts: number | null;
  fan_percent: number | null;
  shares: Shares;
  assignment?: Completion & { exponent: number; stage: string };
}

interface Pool {
  task: string;
  name: string | null;
  url: string;
  user: string;
  algorithm: string;
  state: string;
  shares: Shares;
}

interface Status {
  version: string;
  host: string;
  uptime_seconds: number;
  watts: number | null;
  watt_hours: number;
  shares: Shares;
  problems: { severity: string; text: string }[];
  tasks: Task[];
  devices: Device[];
  pools: Pool[];
}

interface RateHistory {
  step_seconds: number;
  series: { task: string; algorithm: string; unit: string; rates: number[] }[];
}
