within BuildingCosim.Chiller;
model CoolingTower "An open tower by the YorkCalc correlation, over a basin, with a bypass against overcooling"
  parameter Real mass(unit = "kg") "Water in the basin";
  parameter Real T_minimum(unit = "K") "The bypass keeps the leaving water above this";
  parameter Real T_start(unit = "K") "Temperature at the start";
  constant Real draught(unit = "1") = 0.25 "Air flow with the fan off, as a share of design";
  input Real T_wet_bulb(unit = "K") "Outdoor wet bulb";
  input Real speed(unit = "1") "Speed of the fan";
  Fluid.Inlet inlet "At design flow while the plant runs; less flow stands for less running time";
  Fluid.Outlet outlet;
  Fluid.Volume basin(final cp = cp_water, mass = mass, T_start = T_start);
  Real approach(unit = "K") "Water leaving the fill, less the wet bulb";
  Real Q_flow(unit = "W") "Heat given to the air";
equation
  // Taking the range to the basin, a state, avoids an implicit equation and is exact once settled.
  approach = max(0, yorkApproach(
    clamp(T_wet_bulb - zero_celsius, -34.4, 26.7), clamp(inlet.T - basin.T, 1.1, 22.2),
    1 / max(speed, draught)));
  basin.inlet.m_flow = inlet.m_flow;
  basin.inlet.T = min(inlet.T, max(T_wet_bulb + approach, T_minimum));
  connect(basin.outlet, outlet);
  Q_flow = inlet.m_flow * cp_water * (inlet.T - basin.inlet.T);
end CoolingTower;
