# Death within 30 days of an inpatient procedure, from an OMOP database. Put its URL in OMOP_URL,
# and replace the codes with those of your operations.
data: {url_variable: OMOP_URL}
source: omop
cohort:
  where: "visit_type = 'inpatient' AND procedure IN ('80146002', '38102005')"
outcomes:
  death30: {kind: death, within: 30d}
predict_at: start
predictors: [age, sex, procedure]
