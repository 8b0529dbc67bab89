"""Products are known by their ingredient. The expected names are model-labelled."""

import pytest

from periop.extract.terms.ingredients import strength_in
from periop.extract.terms.terminology import terminology

PRODUCTS = {
    "phenylephrine": [
        "Phenylephrine (50/250)",
        "PHENYLephrine HCl 100 mcg/mL syringe",
        "10 ML phenylephrine hydrochloride 0.1 MG/ML Prefilled Syringe",
        "phenylephrine (NEO-SYNEPHRINE) 20 mg in sodium chloride 0.9 % 250 mL infusion",
    ],
    "norepinephrine": [
        "Norepinephrine (mcg/min)",
        "4 ML norepinephrine 1 MG/ML Injection [Levophed]",
        "NORepinephrine Bitartrate 8mg/250mL D5W",
        "norepinephrine_4mg_250ml",
        "Noradrenalin 0,1 mg/ml",
        "Norepinephrine-Sodium Chloride 4-0.9 MG/250ML-% IV SOLN",
    ],
    "epinephrine": ["EPINEPHrine(Adrenalin)STD 4 mg Sodium Chloride 0.9% 250 ml (mcg/min)"],
    "vasopressin": ["1 ML vasopressin (USP) 20 UNT/ML Injection [Vasostrict]"],
    "milrinone": ["Milrinone lactate 20 mg/100 mL"],
    "angiotensin_ii": ["Angiotensin II 2.5 mg/mL"],
    "crystalloid": [
        "sodium chloride 0.9 % bolus 1,000 mL",
        "1000 ML sodium chloride 9 MG/ML Injection",
        "Lactated Ringer's infusion",
        "D5 1/2 NS (ml/hr)",
        "Plasma-Lyte 148",
    ],
    "colloid": ["albumin human 25% injection"],
}
OTHERS = [
    "Lidocaine 1% with epinephrine 1:100,000",
    "bupivacaine-EPINEPHrine 0.25%",
    "phenylephrine 2.5% ophthalmic solution",
    "Phenylephrine nasal spray",
    "Phenylephrine 10 MG Oral Tablet",
    "Racemic epinephrine",
    "Pseudoephedrine",
    "Propofol/remifentanil",
    "Cefazolin 2 g in sodium chloride 0.9% 100 mL",
    "NS with 20 mEq KCl",
    "Sodium chloride 3%",
    "3% NS",
    "Dextrose 50%",
    "Sodium chloride",
    "Bolus",
    "Urine count",
]


@pytest.mark.parametrize(
    ("product", "drug"), [(product, drug) for drug in PRODUCTS for product in PRODUCTS[drug]]
)
def test_a_product_is_its_ingredient(product, drug):
    assert terminology("drugs").canonical(product) == drug


@pytest.mark.parametrize("product", OTHERS)
def test_mixtures_and_other_routes_are_not(product):
    terms = terminology("drugs")
    assert terms.canonical(product) not in terms.terms


@pytest.mark.parametrize(
    ("product", "strength"),
    [
        ("Norepinephrine 4 mg/250 mL", (0.016, "mg")),
        ("250 ML norepinephrine 0.016 MG/ML Injection", (0.016, "mg")),
        ("Vasopressin 40 Units Sodium Chloride 0.9% 100 ml (units/min)", (0.4, "U")),
        ("Fentanyl 2,500 mcg in 250 mL", (10, "ug")),
        ("Norepinephrine 1 mg/mL in 250 mL saline", None),
        ("Phenylephrine (50/250)", None),
    ],
)
def test_a_strength_is_read_only_where_it_is_plain(product, strength):
    assert strength_in(product) == strength
