// The types that the console's comments name. Those of the API are generated: see document.py.

import type * as api from "../../../../build/api.d.ts";
import type { findingsForm } from "../../../../service/workup_service/console/static/findings-form.js";
import type * as model from "../../../../service/workup_service/console/static/model.js";
import type * as session from "../../../../service/workup_service/console/static/session.js";

type Paths = api.paths;
type Json<T> = T extends { content: { "application/json": infer Body } } ? Body : never;
type Reply<Operation> = Operation extends { responses: infer By }
  ? Json<By[keyof By & (200 | 201)]>
  : never;
type Given<Operation> = Operation extends { parameters: { path?: infer P; query?: infer Q } }
  ? ([P] extends [never] ? unknown : P) & ([Q] extends [never] ? unknown : Q)
  : never;

declare global {
  var trustedTypes: { createPolicy<Rules>(name: string, rules: Rules): Rules };

  type Api = api.components["schemas"];
  type Session = Api["SessionView"];
  /** The advice in a session, or after one of its events. */
  type Answer = Omit<Api["Answer"], "status"> & { display: Api["Display"] };
  type Result = Api["ResultView"];
  type Model = model.Model;
  type Workup = session.Workup;
  type Finding = ReturnType<Model["finding"]>;
  type Test = Api["CatalogueTest"];

  type Route = keyof Paths;
  type Sent<R extends Route> = Paths[R]["post"] extends { requestBody?: infer B } ? Json<B> : never;
  type Get = <R extends Route>(
    route: R,
    parameters?: Given<Paths[R]["get"]>,
  ) => Promise<Reply<Paths[R]["get"]>>;
  type GetText = <R extends Route>(route: R, parameters: Given<Paths[R]["get"]>) => Promise<string>;
  type Post = <R extends Route>(
    route: R,
    body: Sent<R>,
    session?: Partial<Pick<Session, "id" | "revision">>,
  ) => Promise<Reply<Paths[R]["post"]>>;
  /** What can be posted to a session, such as "observe". */
  type Verb = Exclude<
    { [R in Route]: R extends `/sessions/{id}/${infer V}` ? V : never }[Route],
    "note"
  >;

  // The API leaves these parts of a model open, so they are written out here.
  type ModelDetail = Omit<Api["ModelDetail"], "findings" | "floor" | "evaluation" | "pathways"> & {
    findings: Record<string, Api["CatalogueFinding"]>;
    floor: { min_sensitivity: number; min_specificity: number; confidence: number };
    evaluation: { points: ({ error_price: number } & Evaluated)[] };
    pathways: { error_price: number; nodes: PathwayNode[] }[];
  };
  type Evaluated = Record<
    "accuracy" | "sensitivity" | "specificity" | "mean_cost",
    Api["Interval"]
  >;
  interface PathwayNode {
    id: number;
    tests: string[];
    next: { test: string; together?: string[]; node: number }[];
    navigator?: boolean;
    step?: unknown;
    rule?: { lines: string[]; fidelity: number };
  }

  type Content = Node | string | number | boolean | Content[];
  type Attributes = Record<string, string | number | boolean | ((event: Event) => unknown)>;
  /** The element for a selector such as "p.note". */
  type Made<Selector> = Selector extends `${infer Tag}.${string}`
    ? Made<Tag>
    : Selector extends keyof HTMLElementTagNameMap
      ? HTMLElementTagNameMap[Selector]
      : HTMLElement;
  type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;
  type Badge = [style: string, text: string];

  /** What a page is opened with. `signal` ends when the user leaves it. */
  interface Visit {
    name: string;
    parameters: URLSearchParams;
    signal: AbortSignal;
  }
  interface Labelled {
    element: HTMLElement;
    control: Control;
    error: HTMLElement;
  }
  /** A value as it is typed or shown. */
  interface Reading {
    value: number | string | boolean;
    comparator?: Api["Bound"]["comparator"];
    unit?: string;
    observed_at?: string;
  }
  /** The control for one finding. */
  interface Field {
    element: HTMLElement;
    parts: Labelled;
    state(): string;
    set(text: string): void;
    restore(reading: Reading): void;
    read(withUnit?: boolean): Reading;
  }
  type FindingsForm = ReturnType<typeof findingsForm>;
  /** Where a refusal is shown, and what to do once a change is saved. */
  interface Sending {
    alert?: HTMLElement;
    fields?: FindingsForm;
    saved?: () => void;
  }
  interface ChartRecord {
    element: HTMLElement;
    choice(): Api["Acceptance"];
    clash(typed: Map<string, unknown>): string;
    load(): Promise<void>;
  }
  interface BoardView {
    filter: Sent<"/worklist">;
    page: number;
  }
}
