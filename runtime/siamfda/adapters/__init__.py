"""The tracker as the field's toolkits call it."""
