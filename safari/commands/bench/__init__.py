"""The options and entry functions of `safari bench`."""
