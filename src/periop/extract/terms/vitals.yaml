# Signals. A range holds for any patient, on bypass too; the artifact rules narrow it by patient.
# LOINC's usual codes for blood pressure (8478-0, 8480-6, 8462-4) name no method, so they do not
# claim an arterial line.
map:
  label: arterial MAP
  loinc: [76214-6]
  <<: &pressure {unit: mmHg, convert: {kPa: 7.50062}, range: [0, 300]}
  synonyms: [mbp, art mbp, art map, art mean, abp mean, abpm, ibp mean, arterial map, mean arterial pressure, arterial blood pressure mean]
sbp:
  label: arterial systolic pressure
  loinc: [76215-3]
  <<: *pressure
  synonyms: [art sbp, art sys, abp sys, abps, sysabp, ibp sys, systolic, systolic bp, systolic blood pressure, arterial blood pressure systolic]
dbp:
  label: arterial diastolic pressure
  loinc: [76213-8]
  <<: *pressure
  synonyms: [art dbp, art dia, abp dia, abpd, diasabp, ibp dia, diastolic, diastolic bp, diastolic blood pressure, arterial blood pressure diastolic]
map_cuff:
  label: cuff MAP
  loinc: [8478-0, 76536-2]
  <<: *pressure
  synonyms: [nibp mbp, nibp map, nibp mean, nibpm, nbp mean, nbpm, nimap, cuff map, non invasive blood pressure mean]
sbp_cuff:
  label: cuff systolic pressure
  loinc: [8480-6, 76534-7]
  <<: *pressure
  synonyms: [nibp sbp, nibp sys, nibp systolic, nibps, nbp sys, nbps, nisysabp, cuff sbp, non invasive blood pressure systolic]
dbp_cuff:
  label: cuff diastolic pressure
  loinc: [8462-4, 76535-4]
  <<: *pressure
  synonyms: [nibp dbp, nibp dia, nibp diastolic, nibpd, nbp dia, nbpd, nidiasabp, cuff dbp, non invasive blood pressure diastolic]
heart_rate:
  loinc: [8867-4]
  unit: /min
  range: [0, 300]
  synonyms: [hr, pulse, pulse rate]
spo2:
  label: SpO2
  loinc: [2708-6, 59408-5]
  unit: "%"
  convert: {ratio: 100}
  range: [2, 100]  # 0.98 is a fraction without its unit, and 0 a probe that is off
  synonyms: [o2 sat, oxygen saturation, pulse oximetry, pleth spo2, o2 saturation pulseoxymetry]
temperature:
  loinc: [8310-5]
  unit: °C
  convert: {°F: [1/1.8, -32/1.8], K: [1, -273.15]}
  range: [10, 45]
  synonyms: [temp, bt, body temperature, core temperature]
etco2:
  label: end-tidal CO2
  unit: mmHg
  convert: {kPa: 7.50062, "%": 7.6}
  range: [0, 150]
  synonyms: [end tidal co2, petco2]
respiratory_rate:
  loinc: [9279-1]
  unit: /min
  range: [0, 150]
  synonyms: [rr, resp rate]
fio2:
  since: 2
  label: FiO2
  loinc: [3150-0]
  unit: "%"
  convert: {ratio: 100}
  fraction_below: 1.0
  range: [15, 100]  # periop's own: below air's 21 for the hypoxic mixtures of some newborns
  synonyms: [inspired o2 fraction, inspired oxygen fraction, fraction of inspired oxygen, inhaled oxygen concentration]
