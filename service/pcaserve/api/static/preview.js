// The first rows as they were read, under each column's role.

import { counted, element, make, offer } from "./dom.js";
import { control } from "./options.js";
import { choose, keyOf, ROLES, roleOf, titleOf } from "./roles.js";

const MOST_COLUMNS = 60;
const MOST_ROWS = 5;
const MOST_FEATURES_TO_COLOUR_BY = 500;
const REASONS = {
  row_names: "row names",
  id: "an identifier",
  row_number: "row numbers",
  date: "dates",
  time: "times",
  booleans: "true or false",
  not_selected: "not analysed",
};

export function showPreview(inspection, onChange) {
  const { columns, input, sheets } = inspection;
  const facts = [counted(input.rows_read, "row"), counted(columns.length, "column")];
  if (input.missing_cells) facts.push(counted(input.missing_cells, "gap"));
  if (input.other_sheets?.length) facts.push(`sheet “${input.sheet}” of ${sheets.length}`);
  if (input.decimal === ",") facts.push("decimal commas");
  if (input.header === false) facts.push("no header");
  if (input.skipped_lines?.length) facts.push(`skipped: line ${someOf(input.skipped_lines)}`);
  if (columns.length > MOST_COLUMNS) facts.push(`${MOST_COLUMNS} columns are shown`);
  element("shape").textContent = facts.join(", ");

  offer(control("sheet"), [["", "Detect"], ...sheets.map((name) => [name, name])]);
  if (sheets.length > 1) control("sheet").closest("details").open = true;
  element("find-field").hidden = columns.length <= MOST_COLUMNS;
  element("find").oninput = () => fill(inspection, onChange);
  fill(inspection, onChange);
  element("table").hidden = false;
}

/** At first, the colours go by a column of text whose values repeat. */
export function offerColours({ columns, preview, sample_sheet }, isFirst) {
  const all = columns.map((column, at) => ({ column, at }));
  const aside = all.filter(({ column }) => column.role !== "feature");
  const features = all.filter(({ column }) => column.role === "feature");
  const listed = [...aside, ...features.slice(0, MOST_FEATURES_TO_COLOUR_BY)]
    .filter(({ column }) => column.name !== "")
    .map(({ column, at }) => [keyOf(column, at), titleOf(column, at)]);
  const choices = [["", "Nothing"], ...sample_sheet.map((name) => [name, name]), ...listed];

  const repeats = (at) => new Set(preview.map((row) => row[at])).size <= preview.length / 2;
  const classes = aside.find(({ column, at }) => column.reason === "text" && repeats(at));
  const wanted = isFirst && classes ? keyOf(classes.column, classes.at) : undefined;
  offer(control("label"), choices, wanted);
}

const someOf = (lines) => lines.slice(0, 5).join(", ") + (lines.length > 5 ? " and more" : "");

function fill({ columns, preview }, onChange) {
  const sought = element("find-field").hidden ? "" : element("find").value.toLowerCase();
  const shown = [...columns.keys()]
    .filter((at) => titleOf(columns[at], at).toLowerCase().includes(sought))
    .slice(0, MOST_COLUMNS);
  const cell = (row, at) =>
    make("td", { className: roleOf(columns[at], at) }, String(row[at] ?? "–"));
  const lines = preview
    .slice(0, MOST_ROWS)
    .map((row) => make("tr", {}, ...shown.map((at) => cell(row, at))));
  const heads = make("tr", {}, ...shown.map((at) => head(columns[at], at, onChange)));

  const focused = element("preview").querySelector("select:focus")?.id;
  element("preview").replaceChildren(make("thead", {}, heads), make("tbody", {}, ...lines));
  if (focused) element(focused)?.focus();
}

function head(column, position, onChange) {
  const title = titleOf(column, position);
  const role = roleOf(column, position);
  const select = make("select", { id: `role-${position}` });
  select.setAttribute("aria-label", `Role of ${title}`);
  const choices = Object.entries(ROLES).filter(
    ([each]) => each !== "feature" || column.reason !== "text",
  );
  offer(select, choices, role);
  select.onchange = () => {
    choose(keyOf(column, position), select.value);
    onChange();
  };
  const reason = REASONS[column.reason] ?? column.reason;
  const gaps = column.missing ? `, ${counted(column.missing, "gap")}` : "";
  return make(
    "th",
    { className: role, scope: "col" },
    title,
    select,
    make("small", {}, reason + gaps),
  );
}
