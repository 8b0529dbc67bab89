# Drugs, fluids, blood products and losses. products.yaml has the words that may stand beside a name.
#
# `highest` is the most that one row can plausibly hold: as an amount or a rate, per kg or not. These
# limits are periop's own and no guide to dosing. They lie far above any usual dose, and allow for a
# whole bag or a case's total in one row, so that they catch slips of the unit or the keyboard.
norepinephrine:
  synonyms: [noradrenaline, noradrenalin, norepi, levophed]
  highest: {ug/kg/min: 10, ug/min: 1000, mg: 32, mg/kg: 0.5}
epinephrine:
  synonyms: [adrenaline, adrenalin, epi]
  highest: {ug/kg/min: 10, ug/min: 1000, mg: 32, mg/kg: 0.5}
phenylephrine:
  synonyms: [neosynephrine, vazculep]
  highest: {ug/kg/min: 30, ug/min: 3000, mg: 50, mg/kg: 1}
vasopressin:
  synonyms: [argipressin, arginine vasopressin, vasostrict, pitressin]
  highest: {U/kg/min: 0.02, U/min: 1, U: 200, U/kg: 3}
angiotensin_ii:
  synonyms: [angiotensin 2, giapreza]
  highest: {ng/kg/min: 400, ug/min: 40, mg: 10}
dopamine:
  synonyms: [intropin]
  highest: {ug/kg/min: 100, mg/min: 10, g: 3.2}
dobutamine:
  synonyms: [dobutrex]
  highest: {ug/kg/min: 100, mg/min: 10, g: 2}
milrinone:
  synonyms: [primacor]
  highest: {ug/kg/min: 10, ug/min: 1000, mg: 50, mg/kg: 1}
metaraminol:
  synonyms: [aramine]
  highest: {ug/kg/min: 30, mg/min: 3, mg: 100}
ephedrine:
  highest: {mg: 200, mg/kg: 3}
esmolol:
  synonyms: [brevibloc]
  highest: {ug/kg/min: 2000, mg/min: 200, g: 5, mg/kg: 20}
nicardipine:
  synonyms: [cardene]
  highest: {ug/kg/min: 30, mg/h: 100, mg: 200}
nitroglycerin:
  synonyms: [nitroglycerine, glyceryl trinitrate, gtn, ntg]
  highest: {ug/kg/min: 50, ug/min: 3000, mg: 200}
nitroprusside:
  synonyms: [sodium nitroprusside, nipride]
  highest: {ug/kg/min: 30, ug/min: 3000, mg: 200}
nitric_oxide:
  synonyms: [inhaled nitric oxide]
  highest: {ppm: 200}
propofol:
  synonyms: [diprivan]
  highest: {mg/kg/min: 5, mg/min: 500, g: 20, mg/kg: 200}
fentanyl:
  synonyms: [sublimaze]
  highest: {ug/kg/min: 5, ug/min: 500, mg: 20, ug/kg: 300}
remifentanil:
  synonyms: [ultiva]
  highest: {ug/kg/min: 10, ug/min: 1000, mg: 30, ug/kg: 400}
sufentanil:
  highest: {ug/kg/min: 2, ug/min: 200, mg: 3, ug/kg: 50}
midazolam:
  synonyms: [versed]
  highest: {mg/kg/h: 5, mg/h: 300, mg: 500, mg/kg: 10}
rocuronium:
  synonyms: [zemuron, esmeron]
  highest: {ug/kg/min: 100, mg/h: 600, g: 2, mg/kg: 20}
vecuronium:
  highest: {ug/kg/min: 20, mg/h: 100, mg: 200, mg/kg: 3}
succinylcholine:
  synonyms: [suxamethonium]
  highest: {g: 1, mg/kg: 10}
tranexamic_acid:
  synonyms: [txa]
  highest: {g: 20, mg/kg: 300}
crystalloid:
  synonyms: [crystalloids, saline, normal saline, 0.9% saline, nacl 0.9%, 0.9% nacl, sodium chloride
    0.9%, 0.9% sodium chloride, lr, lactated ringers, lactated ringer, ringers lactate, ringer
    lactate, ringers acetate, hartmanns, hartmanns solution, plasma-lyte, plasma-lyte a, normosol,
    iv fluid, iv fluids, normosol-r]
  highest: {L: 40, mL/kg: 600, L/h: 120}
colloid:
  synonyms: [colloids, albumin, albumin 5%, albumin 20%, albumin 25%, hetastarch, hydroxyethyl
    starch, hes, voluven, gelatin, gelofusine]
  highest: {L: 20, mL/kg: 300, L/h: 120}
red_cells:
  synonyms: [rbc, prbc, prbcs, red blood cells, packed red blood cells, packed red cells]
  highest: {L: 40, mL/kg: 600, L/h: 120, U: 150}
plasma:
  synonyms: [ffp, fresh frozen plasma]
  highest: {L: 40, mL/kg: 600, L/h: 120, U: 150}
platelets:
  synonyms: [plt, platelet]
  highest: {L: 10, mL/kg: 200, L/h: 120, U: 100}
cryoprecipitate:
  synonyms: [cryo]
  highest: {L: 10, mL/kg: 200, L/h: 120, U: 100}
cell_saver:
  synonyms: [cell salvage, salvaged blood]
  highest: {L: 40, mL/kg: 600, L/h: 120}
whole_blood:
  highest: {L: 40, mL/kg: 600, L/h: 120, U: 150}
blood_loss:
  synonyms: [ebl, estimated blood loss]
  highest: {L: 50, mL/kg: 1000}
urine:
  synonyms: [urine output, uo, uop, urine out, foley, urine catheter, urinary catheter, voided
    urine]
  highest: {L: 20, mL/kg: 400, L/h: 10, mL/kg/h: 150}
