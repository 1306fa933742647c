// What each column is for: as the server read it, unless the user chose otherwise.

export const ROLES = {
  feature: "Analyse",
  category: "Categories",
  label: "Label",
  excluded: "Leave out",
};

// By a column's key: its name, or its position in a table without names.
const chosen = new Map();

export const keyOf = (column, position) => column.name ?? String(position);
export const titleOf = (column, position) =>
  column.name === null ? `x${position}` : column.name || "(no name)";
export const roleOf = (column, position) => chosen.get(keyOf(column, position)) ?? column.role;

export function choose(key, role) {
  chosen.delete(key); // so that the latest choice is the last
  chosen.set(key, role);
}

export function forget() {
  chosen.clear();
}

const having = (...roles) =>
  [...chosen].filter(([, role]) => roles.includes(role)).map(([key]) => key);

export const namingColumn = () => having("label").at(-1);

/** The options that say all this. `columns` are those of the latest inspection, if it is done. */
export function roleOptions(columns = []) {
  const options = { exclude: having("label", "excluded"), categorical: having("category") };
  // Only `features` brings back a column that the server sets aside.
  if (columns.some((column, at) => column.role !== "feature" && roleOf(column, at) === "feature")) {
    const keys = columns.map(keyOf);
    options.features = keys.filter((_, at) => roleOf(columns[at], at) === "feature");
  }
  return options;
}
