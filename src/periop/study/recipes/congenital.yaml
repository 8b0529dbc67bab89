# Zeng et al., Sci Rep 2021 (doi:10.1038/s41598-021-96721-w). See docs/recipes/congenital.md.
predict_at: end
cohort:
  where:
    18 years or older: "age < 18"
    Not on bypass: "on_bypass"
  skip_absent: true
outcomes:
  complication: {kind: any, of: [lung, cardiac, rhythm, infectious, other]}
  lung: {kind: coded, codes: lung}
  cardiac: {kind: coded, codes: cardiac}
  rhythm: {kind: coded, codes: rhythm}
  infectious: {kind: coded, codes: infectious}
  other: {kind: coded, codes: other}
predictors: [sex, age, height, weight, diagnosis, procedure, access, spo2_preop, spo2_postop]
features:
  - vitals: {signals: []}  # minutes on bypass and clamped
  - phases
  - trajectories: {distances: false}
models:
  - xgboost:
      prepare: [{impute: forest}]
      tune:
        trials: 20  # the paper tried 500
        folds: 5
        # The paper gives its best settings, not its ranges. These hold both of its choices.
        space:
          learning_rate: {low: 0.005, high: 0.3, log: true}
          n_estimators: {low: 50, high: 500, log: true}
          max_depth: {low: 2, high: 8}
          min_child_weight: {low: 1, high: 10}
          scale_pos_weight: {low: 1.0, high: 20.0, log: true}
comparators: [rachs1, aristotle, sts_eacts_mortality, sts_eacts_morbidity]
validation: {test_fraction: 0.3}
also_validate: [{test_latest: 0.3}]
