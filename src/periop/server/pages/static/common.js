// What both pages share. Text from a patient's record is only ever added as text nodes.

export const byId = (id) => document.getElementById(id);

export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return parent;
}

/** element("p.small", {title: "..."}, children...); the properties may be left out. */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  return Object.assign(fill(made, children), properties);
}

export function table(headings, rows) {
  const cell = (content) => (content instanceof HTMLTableCellElement ? content : element("td", content));
  return element("div.scroll", element("table",
    element("thead", element("tr", headings.map((text) => element("th", text)))),
    element("tbody", rows.map((row) => element("tr", row.map(cell))))));
}

export async function request(path, body) {
  let response;
  try {
    response = await fetch(path, { method: body ? "POST" : "GET", body, signal: AbortSignal.timeout(30_000) });
  } catch {
    throw new Error("The server does not answer.");
  }
  if (response.status === 401) throw new Error("You are signed out. Reload the page to sign in.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

export function words(name) {
  const text = name.replaceAll("_", " ").replace(/\b(aki|icu)(?![a-z])/g, (short) => short.toUpperCase());
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function percent(risk) {
  if (risk < 0.0001) return "<0.01%";
  if (risk > 0.999) return ">99.9%";
  return `${(100 * risk).toFixed(risk < 0.01 ? 2 : 1)}%`;
}

/** A time in UTC is shown on the browser's clock, and any other as it was written. */
export function clock(time) {
  const date = new Date(time);
  const local = time.endsWith("Z") ? new Date(date - 60_000 * date.getTimezoneOffset()).toISOString() : time;
  return local.slice(0, 16).replace("T", " ");
}

export function bar(label, kind, from, share, value) {
  const mark = element(`i.${kind}`);
  Object.assign(mark.style, { left: `${100 * from}%`, width: `${100 * share}%` });
  return [element("span", label), element("span.track", mark), element("span", value)];
}

export function factorBars(factors) {
  if (!factors.length) return null;
  const largest = 2 * Math.max(0.5, ...factors.map((factor) => Math.abs(factor.log_odds)));
  return [
    element("h3", "Main factors, and what each does to the odds"),
    element("div.bars", factors.map(({ text, log_odds: effect }) => bar(
      text, effect > 0 ? "up" : "down", 0.5 + Math.min(effect, 0) / largest,
      Math.abs(effect) / largest, `× ${Math.exp(effect).toFixed(2)}`))),
  ];
}

/** Folded when there are many, so that the risk stays in sight. */
export function cautions(warnings) {
  return warnings.length > 0 && element("details.notice", { open: warnings.length <= 3 },
    element("summary", `Check the inputs (${warnings.length})`),
    element("ul", warnings.map((text) => element("li", text))));
}

byId("print").onclick = () => print();
