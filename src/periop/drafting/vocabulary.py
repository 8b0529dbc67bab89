"""What the names of files and columns usually mean."""

import re

from periop.dataset.leaks import name_words
from periop.extract.columns import loose
from periop.extract.terms.terminology import terminology

_ID = "(id|no|nr|num|number|key)"
_WHEN = "(date)?(time|dt|dttm|ts|at|on)?(stamp|offset)?"
_ANESTHESIA = "(ana?e?s?|ana?esth\\w*?)"
_OPERATION = "(op|operation|surg|surgery|procedure|proc|case)"
_PATIENT = (
    f"(unique|anon|pseudo|master|study)?((patient|pat|pt|subject|subj|person|participant)"
    f"({_ID}|code|uid|hash)|pid)|patient|subject"
)

# Patterns for a whole name, without case or punctuation; the first that fits is the best.
COLUMNS = {
    "case_id": (
        f"({_OPERATION}|log|orlog|orcase|{_ANESTHESIA}|stay|icustay|(patient)?unitstay){_ID}|case",
        f"(record|index|row|study|serial)?{_ID}|index",
    ),
    "patient_id": (
        _PATIENT,
        f"(pat|patient)?mrn|(medicalrecord|nhs|chi){_ID}|e?mpi|upi",
        f"(hospital|hosp|chart|unit|member){_ID}",
    ),
    "encounter_id": (
        f"(encounter|enc|visit|hadm|admission|episode|account|.*(hosp(ital)?|system)stay){_ID}",
        "(patenc)?csn(id)?",
    ),
    "start": (
        f"{_ANESTHESIA}(start|begin){_WHEN}",
        f"(inor|orin|inroom|roomin|wheelsin|induction){_WHEN}",
        f"{_OPERATION}?(start|begin|incision){_WHEN}",
        f"{_OPERATION}{_WHEN}|dateof{_OPERATION}",
    ),
    "end": (
        f"{_ANESTHESIA}(end|stop|finish){_WHEN}",
        f"(outor|orout|outroom|roomout|wheelsout){_WHEN}",
        f"{_OPERATION}?(end|stop|finish){_WHEN}",
    ),
    "admitted": (f"(hosp|hospital)?(adm|admit|admitted|admission|admsn){_WHEN}|dateofadmission",),
    "discharged": (f"(hosp|hospital)?(dis|disch|discharge|discharged){_WHEN}|dateofdischarge",),
    "died_in_hospital": (
        "(in)?hosp(ital)?(death|mortality|expire)(flag)?|(death|died|mortality)inhosp(ital)?",
    ),
    "age": ("(patient|pat)?age(in)?(y|yrs|years)?(at\\w+)?",),
    "sex": ("(patient|pat)?(sex|gender)",),
    "asa": ("asa(ps)?(class?|score|grade|status|rating|physicalstatus)?c?",),
    "procedure": (f"(primary)?{_OPERATION}(name|nm|code)?",),
    "site": ("(site|hospital|center|centre|facility)(name|id|code)?",),
    "birth_date": ("dob|birth(date|day|dt)|dateofbirth|born",),
    "died": (f"dod|(death|died|deceased){_WHEN}|dateofdeath",),
    "followed_until": (f"(last)?(followup|followed(until)?|censor(ing|ed)?){_WHEN}",),
    "time": (
        f"(collect|draw|sampl|specim|taken|chart|obs|measure|record|admin|given|"
        f"start)\\w*?{_WHEN}",
        f"(lab|event|vital|diagnosis|dx)?{_WHEN}",
        f"(result|report)\\w*?{_WHEN}",
    ),
    "reported": (f"(result|report|store|verif|authori)\\w*?{_WHEN}",),
    "stop": (f"(stop|end){_WHEN}",),
    "test": ("(lab)?(test|analyte|component|assay|item|parameter|lab)(name|label|desc\\w*)?|name",),
    "signal": ("(signal|vital(sign)?|parameter|item|measure|variable|flomeas)(name|label)?|name",),
    "drug": ("(drug|med|medication|agent|item|generic)(name|label|nm)?|name",),
    "event": ("event(name|type|displayname|label)?|name",),
    "value": (
        "(lab|test|obs|observation|ord|meas|numeric)?(num)?(result)?(val|value)?(num)?|reading",
    ),
    "dose": ("dose|dosage|amount|quantity|qty|rate|value",),
    "unit": ("(result|value|dose|lab|measurement|reference)?(unit|units|uom)",),
    "code": (
        "(icd|dx|diag|diagnosis|cpt|opcs|proc|procedure|loinc)(9|10)?(cm|pcs)?(code)?",
        "code",
    ),
    "system": ("(code|coding)?(system|type)|icdversion|vocabulary",),
    "poa": ("poa(flag|indicator)?|presentonadmission",),
    "location": ("location|ward",),
    "department": ("department|dept|specialty",),
}  # fmt: skip

FILES = {
    "labs": r"\blab|result|chemistr|patholog|blood",
    "vitals": r"vital|monitor|flowsheet|signal|ha?emodynamic|observation",
    "drugs": r"drug|\bmed(s|ication|\b)|\be?mar\b|fluid|infusion",
    "diagnoses": r"diagnos|\bdx\b|\bicd|condition|problem",
    "events": r"event|airway",
    "cases": r"\bcase|operation|surger|surgical|an?a?esthe|cohort|theatre|\bops\b",
    "procedures": r"procedure|\bcpt|opcs",
    "patients": r"patient|demog|person|subject|death",
}

_EARLY = re.compile(
    r"\bpre ?op|\bpre\b|baseline|history|\bhx\b|\bprior\b|previous|chronic|on admission|\bplanned"
    r"|^pr(creat|album|hct|wbc|plate|sodm|bun|bili|sgot|alkph|ptt|inr)$"  # as NSQIP names its labs
)
_LATE = re.compile(
    r"\bpost|intra ?op|peri ?op|\bpod\b|\bday \d|after|during|discharg|\bdc\b|follow|delta|change"
    r"|\b(peak|max|min|nadir|lowest|highest|worst|last|final|new|actual)\b|unplanned|duration"
    r"|minutes|\btime\b|\bdays\b|\blos\b|\bstay|readmi|\bre ?op|\bredo\b|return|conver|loss"
    r"|infect|\bssi\b|infusion|\bin (icu|itu|hdu|pacu|recovery)\b"
)
_OUTCOME = re.compile(
    r"mortal|death|\bdied|\bdead|decease|expire|complication|morbid|\baki\b|\bicu ?adm|readmi"
    r"|reintub|outcome|\bevent\b|\blabel\b|\btarget\b"
)
_BACKGROUND = re.compile(
    r"\bage(\b|cat|group|band)|\b(sex|gender|male|female|race|ethnic\w*|height|weight|bmi|bsa)\b"
    r"|\basa|rcri|charlson|frail|nyha|functional|smok|alcohol|comorb|\blvef\b|ejection"
    r"|emergen|\bemop\b|elective|urgen|priority|adm\w* (type|origin|location|source)|icu type"
    r"|special[it]+y|department|\b(service|procedure|operation|approach|position|site)\b"
    r"|\bop ?(type|name)"
    r"|surg\w* ?(risk|type|severity|grade|class)|\bana?es?\w* ?type|\bana?esthe(sia|tic)$"
    r"|diabet|\b(dm|htn|copd|chf|ihd|cad|ckd|pvd|osa)\b|insulin|hypertension|ana?emia|asthma"
    r"|kidney ?(disease|cat)|cancer|malignan|cirrhosis|dementia|obes"
)
_SCORE = re.compile(r"\basa(\b|cat|class|grade|score|ps)|^(saps|sofa|apache|euroscore)\b")


def is_preoperative(column: str) -> bool:
    """Whether the name says that the column is known before surgery."""
    words = name_words(column)
    if _OUTCOME.search(words):
        return False
    if _EARLY.search(words):
        return not re.search(r"\bpost|delta|change", words)
    if _LATE.search(words):
        return False
    test = re.sub(r"( \d+)+$", "", words)
    return bool(_BACKGROUND.search(words)) or terminology("labs").knows(test)


def surely_names_a_patient(column: str) -> bool:
    """`mrn` does; `hospital_id` may just as well be the hospital's own number."""
    return any(re.fullmatch(name, loose(column)) for name in COLUMNS["patient_id"][:2])


def may_name_a_patient(column: str) -> bool:
    return bool(re.search(rf"\b({_ID}|code|hash)\b|id$|pseudonym", name_words(column)))


def sounds_like_outcome(column: str) -> bool:
    words = name_words(column)
    return bool(_OUTCOME.search(words)) and not _EARLY.search(words)


def sounds_like_score(column: str) -> bool:
    return bool(_SCORE.search(name_words(column)))
