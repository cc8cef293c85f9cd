"""The report as a value. Its JSON form is a stored format: add fields, never change them."""
