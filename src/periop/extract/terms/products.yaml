# Words that may stand beside an ingredient in a product's name without making it another product.
# Any other word, such as lidocaine, ophthalmic or nasal, leaves the name unknown.
salts: [hcl, hydrochloride, bitartrate, tartrate, acid tartrate, sulfate, sulphate, citrate, lactate,
  acetate, bromide, chloride, base, human]
forms: [iv, i v, intravenous, intravenously, injection, injectable, inj, infusion, infusions, inf,
  infused, drip, gtt, continuous, bolus, push, ivp, ivpb, piggyback, solution, soln, sol, emulsion,
  concentrate, premix, premixed, prefilled, pre filled, syringe, syr, pump, vial, ampoule, ampule,
  amp, bag, glass bottle, pf, preservative free, std, standard, max, single, double, quad, strength,
  conc, concentration, concentrated, central, peripheral, line, adult, pediatric, paediatric,
  anesthesia, anaesthesia, titrated, titratable, maintenance, dose, rate, volume, transfuse,
  transfusion, leukoreduced, irradiated, usp, in, for, per, iso osmotic, iso osm, unknown]
# Fluids that a drug is diluted in. Named alone, they are crystalloid.
diluents: [saline, normal saline, ns, nss, d5, d5w, d5ns, d5nss, d5lr, ivf]
# The same, if at one of these strengths in percent: at any other, or with none, they may be a drug.
solutes:
  sodium chloride: &saline [0.18, 0.2, 0.225, 0.45, 0.9]
  nacl: *saline
  sod chloride: *saline
  dextrose: [4, 5]
  glucose: [4, 5]
