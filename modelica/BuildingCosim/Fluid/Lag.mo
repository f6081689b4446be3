within BuildingCosim.Fluid;
model Lag "A first-order lag, such as a sensor's"
  parameter Real tau(unit = "s") "Time constant";
  parameter Real y_start "Output at the start";
  input Real u "Input";
  Real y(start = y_start, fixed = true, nominal = 1) "Output";
protected
  parameter Real rate(unit = "1/s") = 1 / tau;
initial equation
  assert(tau > 0, getInstanceName() + ": tau must be above zero");
equation
  der(y) = rate * (u - y);
end Lag;
