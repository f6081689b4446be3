within BuildingCosim.Thermal;
model Conductor "Heat flow in proportion to a temperature difference"
  parameter Real G(unit = "W/K") "Conductance";
  HeatPort a;
  HeatPort b;
  Real Q_flow(unit = "W") "Heat flow from a to b";
initial equation
  assert(G >= 0, getInstanceName() + ": G must not be negative");
equation
  Q_flow = G * (a.T - b.T);
  a.Q_flow = Q_flow;
  b.Q_flow = -Q_flow;
end Conductor;
