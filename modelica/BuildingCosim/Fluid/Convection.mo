within BuildingCosim.Fluid;
model Convection "Heat transfer across a film whose conductance varies"
  input Real G(unit = "W/K") "Conductance";
  Thermal.HeatPort solid;
  Thermal.HeatPort fluid;
  Real Q_flow(unit = "W") "Heat flow from the solid to the fluid";
equation
  Q_flow = G * (solid.T - fluid.T);
  solid.Q_flow = Q_flow;
  fluid.Q_flow = -Q_flow;
end Convection;
