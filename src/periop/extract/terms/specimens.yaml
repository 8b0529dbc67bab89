# What a sample can be. periop's tests are of blood; a result from anything else is kept apart,
# under a name such as creatinine_in_urine.
#
# synonyms: a specimen matches as a whole or by any of its words, and another fluid's word comes
#   before blood's. The short ones are codes of HL7's tables 0070 and 0487.
# loinc: codes of tests in that specimen that share their names with tests of blood.
blood:
  synonyms: [serum, plasma, wholeblood, venous, arterial, capillary, vein, artery, cord, edta, heparin,
    citrate, sst, pst, venipuncture, fingerstick, aline, bld, blda, bldv, bldc, bldco, bldmv, wb, ser,
    plas, ppp, prp, art, ven, cap, b, s, p, s/p, blut, vollblut, sang, sangre, suero, sérum, siero, sangue,
    soro, bloed, blod, кровь, сыворотка, 血, 血液, 血清, 血浆, 全血, 静脉血, 动脉血]
urine:
  synonyms: [ur, urn, u, urc, urt, urns, urinary, urin, harn, orina, urina, urines, моча, 尿, 尿液]
  loinc: [2161-8, 2162-6, 2955-3, 2828-2, 2078-4, 2350-7, 3095-7, 2888-6, 1754-1, 2756-5, 5803-2,
    5792-7]
csf:
  synonyms: [cerebrospinal, spinal, liquor, lcr]
  loinc: [2342-4, 2880-3]
pleural_fluid: [pleural, plr]
peritoneal_fluid: [peritoneal, ascites, ascitic, prt]
joint_fluid: [joint, synovial, snv]
dialysate: [dialysis, diaf, effluent]
stool: [feces, faeces, fecal, faecal, stl]
other_fluid:
  synonyms: [fluid, flu, drain, drainage, drn, jp, pericardial, amniotic, amn, gastric, gast, bile,
    saliva, sweat, sputum, lavage, bal, aspirate, pus, wound, swab, tissue, marrow, semen]
  loinc: [12190-5, 2344-0]
