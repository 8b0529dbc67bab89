// One patient's tables, as the risk page edits and sends them.

const MOST_SUBJECTS = 5000;

function identified(row, place) {
  const caseId = String(row.case_id ?? place + 1);
  return { case_id: caseId, patient_id: String(row.patient_id ?? caseId) };
}

/** The cases of an upload or, for a model that follows results, its patients. */
export function subjects(model, tables) {
  if (!model.byPatient) return (tables.cases ?? []).slice(0, MOST_SUBJECTS).map(identified);
  const patients = new Set((tables.labs ?? []).map((row) => String(row.patient_id)));
  return [...patients].slice(0, MOST_SUBJECTS).map((id) => ({ case_id: id, patient_id: id }));
}

/** A copy of the patient's rows. Their other cases stay, since those date earlier diagnoses. */
export function uploadedCase(model, given, ids) {
  const tables = Object.fromEntries(model.tables.map((name) => [name, []]));
  for (const [name, rows] of Object.entries(given)) {
    const key = name !== "cases" && rows.length && "case_id" in rows[0] ? "case_id" : "patient_id";
    tables[name] = rows
      .map((row, place) => (name === "cases" ? { ...row, ...identified(row, place) } : { ...row }))
      .filter((row) => String(row[key]) === ids[key]);
  }
  const current = { ids, tables };
  if (!model.byPatient || model.fields.length) {
    tables.cases ??= [];
    current.row = tables.cases.findLast((row) => model.byPatient || row.case_id === ids.case_id);
    if (!current.row) tables.cases.push(current.row = { ...ids });
    for (const row of tables.cases) for (const { name } of model.fields) row[name] ??= null;
  }
  if (model.byPatient) current.patient = tables.patients[0] ??= { patient_id: ids.patient_id };
  return current;
}

export function emptyCase(model) {
  return uploadedCase(model, {}, { case_id: "entered", patient_id: "entered" });
}
