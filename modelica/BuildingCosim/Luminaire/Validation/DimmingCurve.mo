within BuildingCosim.Luminaire.Validation;
model DimmingCurve "A driver swept through the DALI levels, one a second"
  output Real percent(unit = "%") = 100 * driver.drive "Light output";
  output Real power(unit = "W") = driver.P "Electric power";
  Driver driver(P_rated = 100, P_standby = 0.5, linear = 0, level = level / 254, share_on = 1);
  Real level(unit = "1", start = 0, fixed = true) "DALI level";
equation
  der(level) = 1;
  annotation(Documentation(info = "<html><p>Proves that level n gives 10^(3 (n - 1)/253 - 1) percent, so 0.1, 3.206
and 100 at levels 1, 128 and 254; that level 0 is dark and draws the standby power; and that power follows
output.</p></html>"));
end DimmingCurve;
