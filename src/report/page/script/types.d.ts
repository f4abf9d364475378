// What the page's script is given. `data.rs`, `pairs.rs` and `sections/model.rs` write it, and say
// what each field means.

interface Cell {
  text: string;
  detail?: string;
  tip?: string;
  tone?: "good" | "bad" | "absent";
  caveats?: string[];
  benchmark?: boolean;
  /** The script's own: a picture of what another cell says, which a copy leaves out. */
  picture?: Element;
}

interface Grid {
  across: boolean;
  columns: { engine: string; title: Cell }[];
  rows: { engine: string; cells: Cell[] }[];
}

interface Note {
  engine: string;
  text: string;
  caveats?: string[];
  messages?: string[];
}

interface Section {
  title: string;
  lead: string;
  table: Grid | null;
  notes: Note[];
  folded: boolean;
  tool: "rank" | "compare" | "history" | null;
}

type Mark = [value: number | null, low: number | null, high: number | null];
type Value = [mark: Mark, figure: string, time: string | null, caveats: number[]];
type Units = [size: number, name: string][];

interface Level {
  name: string;
  value: number;
}

interface Spot {
  at: number;
  date: string | null;
  stand_in: boolean;
  is_joined: boolean;
}

interface Version {
  engine: string;
  version: string;
  mark: Mark;
  figure: Cell;
  label: string;
  facts: string[];
  spots: Spot[];
  values: (Value | null)[];
}

interface Pair {
  overall: [Cell, Cell];
  coverage: string;
  route: "together" | "chained" | "apart";
  caveats: number[];
  logs: (number | null)[];
  margins: (number | null)[];
  verdicts: [string, string];
  across_runs: number[];
}

interface Versions {
  meaning: string;
  units: Units;
  higher_is_better: boolean;
  level: Level | null;
  native: (Value | null)[] | null;
  ticks: { at: number; label: string }[];
  caption: string;
  benchmarks: Cell[];
  all: Version[];
  current: number[];
  pairs: Record<string, Pair | null | undefined>;
}

interface View {
  suite: string;
  measure: string;
  measure_name: string;
  features: string;
  title: string;
  lead: string;
  machine: string;
  ranking: { opening: string; entrants: (Note & { figure: string; behind: number[] })[] } | null;
  answer: Note[];
  steps: Note[];
  notes: Note[];
  sections: Section[];
  versions: Versions | null;
}

interface PageData {
  styles: Record<string, { colours: [light: string, dark: string]; shape: string }>;
  verdicts: Cell[];
  views: View[];
  caveats: string[];
}

// The rest is the script's own.

/** A version's value on a chart. */
interface Datum {
  engine: string;
  version: string;
  value: number;
  low: number;
  high: number;
  label: string;
  tip: string[];
  caveats: string[];
  spots: Spot[];
}

interface Chart {
  title: string;
  lead: string;
  versions: Versions;
  level: Level | null;
  data: Datum[];
  /** Those of the passage that it stands in. */
  footnotes: import("./tables.js").Footnotes;
}

/** A drawn chart, and where each of its marks is. */
interface Drawing {
  parts: Element[];
  height: number;
  key: string;
  /** Those whose figures are spelt out. */
  labelled: Datum[];
  targets: { x: number; y: number; tip: string[] }[];
}
