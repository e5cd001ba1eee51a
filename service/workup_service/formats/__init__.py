"""The hospital formats: reading their messages and writing their replies."""
