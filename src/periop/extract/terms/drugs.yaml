# Drugs, fluids, blood products and losses.
norepinephrine: [noradrenaline, noradrenalin, norepi, levophed]
epinephrine: [adrenaline, adrenalin, epi]
phenylephrine: [neosynephrine]
vasopressin: [argipressin, arginine vasopressin]
angiotensin_ii: [angiotensin 2, giapreza]
dopamine: []
dobutamine: []
milrinone: [primacor]
metaraminol: [aramine]
ephedrine: []
esmolol: [brevibloc]
nicardipine: [cardene]
nitroglycerin: [nitroglycerine, glyceryl trinitrate, gtn, ntg]
nitroprusside: [sodium nitroprusside, nipride]
nitric_oxide: [inhaled nitric oxide]
propofol: [diprivan]
fentanyl: []
remifentanil: [ultiva]
sufentanil: []
midazolam: [versed]
rocuronium: [zemuron, esmeron]
vecuronium: []
succinylcholine: [suxamethonium]
tranexamic_acid: [txa]
crystalloid:
  - crystalloids
  - saline
  - normal saline
  - 0.9% saline
  - nacl 0.9%
  - 0.9% nacl
  - sodium chloride 0.9%
  - 0.9% sodium chloride
  - lr
  - lactated ringers
  - lactated ringer
  - ringers lactate
  - ringer lactate
  - ringers acetate
  - hartmanns
  - hartmanns solution
  - plasma-lyte
  - plasma-lyte a
  - normosol
colloid: [colloids, albumin, albumin 5%, albumin 20%, albumin 25%, hetastarch, hydroxyethyl starch, hes, voluven, gelatin, gelofusine]
red_cells: [rbc, prbc, prbcs, red blood cells, packed red blood cells, packed red cells]
plasma: [ffp, fresh frozen plasma]
platelets: [plt, platelet]
cryoprecipitate: [cryo]
cell_saver: [cell salvage, salvaged blood]
whole_blood: []
blood_loss: [ebl, estimated blood loss]
urine: [urine output, uo, uop]
