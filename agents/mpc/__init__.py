"""Model-predictive control of any plant, with an FMU or a learned model as its predictor."""
