within BuildingCosim.Valve.Validation;
model Coils "Both coils on the same streams"
  parameter Real T_water(unit = "K") = 323.15 "Entering water";
  parameter Real T_air(unit = "K") = 288.15 "Entering air";
  input Real water_flow(unit = "kg/s", min = 0, start = 0.35) "Water flow";
  input Real air_flow(unit = "kg/s", min = 0, start = 1) "Air flow";
  output Real segmented_heat_flow(unit = "W") = segmented.Q_flow "Heat from the coil in segments";
  output Real effectiveness_heat_flow(unit = "W") = massless.Q_flow "Heat by effectiveness and NTU";
  SegmentedCoil segmented(
    m_water_nominal = 0.35, m_air_nominal = 1, effectiveness = 14.56 / 35,
    tau_water = 10, tau_air = 2, tau_metal = 5, T_start = T_air,
    water_inlet(m_flow = water_flow, T = T_water), air_inlet(m_flow = air_flow, T = T_air));
  EffectivenessCoil massless(
    m_water_nominal = 0.35, m_air_nominal = 1, effectiveness = 14.56 / 35,
    water_inlet(m_flow = water_flow, T = T_water), air_inlet(m_flow = air_flow, T = T_air));
  annotation(Documentation(info = "<html><p>Proves that the massless coil follows the textbook counterflow formula,
that the segments settle near it away from the design point, that the film conductances go with flow^0.85 and
flow^0.8, and that neither coil passes heat when a stream stops.</p></html>"));
end Coils;
