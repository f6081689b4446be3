within BuildingCosim.Chiller;
model Low "One mass of chilled water, a load without lag, and a tower whose approach depends on the wet bulb alone"
  extends Base(
    extra(T = T_supply),
    compressor(Q_demand = Q_loop + water.C * (T_supply - T_set) / control_time));
  Thermal.HeatCapacitor water(C = design_flow * loop_time * cp_water, T_start = T_start);
  Thermal.HeatSource balance(Q_flow = Q_loop - compressor.Q_flow);
equation
  connect(balance.port, water.port);
  gain = gains.q;
  T_supply = water.T;
  // YorkCalc at half load: its range, and the L/G that the fan's speed then gives.
  T_tower = max(T_tower_minimum,
    gains.T_wet_bulb + yorkApproach(clamp(wet_bulb_temperature, -34.4, 26.7), design_range / 2, 1 / 0.65));
  rejected_heat_flow = compressor.Q_flow + chiller_power + condenser_pump_power;
  return_water_temperature = supply_water_temperature
    + Q_loop / (cp_water * max(chilled_water_flow, 1e-6 * design_flow));
  condenser_return_temperature = condenser_supply_temperature
    + rejected_heat_flow / (cp_water * max(condenser_flow, 1e-6 * design_condenser_flow));
end Low;
