# What a sample can be. periop's tests are of blood; a result from anything else is kept apart,
# under a name such as creatinine_in_urine.
#
# synonyms: a specimen matches as a whole or by any of its words, and another fluid's word comes
#   before blood's. The short ones are codes of HL7's tables 0070 and 0487, and the
#   numbers are SNOMED CT's.
# loinc: codes of tests in that specimen that share their names with tests of blood. Most follow
#   mimic-code's laboratory maps.
blood:
  synonyms: [serum, plasma, wholeblood, venous, arterial, capillary, vein, artery, cord, edta,
    heparin, citrate, sst, pst, venipuncture, fingerstick, aline, bld, blda, bldv, bldc, bldco,
    bldmv, wb, ser, plas, ppp, prp, art, ven, cap, b, s, p, s/p, blut, vollblut, sang, sangre,
    suero, sérum, siero, sangue, soro, bloed, blod, кровь, сыворотка, 血, 血液, 血清, 血浆, 全血, 静脉血, 动脉血,
    lna, lnv, aseru, cseru, gold, lavender, "119297000", "119364003", "119361006"]
urine:
  synonyms: [ur, urn, u, urc, urt, urns, urinary, urin, harn, orina, urina, urines, моча, 尿, 尿液,
    randu, urinb, urinc, urinm, urinn, urinp, urinalysis, "122575003", "276833005"]
  loinc: [2161-8, 14683-7, 2162-6, 3095-7, 2955-3, 2828-2, 2078-4, 1964-6, 13538-4, 2350-7, 5792-7,
    25428-4, 17862-4, 6874-2, 19124-7, 2778-9, 1754-1, 2888-6, 2889-4, 5804-0, 20454-5, 1977-8,
    5770-3, 20505-4, 5794-3, 17809-5, 13945-1, 5821-4, 33052-2, 20455-2, 5799-2, 2756-5, 5803-2]
csf:
  synonyms: [cerebrospinal, spinal, liquor, lcr, lsac, "258450006"]
  loinc: [2342-4, 2880-3, 1746-7, 1973-7, 2528-8, 30398-2, 26454-9, 26465-5]
pleural_fluid:
  synonyms: [pleural, plr, "418564007"]
  loinc: [14399-0, 53627-6, 54361-1, 2346-5, 1748-3, 2882-9, 14421-2, 2530-4, 26456-4, 26467-1]
peritoneal_fluid:
  synonyms: [peritoneal, ascites, ascitic, prt, fga, "168139001"]
  loinc: [12191-3, 12265-5, 49790-9, 49789-1, 33366-6, 54360-3, 2347-3, 1749-1, 2883-7, 14422-0,
    2531-2, 26457-2, 26468-9]
joint_fluid:
  synonyms: [joint, synovial, snv, jntfld, "119332005"]
  loinc: [14401-4, 2348-1, 2886-0, 2533-8, 70168-0, 26458-0, 26469-7]
dialysate:
  synonyms: [dialysis, diaf, effluent]
stool:
  synonyms: [feces, faeces, fecal, faecal, stl, "119339001"]
  loinc: [15207-4, 15202-5, 15158-9, 14040-0, 2335-8]
other_fluid:
  synonyms: [fluid, flu, drain, drainage, drn, jp, pericardial, amniotic, amn, gastric, gast, bile,
    saliva, sweat, sputum, lavage, bal, aspirate, pus, wound, swab, tissue, marrow, semen, fld,
    pcfl, drng, bifl, spt, effus, effusion, vitf, dufl, pafl, "309051001", "119373006", "119342007"]
  loinc: [12190-5, 3093-2, 2950-4, 2821-7, 2072-7, 11211-0, 2344-0, 15155-5, 29365-4, 12242-4,
    1747-5, 2881-1, 1974-5, 2529-6, 11153-4, 26455-6, 26466-3, 2748-2, 2023-0, 2706-0]
