# Death in hospital, from the first 48 hours of intensive care: trained on set a, tested on set b.
# Data: Silva et al., Comput Cardiol 2012;39:245 (PhysioNet Challenge 2012).
data: ${PERIOP_DATA}/physionet2012
source: physionet2012
outcomes:
  death: {column: died_in_hospital}
predictors: [age, sex, icu_type, height, weight]
comparators: [saps_i, sofa]
validation: {test: "subset = 'b'"}
