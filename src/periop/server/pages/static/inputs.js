// Inputs that write straight into the rows they show.

import { element, fill, table, words } from "./common.js";

const MOST_ROWS_SHOWN = 30;
const MOST_OPTIONS = 20;
const CARRIED_OVER = ["time", "location", "department"];
const PATTERNS = { time: "YYYY-MM-DD HH:MM", date: "YYYY-MM-DD" };
const COLUMN_TYPES = { time: "time", reported: "time", stop: "time", value: "number", dose: "number" };

function typed(text, type) {
  if (!text.trim()) return null;
  // As text, 1.234 could be read as a thousand and more.
  return type === "number" && /^\s*-?\d*\.?\d+\s*$/.test(text) ? Number(text) : text.trim();
}

function bound(control, row, name, type, changed) {
  control.name = name;
  control.value = row[name] ?? "";
  control.oninput = () => {
    row[name] = typed(control.value, type);
    changed();
  };
  return control;
}

function textInput(type, list) {
  const input = element("input", { placeholder: PATTERNS[type] ?? "", autocomplete: "off" });
  input.toggleAttribute("data-time", type === "time");
  if (list) input.setAttribute("list", list.id);
  return input;
}

function choices(id, values) {
  return element("datalist", { id }, values.map((value) => element("option", { value })));
}

export function fieldInput({ name, label, unit, type, levels, low, high }, row, changed) {
  const options = type === "boolean" ? [["true", "yes"], ["false", "no"]] : levels?.map((level) => [level, level]);
  let control, list;
  if (options?.length && options.length <= MOST_OPTIONS) {
    const given = String(row[name] ?? "");
    if (given && !options.some(([value]) => value === given)) options.push([given, given]);
    control = element("select", [["", ""], ...options].map(([value, text]) => element("option", { value }, text)));
  } else {
    list = levels && choices(`levels of ${name}`, levels);
    control = textInput(type, list);
    if (type === "number" && low !== null) control.placeholder = `${low} to ${high}`;
  }
  return element("label", label, unit && element("span.small", ` ${unit}`), bound(control, row, name, type, changed), list);
}

export function tableEditor(name, model, { tables, ids }, changed) {
  const rows = tables[name], units = model.names[name] ?? {};
  const [key, ...offered] = model.columns[name];
  const columns = [...new Set([...offered, ...Object.keys(rows[0] ?? {})])].filter((column) => !(column in ids))
    .sort((first, second) => CARRIED_OVER.includes(first) - CARRIED_OVER.includes(second)); // the value fits a phone
  const named = columns.find((column) => ["test", "signal", "drug"].includes(column));
  const list = choices(`names in ${name}`, Object.keys(units));
  const [count, grid, more] = [element("span.small"), element("div.grid"), element("span.small")];
  const search = element("input", { type: "search", placeholder: "Find rows", ariaLabel: `Find in ${name}`, oninput: draw });

  function cells(row) {
    const inputs = Object.fromEntries(columns.map((column) => {
      const input = textInput(COLUMN_TYPES[column], column === named && list);
      input.ariaLabel = `${name} ${column}`;
      return [column, bound(input, row, column, COLUMN_TYPES[column], changed)];
    }));
    // A unit is hinted and never filled in: the person must say which one the value is in.
    inputs[named]?.addEventListener("input", () => {
      if (inputs.unit) inputs.unit.placeholder = units[row[named]] ?? "";
    });
    const remove = () => {
      rows.splice(rows.indexOf(row), 1);
      draw();
      changed();
    };
    return [...Object.values(inputs), element("button", { ariaLabel: "Remove the row", onclick: remove }, "×")];
  }

  function draw() {
    const sought = search.value.toLowerCase();
    const found = rows.filter((row) => columns.some((column) => String(row[column] ?? "").toLowerCase().includes(sought)));
    count.textContent = rows.length ? ` ${rows.length.toLocaleString("en")} row${rows.length > 1 ? "s" : ""}` : " none given";
    more.textContent = found.length > MOST_ROWS_SHOWN ? `The last ${MOST_ROWS_SHOWN} of ${found.length} are shown.` : "";
    fill(grid, found.length > 0 && table([...columns.map(words), ""], found.slice(-MOST_ROWS_SHOWN).map(cells)));
  }

  function add() {
    const blank = Object.fromEntries(columns.map((column) => [column, null]));
    for (const column of CARRIED_OVER) if (column in blank) blank[column] = rows.at(-1)?.[column] ?? null;
    rows.push({ ...blank, [key]: ids[key] });
    search.value = "";
    draw();
    grid.querySelector("tbody tr:last-child input").focus();
  }

  draw();
  return element("details.panel", { id: `table-${name}`, open: model.byPatient },
    element("summary", words(name), count), grid, list,
    element("div.tools", element("button", { onclick: add }, "Add a row"), search, more));
}
