// Designs as text with every digit, which is safe to open in a spreadsheet.

// Each column's header and its cells. An estimate is followed by its standard deviation.
function exported(columns, rows) {
  return columns.flatMap(({ header, values, levels, cells = levels, std }) => [
    [header, ...rows.map((row) => (cells ? cells[values[row]] : values[row]))],
    ...(std ? [[`${header}_std`, ...rows.map((row) => std[row])]] : []),
  ]);
}

function delimited(lines, separator) {
  const quoted = (cell) => (/[",;\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  return lines.map((cells) => cells.map((cell) => quoted(String(cell ?? ""))).join(separator) + "\n").join("");
}

function designAsText(designs, row) {
  const columns = designs.withRole("study", "id", "variable", "fixed", "objective", "constraint", "output");
  return delimited(exported(columns, [row]).filter(([, cell]) => cell != null), "\t");
}

function tableAsCsv(designs, rows) {
  const columns = exported(designs.columns, rows);
  const text = delimited(columns[0].map((_, line) => columns.map((cells) => cells[line])), ",");
  // Excel needs the byte-order mark to read UTF-8; other programs are better off without it.
  return new Blob([/[^\0-\x7f]/.test(text) ? "\ufeff" : "", text], { type: "text/csv" });
}
