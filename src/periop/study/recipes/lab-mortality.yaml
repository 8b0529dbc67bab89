# Death within 7 days from numeric laboratory results alone. See docs/recipes/lab-mortality.md.
predict_at: lab_day
cohort:
  where: {"Under 18, or age unknown": "age >= 18"}
  lab_days:
    part_days: false
    min_patients_per_test: 2
    exclude_departments: [checkup, check-up]
outcomes:
  death7: {kind: death, within: 7d}
predictors: [age, sex]
features: [lab_context, lab_deviation]
models:
  - xgboost:
      prepare: [undersample]
      tune: {method: random, folds: 10, metric: auroc}
comparators: [critical_values]
validation: {test_fraction: 0.3}
also_validate: [{test_latest: 0.333}]
thresholds: [youden]
