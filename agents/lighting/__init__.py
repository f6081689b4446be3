"""Light control that learns from the occupant, after Haddam, Cohen Boulakia and Barth (2022)."""
