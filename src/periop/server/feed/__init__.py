"""HL7 v2 results in, callbacks out."""
