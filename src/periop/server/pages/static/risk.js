import { bar, byId, cautions, clock, element, factorBars, fill, percent, request, words } from "./common.js";
import { fieldInput, tableEditor } from "./inputs.js";
import { emptyCase, subjects, uploadedCase } from "./cases.js";

const TYPING_PAUSE = 200;
const PATIENT_FIELDS = [
  { name: "birth_date", label: "Date of birth", type: "date" },
  { name: "sex", label: "Sex", type: "text", levels: ["female", "male"] },
];

let models, model, current, uploaded, timer;
let asked = 0; // only the latest request's answer is shown
const retyped = new Set(); // the fields that were changed since the case was opened
let before = {}; // the risks on show, by outcome

function frequency(risk) {
  if (risk < 0.0005) return "fewer than 1 in 1,000";
  if (risk >= 0.995) return "more than 99 in 100";
  return risk < 0.0095 ? `about ${Math.round(1000 * risk)} in 1,000` : `about ${Math.round(100 * risk)} in 100`;
}

function outcomeOf(answer) {
  return model.outcomes.find((outcome) => outcome.name === answer.outcome);
}

function outcomeCard(answer) {
  const { risk, average_risk: average, threshold, low, high } = answer;
  const card = outcomeOf(answer);
  const scale = Math.min(1, 1.15 * Math.max(risk, average, threshold ?? 0));
  const was = before[answer.outcome];
  const dots = Array.from({ length: 100 }, (_, place) => element(place < Math.round(100 * risk) ? "i.own" : "i"));
  const auroc = card.performance.auroc;
  return element(answer.flagged ? "article.panel.outcome.is-risk" : "article.panel.outcome",
    element("div.lead",
      element("div",
        element("h2", words(card.label), " ", answer.flagged && element("span.tag", "At or above the threshold")),
        element("span.number", percent(risk)),
        was !== undefined && percent(was) !== percent(risk)
          && element("span.small.screen", ` ${risk > was ? "up" : "down"} from ${percent(was)}`),
        element("p", element("b", words(frequency(risk))), ` patients like this one; on average, ${frequency(average)}.`),
        low !== null && element("p.small", `The model's range: ${percent(low)} to ${percent(high)}`)),
      element("div.people", { ariaHidden: "true" }, dots)),
    element("div.bars",
      bar("This patient", "own", 0, risk / scale, percent(risk)),
      bar("The cohort's average", "other", 0, average / scale, percent(average)),
      threshold !== null && bar("Threshold", "other", 0, threshold / scale, percent(threshold))),
    factorBars(answer.factors),
    element("details.small", element("summary", "What is predicted"),
      card.definition, auroc && ` AUROC on held-out cases: ${auroc.toFixed(2)}.`));
}

function show(content, glance = "") {
  fill(byId("results"), content).ariaBusy = "false";
  byId("glance").textContent = glance;
}

function showProblem(error) {
  show(element("p.notice.bad", { role: "alert" }, error.message), "No risk yet: see why");
}

function showRisks(predictions) {
  const own = predictions.filter((each) => model.byPatient || each.case_id === current.ids.case_id);
  const moment = own.at(-1)?.predicted_at;
  const answers = own.filter((each) => each.predicted_at === moment);
  if (!answers.length) return show(element("p.panel.empty", "Add a lab result to see the risk."));
  show([
    cautions(answers[0].warnings),
    answers.map(outcomeCard),
    element("p.small", moment && `From what was known at ${clock(moment)}. `,
      "Factors describe the model; changing one does not show the effect of a treatment."),
  ], answers.map((each) => `${words(outcomeOf(each).label)} ${percent(each.risk)}`).join(" · "));
  before = Object.fromEntries(answers.map((each) => [each.outcome, each.risk]));
}

function rescore() {
  const mine = ++asked;
  byId("results").ariaBusy = "true";
  clearTimeout(timer);
  timer = setTimeout(async () => {
    try {
      // What is typed in is as the form asks for it. Of an upload, the server judges the values.
      const stated = model.fields
        .filter(({ form }) => form)
        .map(({ name, form }) => [!uploaded || retyped.has(name) ? form : "uploaded", name]);
      const path = `/v1/predict?${new URLSearchParams([["model", model.name], ...stated])}`;
      const { predictions } = await request(path, JSON.stringify(current.tables));
      if (mine === asked) showRisks(predictions);
    } catch (error) {
      if (mine === asked) showProblem(error);
    }
  }, TYPING_PAUSE);
}

function open(opened, title) {
  [current, before] = [opened, {}];
  retyped.clear();
  asked += 1;
  clearTimeout(timer);
  byId("origin").textContent = title;
  byId("chooser").hidden = !uploaded || byId("subject").length < 2;
  fill(byId("fields"),
    model.byPatient && PATIENT_FIELDS.map((field) => fieldInput(field, current.patient, rescore)),
    model.fields.map((field) => fieldInput(field, current.row, () => {
      retyped.add(field.name);
      for (const name of field.derives) delete current.row[name]; // an uploaded BMI is out of date
      rescore();
    })));
  fill(byId("tables"), Object.keys(model.columns).map((name) => tableEditor(name, model, current, rescore)));
  show(element("p.panel.empty", "Enter a case, upload one as CSV or JSON, or start from a typical case."));
}

function clear() {
  uploaded = null;
  open(emptyCase(model), "The patient");
}

function openSubject() {
  const ids = subjects(model, uploaded)[byId("subject").selectedIndex];
  open(uploadedCase(model, uploaded, ids), model.byPatient ? `Patient ${ids.patient_id}` : `Case ${ids.case_id}`);
  rescore();
}

async function upload({ target }) {
  const files = [...target.files];
  target.value = ""; // so that the same file can be chosen again
  clear(); // nothing of the last patient may stay
  const mine = asked, tables = {};
  try {
    for (const file of files) {
      const read = await request(`/v1/read?${new URLSearchParams({ name: file.name, model: model.name })}`, file);
      for (const [name, rows] of Object.entries(read)) tables[name] = [...(tables[name] ?? []), ...rows];
    }
    if (mine !== asked) return;
    const found = subjects(model, tables);
    if (!found.length) throw new Error("The upload holds no case. Name each CSV file after its table, as in cases.csv.");
    uploaded = tables;
    fill(byId("subject"), found.map((ids) => element("option", model.byPatient ? ids.patient_id : ids.case_id)));
    openSubject();
  } catch (error) {
    showProblem(error);
  }
}

function chooseModel() {
  model = models[byId("model").selectedIndex];
  model.byPatient = !model.per_case;
  document.querySelector(".synthetic")?.toggleAttribute("hidden", !model.synthetic);
  const period = model.period ? `, ${model.period.map((day) => day.slice(0, 7)).join(" to ")}` : "";
  byId("about").textContent = `Model ${model.name}, version ${model.version}, developed on `
    + `${model.rows.toLocaleString("en")} ${model.byPatient ? "moments" : "cases"}${period}.`;
  clear();
}

try {
  ({ models } = await request("/v1/models"));
  fill(byId("model"), models.map((each) => element("option", each.name))).parentElement.hidden = models.length < 2;
  byId("model").onchange = chooseModel;
  byId("subject").onchange = openSubject;
  byId("upload").onchange = upload;
  byId("clear").onclick = clear;
  byId("example").onclick = () => {
    uploaded = null;
    open(uploadedCase(model, model.example, subjects(model, model.example)[0]), "A made-up typical case");
    rescore();
  };
  chooseModel();
} catch (error) {
  showProblem(error);
}
