within BuildingCosim.Thermal;
model HeatSource "Delivers a given heat flow at any temperature"
  input Real Q_flow(unit = "W") "Heat flow delivered";
  HeatPort port;
equation
  port.Q_flow = -Q_flow;
end HeatSource;
