within BuildingCosim.Fluid;
function clamp "The nearest value within limits, without an event"
  input Real x;
  input Real lower;
  input Real upper;
  output Real y;
algorithm
  y := min(max(x, lower), upper);
  annotation(Inline = true);
end clamp;
