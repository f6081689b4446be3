"""Compiles Modelica to FMUs with OpenModelica, and keeps them in a cache."""
