"""A trained model: its trees, the scorer, the model file and exports."""
