within BuildingCosim.Chiller;
model High "Supply and return water, a condenser loop with a YorkCalc tower, and a load delayed by the building's mass"
  extends Base(
    extra(T = return_water.T),
    compressor(Q_demand = pump.m_flow * cp_water * (return_water.T - T_supply)
      + supply_water.C * (T_supply - T_set) / control_time));
  final parameter Real T_condenser_start(unit = "K") = start_condenser_temperature + zero_celsius;
  Fluid.Lag building(tau = building_time_constant, final y_start = 0, u = gains.q, y(fixed = false, nominal = 100));
  Fluid.Volume supply_water(final cp = cp_water, mass = design_flow * loop_time / 2, T_start = T_start);
  Fluid.Volume return_water(final cp = cp_water, mass = design_flow * loop_time / 2, T_start = T_start);
  Fluid.Volume condenser_water(
    final cp = cp_water, mass = design_condenser_flow * loop_time / 2, T_start = T_condenser_start);
  CoolingTower tower(
    mass = design_condenser_flow * loop_time / 2, T_minimum = T_tower_minimum, T_start = T_condenser_start,
    T_wet_bulb = gains.T_wet_bulb, speed = tower_fan.speed);
  Thermal.HeatSource evaporator(Q_flow = -compressor.Q_flow);
  Thermal.HeatSource coils(Q_flow = Q_loop);
  Thermal.HeatSource condenser(Q_flow = compressor.Q_flow + chiller_power + condenser_pump_power);
initial equation
  building.y = gains.q;
equation
  // Each pump sets the flow where its ring closes.
  supply_water.inlet.m_flow = chilled_water_flow;
  supply_water.inlet.T = return_water.outlet.T;
  connect(supply_water.outlet, return_water.inlet);
  condenser_water.inlet.m_flow = condenser_flow;
  condenser_water.inlet.T = tower.outlet.T;
  connect(condenser_water.outlet, tower.inlet);
  connect(evaporator.port, supply_water.port);
  connect(coils.port, return_water.port);
  connect(condenser.port, condenser_water.port);
  gain = building.y;
  T_supply = supply_water.T;
  T_tower = tower.outlet.T;
  rejected_heat_flow = tower.Q_flow;
  return_water_temperature = return_water.T - zero_celsius;
  condenser_return_temperature = condenser_water.T - zero_celsius;
end High;
