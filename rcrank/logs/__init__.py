"""Event and impression logs to features that hold nothing from the future."""
