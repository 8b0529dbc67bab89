"""HL7 v2 messages, and the tables that they add up to."""
