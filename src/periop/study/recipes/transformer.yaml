# Shirkavand, Zhang and Huang, arXiv:2306.00698 (2023). See docs/recipes/transformer.md.
predict_at: end
cohort:
  where:
    Not under general anesthesia: "lower(anesthesia) SIMILAR TO 'gen.*|ga|geta'"
  skip_absent: true
# The paper publishes no codes: the sets are periop's. Its death was a note alone.
outcomes:
  pulmonary: {kind: coded, poa: blank_counts}
  renal_failure: {kind: coded, poa: blank_counts}
  death: {kind: death}
# Its 151 features are not published either: these are the kinds that it names.
predictors: [age, sex, asa]
features:
  - vitals:
      signals: [sbp, dbp, map, heart_rate, spo2, temperature, etco2]
      statistics: [min, max, mean, sd]
      map_below: []
      skip_absent: true
  - drugs: {vasoactive_scores: false}
  - labs: {statistics: [last], most_other_tests: 0}
models:
  - transformer:
      <<: &net
        prepare: &balanced [{impute: zero}, class_weights]
        optimizer: adamw
        learning_rate: 0.0003
        weight_decay: 0.001
        batch_size: 256
        epochs: 200
        patience: 10
      max_tokens: null
  - svm: {prepare: &filled [{impute: zero}]}
  - logistic: {prepare: *balanced, C: 1, knots: 0}
  - random_forest: {prepare: *filled}
  - knn: {prepare: *filled}
  - xgboost: {prepare: *filled}
  - lightgbm: {prepare: *filled}
  - catboost: {prepare: *filled}
  - mlp: *net
  - snn: *net
  # These two barely move at the transformer's learning rate, so they keep their own.
  - node: &baseline_net {prepare: *balanced, epochs: 200, patience: 10}
  - grownet: *baseline_net
comparators: [asa]
validation: {folds: 5, repeats: 1}
thresholds: [f1, youden]
explain: {permutation: f1}
