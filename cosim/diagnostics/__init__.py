"""Getting to know a model that is new: a first scenario for it, and whether it is fit to train on."""
