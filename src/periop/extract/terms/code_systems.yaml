# Coding systems: the names that they go by, and the shape of their codes.
#
# `names` is matched against the system's name in lower case with only its letters and digits left.
# The other patterns are matched against a whole code in upper case, with or without its point.

systems:
  icd9:
    # I9, I9C and I9CDX are HL7 version 2's names. CIM, CIE and CID are ICD in French, Spanish and
    # Portuguese.
    names: '(.*(icd|cim|cie|cid|мкб)(v|version|rev)?)?0?9(cm|mc|proc)?|.*icd9(?!(or|and)?(icd)?10).*|i9(c|cdx|cp)?'
    oids: [2.16.840.1.113883.6.2, 2.16.840.1.113883.6.42, 2.16.840.1.113883.6.103,
           2.16.840.1.113883.6.104]
    diagnoses: '\d{3}(\.?\d{1,2})?|V\d\d(\.?\d{1,2})?|E(0[0-3]|[89]\d)\d(\.?\d)?'
    procedures: '\d\d(\.?\d{1,2})?'
  icd10:
    # In claims, version 0 is ICD-10.
    names: '0|10(cm|pcs|gm|am|ca)?|i10[cp]?|(?!.*icd9).*(icd|cim|cie|cid|мкб)(v|version|rev|release)?10.*'
    oids: [2.16.840.1.113883.6.3, 2.16.840.1.113883.6.4, 2.16.840.1.113883.6.90]
    # ICD-10-CM has a few categories with a letter, such as C7A. Some countries add a longer tail.
    diagnoses: '([A-Z]\d\d|C[47]A|C7B|D3A|I[15]A|J4A|M1A|O9A|QA0|Z3A)(\.?[0-9A-Z]\d{0,5}|\.?[0-9A-Z]{1,4})?'
    procedures: '[0-9A-HJ-NP-Z]{3,7}'
  # Denmark's register writes ICD-10 behind a D: DI509 is I50.9.
  sks:
    names: 'sks.*'
    oids: [1.2.208.176.2.4, 1.2.208.176.2.4.12]
  # Systems whose codes are never read as ICD, whatever they look like.
  snomed: {names: '.*snomed.*|sct|snm3?', oids: [2.16.840.1.113883.6.96]}
  icd11: {names: '(.*(icd|cim|cie|cid)(v|version|release)?)?11(mms)?|.*icd(release)?11.*'}
  icdo: {names: '.*icdo\d?'}
  icpc: {names: '.*icpc.*'}
  read: {names: 'read.*|.*ctv3|.*readv2|rcd?'}
  cpt: {names: '.*cpt4?|c4', oids: [2.16.840.1.113883.6.12]}
  local: {names: 'local.*|l|99[a-z]+'}

# Names that do not say which revision, so that each code's shape must.
unstated: 'icd(cm)?|icd9(cm)?(or|and)?(icd)?10(cm)?|unknown|none'

# Many codes that begin with E or V have the shape of both revisions. These exist in only one, by
# the tables of ICD-9-CM (version 32), ICD-10-CM (2026) and WHO's ICD-10 (2019).
only:
  icd9: 'E(0[0-3]\d\d|8[12]\d\d?|86\d\d|87[013-689]\d|89[0-35-79]\d|9\d\d\d?)'
  icd10: 'V(00|9[2-9]).*'

# Complete in ICD-10-CM, although a comorbidity index lists only one of WHO's subdivisions of it.
complete: ["icd10:F05"]

# ICD-11's digestive chapter has these shapes too, so they are Danish only beside other Danish codes.
danish_or_icd11: 'D[A-E]\d\d(\..*)?'

# Words of a description that have the shape of a code: a vitamin, vertebrae and years.
words: 'B12|T1[0-2]|(19|20)\d\d'

# The present-on-admission flags, and other ways to write them. `1` is not a yes: in claims it marks
# a code that is exempt from reporting.
flags:
  "Y": [y, "yes", "true", t, poa, present, present on admission]
  "N": [n, "no", "false", f, npoa, not poa, not present, not present on admission]
  "U": [u, unknown]
  "W": [w, undetermined, clinically undetermined]
  "1": ["1", e, x, exempt, exempt from reporting, exempt from poa reporting]
