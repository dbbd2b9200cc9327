"""The mathematics of the diagnostics, on a model's `Spec`, its fitted parameters and its data."""
