# Death in hospital after surgery, in VitalDB. Labs and vitals join in when the folder has them:
#     periop fetch vitaldb --recordings 6388 -o $PERIOP_DATA/vitaldb
data: ${PERIOP_DATA}/vitaldb
source: vitaldb
cohort:
  where: {"organ donors": "asa IS DISTINCT FROM 6"}
outcomes:
  death: {kind: death}
predictors: [age, sex, asa, emop, bmi, optype, preop_hb, preop_alb, preop_cr, surgery_minutes, intraop_ebl]
comparators: [asa]
