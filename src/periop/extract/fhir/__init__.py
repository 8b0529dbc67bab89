"""FHIR R4 resources, as tables."""
