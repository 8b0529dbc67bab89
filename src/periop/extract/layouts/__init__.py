"""The shapes in which hospitals export a table, each turned into periop's own."""
