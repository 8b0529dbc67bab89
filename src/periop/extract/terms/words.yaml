# The words that a cell can hold in place of a value, in lower case. Each is a whole cell.
# `None` is not blank: it is a grade of many things.
blank: ["", na, n/a, n.a., nan, nat, "null", <na>, '\n', blank, ., "-", "--", "?", ___, "#null!",
  "#n/a", "#value!", "#div/0!", "#ref!", "#name?", "#num!"]
# An answer that says that there is none. The short ones are HL7's and REDCap's.
unknown: [unknown, unk, not known, nask, asku, navu, missing, not recorded, not documented,
  not available, not asked, not assessed, not stated, not reported, not specified, none assigned,
  no data, no information, unable to assess, refused, declined, don't know, do not know,
  undetermined, unsure, unk., unable to determine, pending, lost to follow-up, lost to follow up,
  ltfu, unbekannt, inconnu, desconocido, desconhecido, sconosciuto, onbekend]
"yes": ["yes", "true", "y", t, "1", "1.0", checked, ja, oui, sí, si, sim, да, 是]
"no": ["no", "false", "n", f, "0", "0.0", unchecked, nein, nee, non, não, нет, 否]
# Those that mean yes or no in any column. A lone letter or digit could as well be a grade.
plain_answers: ["yes", "no", "true", "false", checked, unchecked]
# In a column of any kind. Longer texts, such as `Died at home`, are read only where they are known
# to say how a stay ended: see dispositions.yaml.
died: [dead, died, death, expired, deceased]
alive: [alive, survived, living, discharged alive]

# The rest are regular expressions.
# Besides `unknown`, the labels that SPSS, SAS and Stata files give to a code for missing.
missing_label:
  - not applicable|no (answer|response|record)|not answered|not collected|not ascertained|dk
  - (missing|unknown) (data|value)|(data|value|system) missing|unavailable|unspecified
  - (refused|declined|prefer not) to (answer|say)|illegible|lost to follow.?up
  - fehlend|keine angabe|inconnue|manquante?|non renseignée?|desconocida|no consta|sin datos
  - ignorado|mancante|okänd|ukjent|ukendt|неизвестно|нет данных|未知|不详|缺失|不明
# Among measurements these labels say that there is none. Among other labels they can be an answer.
not_measured:
  - (not|never) (done|measured|tested|performed|taken|drawn|obtained)
# What stands in for a result. These say nothing against a column being numbers.
no_result:
  - neg(ative)?|pos(itive)?|ha?emoly[sz].*|clotted|qns|pending|cancell?ed|not .*|nd|none
  - unk(nown)?|missing|error|see .*|_+|\*+
# The status of a result. The letters are those of HL7's table 0085.
withdrawn:
  - "[xdw]|cancel+ed|deleted|void(ed)?|(entered|charted)?[ _-]?in[ _-]error|error|erroneous"
  - rejected|invalid|retracted|withdrawn|wrong patient
corrected:
  - c|(correct|amend|edited|modified|revised).*
preliminary:
  - p|prelim.*
