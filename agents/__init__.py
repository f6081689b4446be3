"""Controllers, learners and wrappers that plug into cosim."""
