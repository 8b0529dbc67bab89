# Hofer et al., npj Digit Med 2020;3:58. See docs/recipes/multitask.md.
predict_at: end
cohort:
  where:
    Under 18 or over 89 years: "age >= 18 AND age < 90"
    Not under general anesthesia: "lower(anesthesia) SIMILAR TO 'gen.*|ga|geta'"
  skip_absent: true
  first_case: encounter
outcomes:
  aki: {kind: aki, rule: multitask}
  reintubation: {kind: reintubation}
  death: {kind: death}
# The paper's own list was not available. These are our choice, of the kinds that it names.
predictors: [age, asa]
features:
  - vitals:
      signals: [sbp, dbp, map, heart_rate, spo2]
      statistics: [min, max]
      map_below: [40, 45, 50, 55, 60, 65]
      skip_absent: true
  - drugs:
      drugs: [
        crystalloid, colloid, red_cells, blood_loss, urine, ephedrine, epinephrine, norepinephrine,
        phenylephrine, vasopressin, esmolol, nitroglycerin, milrinone, nicardipine, nitroprusside,
        nitric_oxide,
      ]
      vasoactive_scores: false
      fluid_balance: false
      skip_absent: true
  - labs:
      tests: [glucose, hemoglobin]
      statistics: [intraop_min, intraop_max]
      skip_absent: true
# Three kinds of model on three feature sets: with minutes of low MAP, original, and reduced.
models:
  - multitask:
      <<: &net
        without: &unused ['*_per_kg', map_area_*, map_average_*, map_coverage*, map_arv_*]
        prepare:
          - &fill {impute: mean}
          - &cap {clip: {sides: high}}
          - zscore
          - &augment
            augment:
              times: {aki: 3, reintubation: 100, death: 100}
              noise: 0.0001
              skip_absent: true
        optimizer: sgd
        weight_decay: 0.0002  # the gradient of an L2 penalty of 0.0001
        patience: 10
        batch_size: 200
        tune:
          trials: 4
          folds: 5
          space:
            layers: [3, 4, 5]
            width: [90, 100, 300, 400]
            activation: [relu, tanh]
            dropout: [0.2, 0.5]
            learning_rate: [0.01, 0.1]
            momentum: [0.5, 0.9]
      name: combined MAP
      batch_size: 100
  - multitask:
      <<: *net
      name: combined original
      batch_size: 100
      without: &no_map ['*_per_kg', map_minutes_*, map_area_*, map_average_*, map_coverage*, map_arv_*]
  - multitask:
      <<: *net
      name: combined reduced
      batch_size: 100
      prepare: &reduced [*fill, *cap, zscore, {decorrelate: {above: 0.9}}, *augment]
  - mlp: {<<: *net, name: individual MAP}
  - mlp: {<<: *net, name: individual original, without: *no_map}
  - mlp: {<<: *net, name: individual reduced, prepare: *reduced}
  - logistic: &logistic
      name: logistic MAP
      without: *unused
      prepare: [*fill, *cap, zscore]
      C: 1
      knots: 0
  - logistic: {<<: *logistic, name: logistic original, without: *no_map}
  - logistic:
      <<: *logistic
      name: logistic reduced
      prepare: [*fill, *cap, zscore, {decorrelate: {above: 0.9}}]
comparators: [asa]
validation: {test_fraction: 0.2}
thresholds: [f1, {sensitivity: 0.9}, {specificity: 0.9}]
