"""Write audit.xlsx: simulated operations, as someone would have typed them into Excel."""

import shutil
from tempfile import TemporaryDirectory

import polars as pl
from xlsxwriter import Workbook

import periop


def yes_no(condition: pl.Expr) -> pl.Expr:
    return condition.replace_strict({True: "Yes", False: "No"}, default="n/a")


with TemporaryDirectory() as temporary:
    hospital = periop.simulate(1000, f"{temporary}/hospital", population="adults")
    shutil.copy(hospital / "SYNTHETIC.txt", ".")
    truth = pl.read_parquet(hospital / "truth/cases", columns=["case_id", "complication"])
    cases = pl.read_parquet(hospital / "cases").join(truth, "case_id", maintain_order="left")

columns = {
    "Study no.": pl.int_range(1, pl.len() + 1),
    "Hospital no.": pl.col("patient_id"),
    "Date of surgery": pl.col("start").dt.date(),
    "Age (yrs)": pl.when(pl.col("age") < 90).then(pl.col("age").cast(int)).otherwise(pl.lit("90+")),
    "Gender": pl.col("sex"),
    "Weight (kg)": pl.col("weight"),
    "Height (cm)": pl.col("height"),
    "ASA grade": pl.col("asa"),
    "Specialty": pl.col("specialty").str.to_titlecase(),
    "Emergency?": yes_no(pl.col("emergency")),
    "Pre-op SpO2 (%)": pl.col("spo2_preop"),
    "Theatre time (min)": (pl.col("end") - pl.col("start")).dt.total_minutes(),
    "LOS (days)": (pl.col("discharged") - pl.col("admitted")).dt.total_days(),
    "Any complication": yes_no(pl.col("complication") == 1),
    "Died in hospital": yes_no(pl.col("died_in_hospital")),
}
with Workbook("audit.xlsx") as workbook:
    sheet = workbook.add_worksheet("Audit")
    sheet.write("A1", "Surgical outcomes audit, 2020 to 2023 (SYNTHETIC)")
    cases.select(**columns).write_excel(workbook, sheet, position="A3")
print("Wrote audit.xlsx")
