# Death within 30 days of surgery, from what is known beforehand, in 90,785 operations in Singapore.
# Data: Chan et al., BMJ Open 2018;8:e019427, doi:10.5061/dryad.v142481.
data: ${PERIOP_DATA}/cares/cares.csv.gz
outcomes:
  death: {column: thirtydaymortality}
predictors:
  - AGE
  - GENDER
  - RCRI score
  - Anemia category
  - PreopEGFRMDRD
  - GradeofKidneydisease
  - Preoptransfusionwithin30days
  - AnaestypeCategory
  - PriorityCategory
  - SurgRiskCategory
  - RaceCategory
  - CVARCRICategory
  - IHDRCRICategory
  - CHFRCRICategory
  - DMinsulinRCRICategory
  - CreatinineRCRICategory
  - RDW15.7
  - ASAcategorybinned
comparators: [ASAcategorybinned]
validation: {test: "Indexno % 10 < 3"}
