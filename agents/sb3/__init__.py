"""The bridge to Stable-Baselines3."""
