within BuildingCosim.Fluid;
model Lag "A first-order lag, such as a sensor's"
  parameter Real tau(unit = "s") "Time constant";
  parameter Real y_start "Output at the start";
  input Real u "Input";
  Real y(start = y_start, fixed = true, nominal = 1) "Output";
equation
  der(y) = (u - y) / tau;
end Lag;
