within BuildingCosim.Multizone;
model Damper "A pressure-independent terminal, whose flow lags behind its command; it starts shut"
  parameter Real time_constant(unit = "s", min = 1) "Of the actuator with its flow controller";
  input Real command(unit = "1") "Share of the largest flow asked for";
  // With this nominal value, the solver's error in the position moves a zone less than its error in temperature.
  Real position(unit = "1", start = 0, fixed = true, nominal = 100) "State of the lag";
  Real opening(unit = "1") "Share of the largest flow delivered";
initial equation
  assert(time_constant > 0, getInstanceName() + ": time_constant must be above zero");
equation
  der(position) = (command - position) / time_constant;
  opening = clamp(position, 0, 1);
end Damper;
