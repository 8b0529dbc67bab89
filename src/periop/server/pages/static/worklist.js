import { byId, cautions, clock, element, factorBars, fill, percent, request, table } from "./common.js";

const REFRESH = 5000;
const LATE_SECONDS = 60;
const KINDS = { critical: "Critical value", correction: "Correction", risk: "High risk", review: "To review" };

const dialog = byId("call"), form = dialog.querySelector("form");
const drawn = new Map(); // by section: what it shows, so that an unchanged one keeps its focus
const unfolded = new Map();
let view, asked = 0;

const measured = (result) => [result.value, result.unit].filter(Boolean).join(" ");
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const who = (person) => person.name ?? `Patient ${person.patient_id}`;

function span(seconds) {
  const minutes = Math.max(0, Math.floor(seconds / 60));
  if (minutes < 1) return "under a minute";
  return minutes < 120 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** An item's headline, and the reason for it. */
function described(item) {
  if (item.kind === "risk") {
    const outcome = view.model?.outcomes[0];
    const threshold = outcome?.threshold && `; the threshold is ${percent(outcome.threshold)}`;
    return [`Risk${outcome ? ` of ${outcome.label}` : ""}: ${percent(item.risk)}`, `when first flagged${threshold ?? ""}`];
  }
  const { verdict, limit_unit: unit } = item, result = `${item.label} ${measured(item)}`;
  const taken = `taken ${clock(item.time)}${item.status === "final" ? "" : `, ${item.status}`}`;
  if (item.kind === "correction") {
    return [`${result} ${item.revised ? `is now ${item.revised}` : "was withdrawn"}`, `the first value was called; ${taken}`];
  }
  const assumed = unit && !item.unit ? ", and no unit was sent" : "";
  const limit = () => `${verdict}: the limit is ${Number(item[verdict]?.toPrecision(4))} ${unit ?? ""}`.trim() + assumed;
  const reasons = {
    flagged: `flagged ${item.flag} by the laboratory`,
    unit: `${item.unit ? "unknown unit" : "no unit was sent"}, so not checked against the limits`,
    unreadable: "not read as a number, so not checked against the limits",
    bound: "only a bound was sent, and the value may be beyond the limit",
    overruled: "possibly critical, but sent after a version that outranks it: ask which stands",
  };
  return [result, `${reasons[verdict] ?? limit()}; ${taken}`];
}

function folded(selector, key, summary, ...content) {
  const ontoggle = ({ target }) => unfolded.set(key, target.open);
  return element(selector, { open: unfolded.get(key) ?? false, ontoggle }, element("summary", summary), content);
}

function riskNow({ current }) {
  if (!current) return null;
  if (current.risk === null) return element("p.small", "The model could not score the latest results.");
  return element("p.small", `Latest risk ${percent(current.risk)}, as of ${clock(current.predicted_at)}`,
    current.warnings.length > 0 && ", from unusual or incomplete inputs",
    current.outdated && ". The record has changed since, and is waiting to be scored.");
}

function behind({ results, current }) {
  const rows = results.map((result) => [
    result.label,
    element(["low", "high", "flagged"].includes(result.verdict) ? "td.marked" : "td", measured(result)),
    result.previous && measured(result.previous),
    clock(result.time),
  ]);
  return element("div.behind",
    element("div", element("h3", "Latest results"), table(["Test", "Result", "Before", "Taken"], rows)),
    current && element("div", factorBars(current.factors), cautions(current.warnings)));
}

function patientCard(entry) {
  const kind = Object.keys(KINDS).find((name) => entry.kinds.includes(name));
  const place = [...entry.results, ...entry.findings].find((each) => each.location)?.location;
  const waiting = element("time", { dateTime: entry.waiting_since });
  return element(`article.panel.patient.is-${kind}`,
    element("div",
      element("h2", who(entry)),
      element("p.small", [entry.patient_id, entry.sex, entry.birth_date && `born ${entry.birth_date}`].filter(Boolean).join(" · ")),
      place && element("p", place),
      element("p.small", "Waiting ", waiting),
      element("p.is-review",
        entry.test_message && element("span.tag", "Test message"),
        entry.child && element("span.tag", "Child: adult limits applied"),
        Boolean(entry.deceased) && element("span.tag", "Recorded as deceased"))),
    element("div",
      Object.keys(KINDS).flatMap((name) => entry.findings.filter((each) => each.kind === name)).map((item) => {
        const [headline, reason] = described(item);
        return element(`div.finding.is-${item.kind}`,
          element("span.tag", KINDS[item.kind]), " ", element("b", headline), element("p.small", reason));
      }),
      riskNow(entry)),
    element("button.primary", { onclick: () => beginCall(entry, kind) }, kind === "review" ? "Mark reviewed" : "Record call"),
    folded("details", `patient ${entry.patient_id}`, "Results behind it", behind(entry)));
}

function beginCall(entry, kind) {
  form.reset();
  form.called.required = kind !== "review";
  form.called_at.value = clock(view.now).replace(" ", "T");
  byId("call-title").textContent = `${who(entry)} (${entry.patient_id})`;
  byId("call-problem").textContent = "";
  fill(byId("call-findings"), entry.findings.map((item) => element("li", described(item)[0])));
  // Only what is listed here is closed: an item that arrives during the call stays open.
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      await request("/v1/worklist/callbacks", JSON.stringify({
        findings: entry.findings.map((item) => item.id),
        called: form.called.value,
        called_at: new Date(form.called_at.value),
        note: form.note.value,
      }));
      dialog.close();
    } catch (error) {
      byId("call-problem").textContent = error.message;
    }
    await refresh();
  };
  dialog.showModal();
}

function notices({ feed, silent, not_listed: notListed }) {
  const idle = feed.seconds_since_result;
  return [
    ["bad", feed.quiet && (idle === undefined ? "No result has arrived yet." : `The feed has gone quiet: no result for ${span(idle)}. Critical values may be missing here.`)],
    ["bad", feed.seconds_behind > LATE_SECONDS && `Results have waited ${span(feed.seconds_behind)} to be assessed. The list may be incomplete.`],
    ["bad", feed.refusals.length && `${plural(feed.refusals[0].total, "message")} refused in the last day, and not checked for critical values. See below.`],
    ["mild", feed.unscored_patients && `The model could not score ${plural(feed.unscored_patients, "patient")}. Critical values are still listed.`],
    ["mild", silent && "Silent mode: risks are recorded and not shown. Critical values are listed as usual."],
    ["mild", notListed && `${plural(notListed, "more patient")} without a critical value will appear as these are done.`],
  ].filter(([, text]) => text);
}

function rest({ done, refusals, unknown, limits }) {
  const calls = done.map((call) => [
    clock(call.called_at), `${who(call)} (${call.patient_id})`, call.findings.map((item) => described(item)[0]).join("; "),
    call.called ?? "Reviewed, no call", call.recorded_by, call.note,
  ]);
  return [
    calls.length > 0 && element("section.panel", { id: "done" }, element("h2", "Recent calls"),
      table(["When", "Patient", "About", "Who was told", "Recorded by", "Note"], calls)),
    refusals.length > 0 && folded("details.panel", "refusals", "Refused messages",
      table(["When", "Sender", "Control ID", "Reason"], refusals.map((each) => [clock(each.received_at), each.sender, each.control_id, each.refusal]))),
    unknown.length > 0 && folded("details.panel.screen", "unknown", "Tests that periop does not know, and has no limits for",
      table(["Test", "Results"], unknown.map((each) => [each.name, each.results]))),
    element("p.small", limits),
  ];
}

function draw(id, content, make) {
  if (drawn.get(id) !== JSON.stringify(content)) fill(byId(id), make(content));
  drawn.set(id, JSON.stringify(content));
}

const drawNotices = (list) => draw("notices", list, () => list.map(([kind, text]) => element(`p.notice.${kind}`, text)));

async function refresh() {
  const mine = ++asked;
  try {
    const answer = await request("/v1/worklist");
    if (mine !== asked) return;
    view = answer;
  } catch (error) {
    document.title = "Out of date · Callback worklist";
    return drawNotices([["bad", `${error.message} This list is out of date.`]]);
  }
  const { patients, feed, done, limits } = view;
  document.querySelector(".synthetic")?.toggleAttribute("hidden", !view.synthetic_model);
  document.title = `${patients.length ? `(${patients.length}) ` : ""}Callback worklist · periop`;
  const last = feed.seconds_since_result === undefined ? "" : ` Last result ${span(feed.seconds_since_result)} ago.`;
  byId("status").textContent = `As of ${clock(view.now)}, most urgent first.${last}`;
  drawNotices(notices(view));
  draw("counts", patients, () => Object.entries(KINDS).map(([kind, label]) =>
    element(`div.is-${kind}`, element("b", patients.filter((entry) => entry.kinds.includes(kind)).length), label)));
  draw("patients", patients, () => (patients.length ? patients.map(patientCard) : element("p.panel.empty", "No one is waiting for a call.")));
  draw("rest", { done, refusals: feed.refusals, unknown: feed.unknown_tests, limits }, rest);
  for (const time of document.querySelectorAll("time")) time.textContent = span((new Date(view.now) - new Date(time.dateTime)) / 1000);
}

byId("cancel").onclick = () => dialog.close();
for (;;) {
  await refresh();
  await new Promise((resume) => setTimeout(resume, REFRESH));
}
