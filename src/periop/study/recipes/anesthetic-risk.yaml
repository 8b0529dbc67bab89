# JMIR Form Res 2024;8:e54097. See docs/recipes/anesthetic-risk.md.
predict_at: start
cohort:
  where:
    Not a woman: "sex = 'female'"
    Under 20 or over 50 years: "age >= 20 AND age < 51"
outcomes:
  high_asa: {where: "asa > 2"}
predictors: [age]
features:
  - labs:
      tests: [
        rbc, hemoglobin, hematocrit, mch, mchc, mcv, wbc, platelets, rdw, creatinine, pt, aptt, inr,
        ast,
      ]
      statistics: [last]
      egfr: true
  - comorbidity_pairs: {top: 60}
models:
  - lightgbm: &lightgbm
      prepare: [impute, zscore, smote, {class_weights: {negative: 0.1, positive: 0.9}}]
      num_leaves: 31
      max_depth: -1
      learning_rate: 0.1
      num_iterations: 100
      # The library's own defaults, for what the paper does not set.
      lambda_l2: 0
      feature_fraction: 1
      bagging_fraction: 1
  - lightgbm: {<<: *lightgbm, name: lightgbm without pairs, without: [pair_*]}
  - naive_bayes: &balanced {prepare: [impute, zscore, smote]}
  - logistic: {<<: *balanced, C: 1, knots: 0}
  - knn: *balanced
  - tree: *balanced
  - svm: {<<: *balanced, kernel: rbf}
  - random_forest: *balanced
  - xgboost: *balanced
  - mlp: {<<: *balanced, layers: 1, width: 38, dropout: 0, learning_rate: 0.001, weight_decay: 0}
validation: {folds: 10, repeats: 1}
thresholds: [f1, youden]
explain: {permutation: auroc}
