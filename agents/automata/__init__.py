"""Learning automata: learners without a state, over any discrete set of actions."""
