// What the page's script is given. `data.rs`, `pairs.rs` and `report::document` write it, and say
// what each field means.

interface Cell {
  text: string;
  detail?: string;
  tip?: string;
  tone?: "good" | "bad" | "absent";
  caveats?: string[];
  benchmark?: boolean;
  number?: { value: number; low?: number; high?: number; unit: string; verdict?: string };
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
  id: string;
  title: string;
  lead: string;
  table: Grid | null;
  notes: Note[];
  folded: boolean;
  tool: "rank" | "compare" | "history" | "best" | "measures" | "hosts" | null;
}

type Mark = [value: number | null, low: number | null, high: number | null];
type Value = [mark: Mark, figure: string, time: Cell | null, caveats: number[]];
/** In tenths of a percent. The ends are null if the interval is very wide, and missing if there is none. */
type Change = [tenths: number, low?: number | null, high?: number | null];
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

interface Point {
  engine: string;
  version: string;
  mark: Mark;
  figure: Cell;
  label: string;
  facts: string[];
  spots: Spot[];
}

interface Version extends Point {
  values: (Value | null)[];
}

interface Pair {
  overall: [Cell, Cell];
  coverage: string;
  route: "together" | "chained" | "apart";
  caveats: number[];
  changes: [forward: (Change | null)[], backward: (Change | null)[]];
  verdicts: [string, string];
  across_runs: number[];
  unplaced?: number[];
}

interface Versions {
  meaning: string;
  time_title: string;
  unit: string;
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

interface Entrant extends Note {
  figure: string;
  behind: number[];
  open?: { index: number; reason: string }[];
}

interface View {
  suite: string;
  measure: string;
  measure_name: string;
  features: string;
  title: string;
  lead: string;
  machine: string;
  ranking: { opening: string; entrants: Entrant[] } | null;
  answer: Note[];
  notes: Note[];
  sections: Section[];
  versions: Versions | null;
  best: (Pick<Versions, "ticks" | "caption"> & { all: Point[] }) | null;
}

interface PageData {
  styles: Record<string, { colours: [light: string, dark: string]; shape: string }>;
  verdicts: Cell[];
  views: View[];
  caveats: string[];
}

// The rest is the script's own.

/** What a table's copy says, so that it can be read without the page. */
interface Caption {
  view: View;
  title: string;
  about: string[];
  /** A first row, for what the page says in a sentence above the table. */
  overall?: Cell[];
}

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
  /** The sentences above it, which a saved chart repeats. */
  findings: string[];
  /** Those of the passage that it stands in. */
  footnotes: import("./notes.js").Footnotes;
}

/** A drawn chart, and where each of its marks is. */
interface Drawing {
  parts: Element[];
  height: number;
  key: string;
  targets: { x: number; y: number; tip: string[] }[];
}
