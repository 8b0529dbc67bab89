# Laboratory tests, in the form that a study's `terminology: {labs: ...}` takes.
#
# convert: other unit: factor, or [factor, offset], to reach `unit`. Factors follow from molar
#   masses and prefixes. Spellings of one unit (µmol/L, umol/l) are in units.yaml.
# range: for catching errors, not the normal range. Most follow CLIF's outlier thresholds, ricu or
#   mimic3-benchmarks; those of eGFR, ionized calcium, MCH, RDW, base excess, troponins and HbA1c
#   are periop's own.
# loinc: most follow mimic-code's laboratory map. Not checked against a published table: 98979-8,
#   2028-9, 2524-7, 2744-1, 2019-8, 2703-7, 67151-1, 89579-7.
creatinine:
  unit: mg/dL
  convert: {umol/L: 1/88.4, mmol/L: 1000/88.4, mg/L: 0.1}
  range: [0.1, 60]
  loinc: [2160-0, 38483-4, 14682-9]
  synonyms: [cr, crea, creat, scr, kreatinin, creatinina]
bun:
  label: urea nitrogen
  unit: mg/dL
  convert: {mmol/L: 2.801}
  range: [0, 250]
  loinc: [3094-0, 14937-7, 6299-2]
  synonyms: [urea nitrogen]
urea:  # by mass it is 2.14 times its nitrogen, so it needs a unit
  becomes: bun
  convert: {mmol/L: 2.801, mg/dL: 0.4665, g/L: 46.65}
  loinc: [3091-6, 22664-7]
egfr:
  label: eGFR
  unit: mL/min/1.73m2
  convert: {mL/min: 1, mL/s: 60, mL/s/1.73m2: 60}
  range: [1, 250]
  loinc: [77147-7, 98979-8, 33914-3]
  synonyms: [gfr, egfr mdrd, egfr ckd-epi, estimated gfr, estimated glomerular filtration rate]
sodium:
  unit: mmol/L
  convert: {mEq/L: 1}
  range: [90, 210]
  loinc: [2951-2, 2947-0]
  synonyms: [na, natrium]
potassium:
  unit: mmol/L
  convert: {mEq/L: 1}
  range: [0, 12]
  loinc: [2823-3, 6298-4]
  synonyms: [k, kalium]
chloride:
  unit: mmol/L
  convert: {mEq/L: 1}
  range: [50, 140]
  loinc: [2075-0, 2069-3]
  synonyms: [cl]
bicarbonate:
  unit: mmol/L
  convert: {mEq/L: 1}
  range: [0, 60]
  loinc: [1963-8, 1959-6, 2028-9, 1960-4, 20565-8]
  synonyms: [hco3, bicarb, total co2, tco2]
glucose:
  unit: mg/dL
  convert: {mmol/L: 18.016, g/L: 100}
  range: [0, 2000]
  loinc: [2345-7, 14749-6, 2339-0, 15074-8]
  synonyms: [glu, gluc]
calcium:
  label: total calcium
  unit: mg/dL
  convert: {mmol/L: 4.008, mEq/L: 2.004}
  range: [4, 20]
  loinc: [17861-6, 2000-8, 49765-1]
  synonyms: [ca, total calcium, calcium total]
ionized_calcium:
  unit: mmol/L
  convert: {mg/dL: 0.2495, mEq/L: 0.5}
  range: [0.2, 3]
  loinc: [1994-3]
  synonyms: [ica, ca++, ca2+, calcium ionized, ionised calcium, calcium ionised, free calcium]
magnesium:
  unit: mg/dL
  convert: {mmol/L: 2.431, mEq/L: 1.215}
  range: [0, 10]
  loinc: [19123-9, 2601-3]
  synonyms: [mg, mag]
phosphate:
  unit: mg/dL
  convert: {mmol/L: 3.097}
  range: [0.5, 20]
  loinc: [2777-1, 14879-1]
  synonyms: [phos, phosphorus, po4]
lactate:
  unit: mmol/L
  convert: {mg/dL: 0.111, mEq/L: 1}
  range: [0, 30]
  loinc: [32693-4, 2524-7, 59032-3]
  synonyms: [lac, lactic acid]
albumin:
  unit: g/dL
  convert: {g/L: 0.1}
  range: [0.6, 6]
  loinc: [1751-7]
  synonyms: [alb]
total_protein:
  unit: g/dL
  convert: {g/L: 0.1}
  range: [0, 20]
  loinc: [2885-2]
  synonyms: [tprot, protein total]
bilirubin:
  label: total bilirubin
  unit: mg/dL
  convert: {umol/L: 1/17.1}
  range: [0, 80]
  loinc: [1975-2, 14631-6, 42719-5]
  synonyms: [bili, tbil, tbili, total bilirubin, bilirubin total]
direct_bilirubin:
  unit: mg/dL
  convert: {umol/L: 1/17.1}
  range: [0, 50]
  loinc: [1968-7, 14629-0]
  synonyms: [dbil, dbili, bilirubin direct, conjugated bilirubin]
ast:
  label: AST
  unit: U/L
  convert: {ukat/L: 60}
  range: [0, 20000]
  loinc: [1920-8]
  synonyms: [sgot, got, asat, aspartate aminotransferase, aspartate transaminase, asparate aminotransferase]
alt:
  label: ALT
  unit: U/L
  convert: {ukat/L: 60}
  range: [0, 20000]
  loinc: [1742-6]
  synonyms: [sgpt, gpt, alat, alanine aminotransferase, alanine transaminase]
alkaline_phosphatase:
  unit: U/L
  convert: {ukat/L: 60}
  range: [0, 5000]
  loinc: [6768-6]
  synonyms: [alp, alk phos]
ldh:
  label: LDH
  unit: U/L
  convert: {ukat/L: 60}
  range: [0, 10000]
  loinc: [2532-0, 14804-9]
  synonyms: [ld, lactate dehydrogenase]
crp:
  label: C-reactive protein
  unit: mg/L
  convert: {mg/dL: 10}
  range: [0, 1000]
  loinc: [1988-5]
  synonyms: [c-reactive protein]
hemoglobin:
  unit: g/dL
  convert: {g/L: 0.1, mmol/L: 1.611}
  range: [2, 25]
  loinc: [718-7, 59260-0, 30313-1, 30350-3]
  synonyms: [hb, hgb, haemoglobin]
hematocrit:
  unit: "%"
  convert: {L/L: 100, ratio: 100}
  range: [1, 75]  # so that a fraction with no unit is not taken for a percentage
  loinc: [4544-3, 20570-8, 48703-3]
  synonyms: [hct, haematocrit, packed cell volume]
rbc:
  label: red cell count
  unit: 10^12/L
  convert: {10^6/uL: 1, T/L: 1, 10^4/uL: 0.01}
  range: [0, 20]
  loinc: [789-8, 26453-1]
  synonyms: [red blood cells, red blood cell count, red cell count, erythrocytes]
wbc:
  label: white cell count
  unit: 10^9/L
  convert: {10^3/uL: 1, G/L: 1, /nL: 1, /uL: 0.001, 10^2/uL: 0.1}
  range: [0, 500]
  loinc: [6690-2, 26464-8]
  synonyms: [white blood cells, white blood cell count, white cell count, wbc count, wcc, leukocytes, leucocytes]
platelets:
  unit: 10^9/L
  convert: {10^3/uL: 1, G/L: 1, /nL: 1, /uL: 0.001, 10^4/uL: 10}
  range: [0, 2000]
  loinc: [777-3, 26515-7]
  synonyms: [plt, platelet, platelet count, thrombocytes]
mcv:
  label: MCV
  unit: fL
  convert: {um3: 1}
  range: [50, 150]
  loinc: [787-2, 30428-7]
  synonyms: [mean corpuscular volume, mean cell volume]
mch:
  label: MCH
  unit: pg
  convert: {fmol: 16.11}
  range: [10, 60]
  loinc: [785-6, 28539-5]
  synonyms: [mean corpuscular hemoglobin, mean cell haemoglobin]
mchc:
  label: MCHC
  unit: g/dL
  convert: {g/L: 0.1, mmol/L: 1.611, "%": 1}
  range: [20, 50]
  loinc: [786-4, 28540-3]
  synonyms: [mean corpuscular hemoglobin concentration]
rdw:  # RDW-SD, in fL, is another test
  label: RDW-CV
  unit: "%"
  range: [8, 45]
  loinc: [788-0, 30385-9]
  synonyms: [rdw-cv, red cell distribution width]
pt:  # percent activity does not convert
  label: prothrombin time
  unit: s
  range: [1, 200]
  loinc: [5902-2, 5964-2]
  synonyms: [prothrombin time, ptsec, protime]
inr:
  label: INR
  unit: ratio
  range: [0, 15]
  loinc: [6301-6, 34714-6]
  synonyms: [pt-inr, international normalized ratio]
aptt:
  label: aPTT
  unit: s
  range: [1, 200]
  loinc: [14979-9, 3173-2]
  synonyms: [ptt, activated partial thromboplastin time, partial thromboplastin time]
fibrinogen:
  unit: mg/dL
  convert: {g/L: 100}
  range: [0, 1500]
  loinc: [3255-7]
  synonyms: [fib, fibrinogen functional]
ph:
  label: pH
  unit: ""
  convert: {U: 1, pH: 1, pH units: 1, ratio: 1}
  range: [6.3, 8.4]
  loinc: [11558-4, 2744-1]
  synonyms: [arterial ph, ph arterial]
pco2:
  label: pCO2
  unit: mmHg
  convert: {kPa: 7.50062}
  range: [0, 250]
  loinc: [11557-6, 2019-8]
  synonyms: [paco2]
po2:
  label: pO2
  unit: mmHg
  convert: {kPa: 7.50062}
  range: [0, 700]
  loinc: [11556-8, 2703-7]
  synonyms: [pao2]
base_excess:
  unit: mmol/L
  convert: {mEq/L: 1}
  range: [-40, 40]
  loinc: [11555-0]
  synonyms: [be]
troponin_t:
  label: troponin T
  unit: ng/L
  convert: {pg/mL: 1, ng/mL: 1000, ug/L: 1000}
  range: [0, 1000000]
  loinc: [6598-7, 67151-1, 48425-3]
  synonyms: [tnt, ctnt, trop t, hs-tnt, hs-ctnt]
troponin_i:
  label: troponin I
  unit: ng/L
  convert: {pg/mL: 1, ng/mL: 1000, ug/L: 1000}
  range: [0, 1000000]
  loinc: [10839-9, 89579-7, 42757-5]
  synonyms: [tni, ctni, trop i, hs-tni, hs-ctni]
hba1c:
  label: HbA1c
  unit: "%"
  convert: {mmol/mol: [1/10.929, 2.15]}
  range: [3, 20]
  loinc: [4548-4, 17856-6]
  synonyms: [a1c, hemoglobin a1c, haemoglobin a1c, glycated hemoglobin]
