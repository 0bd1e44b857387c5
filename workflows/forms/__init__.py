"""Forms drawn from JSON Schema.

What a person has typed is kept as text, in a tree of the form's shape, until they complete the task. So a draft or a
refused form comes back exactly as it was typed. The schema alone decides what is valid, as it does for the API.
"""
