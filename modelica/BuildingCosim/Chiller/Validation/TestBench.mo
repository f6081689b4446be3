within BuildingCosim.Chiller.Validation;
model TestBench "The compressor and the tower, each under conditions that the inputs impose"
  input Real load(unit = "1", start = 0.6) "Cooling asked for, over reference capacity";
  input Real chilled_water(unit = "degC", start = 7) "Leaving the evaporator";
  input Real condenser_water(unit = "degC", start = 24) "Entering the condenser";
  input Real wet_bulb(unit = "degC", start = 25.55) "Outdoor wet bulb";
  input Real tower_range(unit = "K", start = 5.56) "How much the water is warmed before it returns to the tower";
  input Real fan_speed(unit = "1", start = 1) "One over L/G";
  output Real cop(unit = "1") = compressor.cop "COP of the Carrier 19XR";
  output Real approach(unit = "K") = tower.outlet.T - tower.T_wet_bulb "Leaving water less wet bulb";
  Compressor compressor(
    Q_demand = load * compressor.capacity, T_leaving = chilled_water + Fluid.T_zero,
    T_entering = condenser_water + Fluid.T_zero);
  CoolingTower tower(
    mass = 60, T_minimum = Fluid.T_zero, T_start = 300, T_wet_bulb = wet_bulb + Fluid.T_zero, speed = fan_speed,
    inlet(m_flow = 1, T = tower.outlet.T + tower_range));
  annotation(Documentation(info = "<html><p>Proves that the curves give a COP of 6.45, 6.89 and 7.85 at 5, 7 and
10 degC (60 % load, 24 degC condenser water) and keep their edge values beyond their range, and that the tower settles
at YorkCalc's approach of 3.8445 K at a wet bulb of 25.55 degC, a range of 5.56 K and an L/G of 1.</p></html>"));
end TestBench;
