"""What is needed to run the study again: its text, the seed, versions and data hashes."""

from periop.evaluation.evidence import Evidence
from periop.report.blocks import Block, Code, Heading, Paragraph, Table
from periop.report.wording import capitalized


def blocks(evidence: Evidence) -> list[Block]:
    facts: list[Block] = []
    tables: list[Block] = []
    for key, value in evidence.provenance.items():
        name = capitalized(key.replace("_", " "))
        if isinstance(value, dict):
            rows = [[str(item), str(detail)] for item, detail in value.items()]
            tables.append(
                Table(f"provenance_{key}", name, "", ["Name", "Value"], rows, 2, folded=True)
            )
        elif key not in ("title", "study"):
            facts.append(Paragraph(str(value), f"{name}:"))
    study = evidence.provenance.get("study")
    return facts + tables + ([Heading("The study"), Code(study)] if isinstance(study, str) else [])
