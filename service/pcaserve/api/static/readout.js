// What is said of a picked point.

const short = (value, digits) =>
  value === null ? "missing" : String(Number(value.toPrecision(digits)));

/** Lines of text, of which the first names the point. */
export function describe({ x, y, mark, at }, panel, rows) {
  if (mark.texts) return [mark.texts[at]];
  const row = mark.rows[at];
  const place = `row ${rows.numbers[row]}${rows.lines ? `, line ${rows.lines[row]}` : ""}`;
  const name = rows.names?.[row] || rows.times?.[row];
  const lines = [name ? `${name} (${place})` : place];
  if (rows.labels) lines.push(`${rows.label}: ${rows.labels[row]}`);

  const coordinate = (axis, value) => `${axis.title.replace(/ \(.*\)/, "")}: ${short(value, 4)}`;
  const across = panel.x.unit === "number" ? `${coordinate(panel.x, x)} · ` : "";
  lines.push(across + coordinate(panel.y, y));

  const { columns, values } = rows.unusual;
  const cells = columns[row].map(
    (column, rank) => `${rows.columns[column]} ${short(values[row][rank], 7)}`,
  );
  if (cells.length) lines.push(`Most unusual: ${cells.join(" · ")}`);
  return lines;
}
