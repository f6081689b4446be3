within BuildingCosim.Valve;
model EffectivenessCoil "A counterflow coil without mass, by effectiveness and NTU"
  extends PartialCoil(final UA_nominal = C_air_nominal * effectiveness / (1 - effectiveness)
    * (if abs(end_ratio - 1) < 1e-6 then 1 else log(max(end_ratio, 1e-9)) / (end_ratio - 1)));
  constant Real trickle(unit = "W/K") = 1e-9 "Keeps the outlet temperatures defined at zero flow";
  Real UA(unit = "W/K") = hA_water * hA_air / (hA_water + hA_air);
  Real R_water(unit = "K/W") = 1 / (water_inlet.m_flow * cp_water + trickle) "One over the capacity rate";
  Real R_air(unit = "K/W") = 1 / (air_inlet.m_flow * cp_coil_air + trickle) "One over the capacity rate";
  Real imbalance(unit = "1") = max(abs(UA * (R_air - R_water) / 2), 1e-6) "NTU (1 - Cr) / 2";
equation
  // The counterflow formula in a form that need not know which stream is the weaker, and holds when they are equal.
  Q_flow = (water_inlet.T - air_inlet.T) / ((R_water + R_air) / 2 + imbalance / (tanh(imbalance) * UA));
  water_outlet.m_flow = water_inlet.m_flow;
  water_outlet.T = water_inlet.T - Q_flow * R_water;
  air_outlet.m_flow = air_inlet.m_flow;
  air_outlet.T = air_inlet.T + Q_flow * R_air;
end EffectivenessCoil;
