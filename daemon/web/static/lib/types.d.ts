// What the daemon sends. Each type mirrors a record in daemon/web/views/. Times that are numbers are in microseconds.

export type Quality = "good" | "uncertain" | "bad";
export type Priority = "high" | "medium" | "low";
export type Role = "viewer" | "operator" | "engineer";
export type Query = Record<string, string | number | string[] | null | undefined>;

export interface Position {
  hours_ahead: number;
  progress: number;
  forecast: number | null;
  forecast_low: number | null;
  forecast_high: number | null;
}

export interface Result {
  id: number;
  monitor: string;
  analyte: string;
  sample: string;
  unit: string;
  value: number | null;
  low: number | null;
  high: number | null;
  smoothed: number | null;
  quality: Quality;
  reasons: string[];
  sound: boolean;
  t2: number | null;
  q: number | null;
  label: string | null;
  role: string;
  late: boolean;
  acquired: string;
  batch: string;
  phase: string;
  source: string;
  file: string;
  model: string;
  tunnel: Position | null;
  variables: Record<string, number>;
}

export interface ProcessState {
  level: "unknown" | "normal" | "warning" | "out";
  words: string;
}

export interface Limits {
  low: number | null;
  high: number | null;
  warn_low: number | null;
  warn_high: number | null;
}

export interface Chart {
  monitor: string;
  analyte: string;
  unit: string;
  drift: string;
  target: number | null;
  limits: Limits;
  latest: Result | null;
  stale: string | null;
  process: ProcessState | null;
  is_check: boolean;
  of: "spectrum" | "plate" | "field" | null;
}

export interface Alarm {
  id: number;
  kind: string;
  subject: string;
  analyte: string;
  cause: string;
  priority: Priority;
  message: string;
  raised: string;
  cleared: string | null;
  acknowledged_by: string | null;
  comment: string | null;
  shelved_until: string | null;
}

export interface Monitor {
  batch: string;
  phase: string;
  model: string;
  shadow: string;
  update: string;
}

export interface Live {
  title: string;
  user: string | null;
  role: Role | null;
  now: number;
  running: boolean;
  monitors: Record<string, Monitor>;
  settings: Record<string, { sources: string[]; phases: string[] }>;
  charts: Chart[];
  alarms: Alarm[];
  cleared_alarms: Alarm[];
  sources: Record<string, { problem: string | null; waiting: number; silent_seconds: number; lost: number }>;
  outputs: Record<string, { problem: string | null; unsent: number; refused: number; refusal: string | null }>;
  disk: { bytes_left: number; full: boolean } | null;
  retention_held_by: string | null;
  workers: number[];
  worker_restarts: number;
  results: number;
  audit: string;
  unread_files: number;
  problem_files: { source: string; name: string; status: string; cause: string }[];
}

type Maybe = number | null;

/** A trend as it travels. `trend.js` gives its points' parts names. */
export interface Sent {
  row: [
    time: number,
    id: number,
    value: Maybe,
    low: Maybe,
    high: Maybe,
    quality: Quality | "collected",
    t2: Maybe,
    q: Maybe,
    smoothed: Maybe,
  ];
  lab: [time: number, value: Maybe, difference: Maybe, sample: string, result: number, bound: string];
  course: [time: number, centre: number, low: Maybe, high: Maybe];
  trend: {
    rows: Sent["row"][];
    count: number;
    lab: Sent["lab"][];
    course: Sent["course"][];
    raised: number[];
    variables: Record<string, [time: number, value: Maybe][]>;
  };
  curve: { batch: string; start: number; rows: Sent["row"][]; course: Sent["course"][] };
}

export interface Spark {
  monitor: string;
  analyte: string;
  points: [time: number, value: number][];
}

export interface BatchRow {
  batch: string;
  monitor: string;
  start: number;
  until: Maybe;
  state: "planned" | "running" | "ended";
  reviewers: string[];
}

export interface HistoryPage {
  entries: {
    time: number;
    subject: string;
    what: string;
    words: string;
    user: string | null;
    alarm: Maybe;
    priority: Priority | null;
  }[];
  has_more: boolean;
}

export interface Spectrum {
  axis: number[];
  axis_unit: string | null;
  values: Maybe[];
  source: string;
  normal: [number[], number[]] | null;
  normals: number;
  bands: [number, number, ...unknown[]][];
  finding: string;
}

export interface Point {
  result: Result;
  process: ProcessState | null;
  spectra: Spectrum[];
  thumbnail: string | null;
}

export interface Explanation {
  agrees: boolean | null;
  deployed: { time: string; user: string; detail: { reason: string } } | null;
  specification: Partial<Limits> | null;
  contributions: { source: string; axis_unit: string | null; centres: number[]; t2: number[]; q: number[] }[];
}

export interface Counts {
  quality: Quality;
  counts: Record<string, number>;
  intervals: Record<string, [number, number]>;
  per_mm2: Record<string, number>;
  labelled: Record<string, number>;
}

export interface Field extends Counts {
  specimen: string;
  width: number;
  height: number;
  thumbnail: string;
  marks: [x: number, y: number, label: string][];
  totals: (Counts & { fields: number; left_out: number }) | null;
}

export interface Well {
  well: string;
  result: Result;
  process: ProcessState;
}

export interface Sample {
  result: Result;
  earlier: Maybe;
  later: Maybe;
  is_assay: boolean;
  wells: Well[];
  field: Field | null;
}

export interface StandardCurve {
  line: [concentration: number, signal: number][];
  marks: { concentration: number; signal: number; kind: string; well: string }[];
  span: [number, number];
  is_logarithmic: boolean;
}

export interface AssayWell {
  well: string;
  sample: string;
  role: string;
  known: Maybe;
  signal: Maybe;
  is_over: boolean;
}

export interface AssayPlate {
  failures: string[];
  notes: string[];
  unit: string;
  parameters: Record<string, number>;
  curve: StandardCurve | null;
  wells: AssayWell[];
}

export interface LabResult {
  id: number;
  analyte: string;
  sample: string;
  time: string;
  value: Maybe;
  bound: string;
  unit: string;
  result: number;
  predicted: Maybe;
  doubt: string;
  user: string;
}

export interface Calibration {
  lab: { lab: LabResult; shadow: Maybe }[];
  awaited: [sample: string, drawn: number][];
  models: { time: number; user: string; words: string; reason: string }[];
}

export interface LabSheet {
  rows: { place: string; analyte: string; sample: string; time: Maybe; value: Maybe; bound: string; unit: string }[];
  faults: string[];
  notes: string[];
}

export interface Comparisons {
  comparisons: {
    analyte: string;
    results: number;
    live_good: number;
    shadow_good: number;
    lab_results: number;
    live_rmse: Maybe;
    shadow_rmse: Maybe;
    rms_difference: Maybe;
  }[];
  objections: string[];
  remarks: string[];
}
