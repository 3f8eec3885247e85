"""The locked protocol: planning it, freezing it, verifying a log against it, disclosing it."""
