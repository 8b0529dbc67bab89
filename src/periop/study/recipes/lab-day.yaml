# The recommended model for a laboratory's callback worklist. See docs/recipes/lab-day.md.
predict_at: lab_day
outcomes:
  death7: {kind: death, within: 7d}
predictors: [age, sex]
features:
  - labs: {statistics: [last, change]}
  - lab_context: {dialysis: false} # a feed of results does not say
  - lab_deviation
models: [default]
# Part-days, the critical value list and thresholds by replay are the defaults for lab days.
