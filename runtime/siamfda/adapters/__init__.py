"""The tracker as other libraries and the field's toolkits call it."""
