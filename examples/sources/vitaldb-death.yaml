# Death in hospital after surgery, in VitalDB. Labs and vitals join in when the folder has them:
#     periop fetch vitaldb --recordings 6388 -o $PERIOP_DATA/vitaldb
# Data: Lee et al., Sci Data 2022;9:279, doi:10.13026/czw8-9p62.
data: ${PERIOP_DATA}/vitaldb
source: vitaldb
cohort:
  where: {"organ donors": "asa IS DISTINCT FROM 6"}
outcomes:
  death: {kind: death}
predictors: [age, sex, asa, emop, bmi, optype, preop_hb, preop_alb, preop_cr, surgery_minutes, intraop_ebl]
comparators: [asa]
