"""A chiller's set point, learnt online, with a warm start from another building's log (after ReLBOT)."""
